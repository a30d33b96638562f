package formula

import (
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

func coalesce(a, b *node) *node { return choose(nil, a, b) }

// choose gives a where the condition holds, and b elsewhere. A nil condition holds where a is not null.
func choose(condition, a, b *node) *node {
	typ, args, mixed := unify([]*node{a, b})
	if condition != nil {
		args = append(args, condition)
	}
	var copied column.Vector
	n := apply(typ, seesFailures, func(k *call) {
		first := k.args[0]
		switch {
		case condition == nil && first.Nulls == nil:
			k.adopt(first.Vector)
		case typ.IsWord():
			chooseWords(k)
		default:
			copied.Reset(typ)
			for row := range k.out.Words {
				copied.AppendValue(k.args[chosen(k.args, row)].Vector, row)
			}
			failChosen(k)
			k.adopt(&copied)
		}
	}, args...)
	if n.constant == nil && !typ.IsWord() {
		n.run = (&dictionaryChoice{flat: n.run}).run
	}
	if mixed || a.refusal != nil || b.refusal != nil {
		n.refusal = fmt.Errorf("the alternatives are of the types %v and %v", a.typ, b.typ)
	}
	return n
}

// chosen returns 0 or 1 for the alternative that a row takes. args has the two, and then the condition if there is one.
func chosen(args []Result, row int) uint64 {
	if len(args) == 2 {
		return column.Bit(args[0].IsNull(row))
	}
	return args[2].Words[row] ^ 1
}

func chooseWords(k *call) {
	a, b := k.args[0], k.args[1]
	for row, word := range a.Words {
		mask := -chosen(k.args, row) // a branch could not be predicted
		k.out.Words[row] = word&^mask | b.Words[row]&mask
	}
	if b.Nulls != nil || a.Nulls != nil && len(k.args) > 2 {
		for row := range a.Words {
			if k.args[chosen(k.args, row)].IsNull(row) {
				k.setNull(row)
			}
		}
	}
	failChosen(k)
}

func failChosen(k *call) {
	if !slices.ContainsFunc(k.args, func(arg Result) bool { return arg.Failures != nil }) {
		return
	}
	for row := range k.out.Words {
		first := k.args[0].failure(row)
		switch {
		case len(k.args) > 2 && k.args[2].failure(row) != nil:
			k.fail(row, k.args[2].failure(row))
		case len(k.args) == 2 && first != nil && first.Overflow:
			k.fail(row, first)
		default:
			k.fail(row, k.args[chosen(k.args, row)].failure(row))
		}
	}
}

// dictionaryChoice chooses between two encoded alternatives by their indexes, so that the result is encoded too.
type dictionaryChoice struct {
	// flat serves for all other alternatives.
	flat func(args []*node, b *batch) Result
	// merged has the entries of both of dicts.
	dicts  [2]*column.Vector
	merged *column.Vector
	out    column.Vector
}

func (d *dictionaryChoice) run(args []*node, b *batch) Result {
	if sharedIndex(args, b) != nil {
		return d.flat(args, b)
	}
	values := make([]Result, len(args))
	for i, arg := range args {
		values[i] = broadcast(arg, deepestScope(args...)).eval(b)
		if values[i].Failures != nil || i < 2 && values[i].Dict == nil {
			return d.flat(args, b)
		}
	}
	if len(args) > 2 {
		values[2].Vector = values[2].Flat(&args[2].flat)
	}
	offset := d.merge(values[0].Dict, values[1].Dict)
	d.out = column.Vector{Type: d.merged.Type, Dict: d.merged, Index: column.Resize(d.out.Index, b.n)}
	for row := range d.out.Index {
		either := [2]int32{values[0].Index[row], values[1].Index[row] + offset}
		d.out.Index[row] = either[chosen(values, row)&1]
	}
	if values[0].Nulls != nil || values[1].Nulls != nil {
		d.out.Nulls = column.Gather(nil, d.merged.Nulls, d.out.Index)
	}
	return Result{Vector: &d.out}
}

// merge returns the place in merged of the first entry of b.
func (d *dictionaryChoice) merge(a, b *column.Vector) int32 {
	if a == b {
		d.dicts = [2]*column.Vector{}
		d.merged = a
		return 0
	}
	if d.dicts != [2]*column.Vector{a, b} {
		d.dicts = [2]*column.Vector{a, b}
		d.merged = column.New(a.Type)[0]
		d.merged.Append(a)
		d.merged.Append(b)
	}
	return int32(a.Len())
}

// unify brings values to one type. It reports true if that had to be JSON, though none of them is.
func unify(values []*node) (typ column.Type, unified []*node, mixed bool) {
	widens := true
	hasJSON := false
	for _, value := range values {
		hasJSON = hasJSON || value.typ.Kind == column.JSON
		if widens {
			typ, widens = column.Widen(typ, value.typ)
		}
	}
	if !widens {
		typ = jsonType
	}
	for _, value := range values {
		unified = append(unified, castExactly(value, typ))
	}
	return typ, unified, !widens && !hasJSON
}
