package reader

import (
	"context"
	"errors"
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

var errSampled = errors.New("the sample is complete")

// checkedFormula compiles source over whole rows, for a sample. It returns nil for one that cannot be read, and leaves any message to compile.
func (y *Layout) checkedFormula(source string) *formula.Formula {
	f, err := y.compileFormula(source, y.log.Fields)
	if err != nil || slices.ContainsFunc(f.Inputs, func(c int) bool { return y.log.check(c, true) != nil }) {
		return nil
	}
	return f
}

// head returns a layout without columns that reads an object from its first rows, even if those belong to another shard.
func (l *Log) head(o *Object) *Layout {
	head := *o
	head.From = 0
	head.To = max(o.To, 1)
	alone := *l
	alone.Objects = []*Object{&head}
	return &Layout{log: &alone}
}

// sample returns the values of the formulas in the head of an object.
func (l *Log) sample(ctx context.Context, o *Object, formulas ...*formula.Formula) ([]*column.Vector, error) {
	y := l.head(o)
	var values []*column.Vector
	for _, f := range formulas {
		y.columns = append(y.columns, f.Inputs...)
		values = append(values, column.New(f.Type)...)
	}
	y.columns = slices.Compact(slices.Sorted(slices.Values(y.columns)))

	collect := func(_ *Object, _ int64, rows int, columns []*column.Vector) error {
		size := 0
		for i, f := range formulas {
			values[i].Append(f.Eval(rows, columns))
			size = max(size, values[i].Len(), elements(values[i]).Len())
		}
		if size >= sampleRows {
			return errSampled
		}
		return nil
	}
	err := y.scanHead(ctx, collect)
	if errors.Is(err, errSampled) {
		err = nil
	}
	return values, err
}

// scanHead gives use the batches of a log of one object, until use returns an error.
func (y *Layout) scanHead(ctx context.Context, use rowsFunc) error {
	ctx, cancel := context.WithCancel(ctx)
	plan := y.Plan(1, sampleRows, sampleWindow)
	defer plan.Wait()
	defer cancel()
	source := newColumnReader(y)
	for task := range plan.Tasks(ctx) {
		// Records that can be read only once must be left for the pass.
		if err := source.scanTask(ctx, task, use); err != nil || !y.log.Rereadable() {
			return err
		}
	}
	return nil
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
