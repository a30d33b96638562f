package formula

import (
	"fmt"

	"github.com/mcbatch/mcbatch/internal/column"
)

// choose gives a where the condition holds and b elsewhere. A nil condition holds where a is not null.
// It tells lose of a value that it chooses and that the type of both does not hold as it is.
func choose(condition, a, b *node, lose func(error)) (*node, error) {
	typ, ok := column.Widen(a.typ, b.typ)
	if !ok {
		return nil, fmt.Errorf("the alternatives are of the types %v and %v", a.typ, b.typ)
	}
	operands, exact := []*node{castConstant(a, typ), castConstant(b, typ)}, [2]column.Caster{{To: typ}, {To: typ}}
	if condition != nil {
		operands = append(operands, condition)
	}
	return apply(typ, func(out *column.Vector, args []*column.Vector) *column.Vector {
		// It goes by the values as they came, since one that does not fit becomes a null.
		sideOf := func(row int) uint64 {
			if condition != nil {
				return column.Bit(args[2].Words[row] == 0)
			}
			return column.Bit(args[0].IsNull(row))
		}
		convert := func(side uint64) *column.Vector {
			return castChosen(&exact[side], args[side], func(row int) bool { return sideOf(row) == side }, func(err error) {
				lose(fmt.Errorf("%w of both alternatives; give them one type, as with int(), float() or string()", err))
			})
		}
		if condition == nil && args[0].Nulls == nil {
			return convert(0)
		}
		sides, words := [2]*column.Vector{convert(0), convert(1)}, typ.IsWord()
		for i := range args[0].Words {
			if from := sides[sideOf(i)]; !words {
				out.AppendValue(from, i)
			} else if out.Words[i] = from.Words[i]; from.IsNull(i) {
				out.SetNull(i)
			}
		}
		return out
	}, operands...), nil
}
