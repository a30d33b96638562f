package reader

import (
	"context"
	"iter"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

const (
	// sampleRows is about how many values of a file are read to see what a column holds.
	sampleRows = 1 << 13
	// sampleWindow bounds what a sample of a remote file fetches ahead.
	sampleWindow = 1 << 20
)

// checkedFormula compiles source over whole rows, for a sample. It returns nil for one that cannot be read, and leaves any message to compile.
func (y *Layout) checkedFormula(source string) *formula.Formula {
	f, err := y.compileFormula(source, y.log.Fields)
	if err != nil || slices.ContainsFunc(f.Inputs, func(c int) bool { return y.log.check(c, true) != nil }) {
		return nil
	}
	return f
}

// head reads some columns of an object from its first rows on, even if those belong to another shard.
func (l *Log) head(ctx context.Context, o *Object, columns []int) iter.Seq2[chunk, error] {
	head := *o
	head.From = 0
	head.To = max(o.To, 1)
	alone := *l
	alone.Objects = []*Object{&head}
	y := &Layout{log: &alone, columns: sortedSet(columns)}
	return y.chunks(ctx, sampleRows, sampleWindow)
}

// sample returns the values of the formulas in the head of an object.
func (l *Log) sample(ctx context.Context, o *Object, formulas ...*formula.Formula) ([]*column.Vector, error) {
	var columns []int
	var values []*column.Vector
	for _, f := range formulas {
		columns = append(columns, f.Inputs...)
		values = append(values, column.New(f.Type)...)
	}
	for c, err := range l.head(ctx, o, columns) {
		if err != nil {
			return nil, err
		}
		size := 0
		for i, f := range formulas {
			values[i].Append(c.eval(f))
			size = max(size, values[i].Len(), elements(values[i]).Len())
		}
		if size >= sampleRows {
			break
		}
	}
	return values, nil
}

// elements returns the innermost values of a vector of lists, or else the vector.
func elements(v *column.Vector) *column.Vector {
	for v.Type.Depth > 0 {
		v = v.Elems
	}
	return v
}

// sampleText returns some values of a text formula that are neither null nor empty.
// They come from the first file that has any, so that shards, which all open the first file, agree.
func (l *Log) sampleText(ctx context.Context, f *formula.Formula) (*column.Vector, error) {
	const most = 256
	texts := column.New(column.String)[0]
	for _, o := range l.Objects {
		values, err := l.sample(ctx, o, f)
		if err != nil {
			return nil, err
		}
		all := elements(values[0])
		for i := 0; i < all.Len() && texts.Len() < most; i++ {
			if !all.IsNull(i) && len(all.Bytes(i)) > 0 {
				texts.AppendValue(all, i)
			}
		}
		if texts.Len() > 0 {
			break
		}
	}
	return texts, nil
}
