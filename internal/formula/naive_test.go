package formula_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// The naive evaluator works on one row at a time. A value is nil, a bool, an int, a float64, a string, a []any or a fault.
type fault int

const (
	unreadable fault = iota
	overflow
)

// place is a step of an episode, and the # in sight there.
type place struct {
	episode []map[string]any
	step    int
	element any
}

// term is a random expression beside its naive evaluation.
type term struct {
	source string
	eval   func(place) any
}

var (
	naiveFields = []column.Field{
		{Name: "i", Type: column.Int64}, {Name: "j", Type: column.Int64}, {Name: "f", Type: column.Float64},
		{Name: "s", Type: column.String}, {Name: "b", Type: column.Boolean}, {Name: "l", Type: column.Int64.List()},
	}
	naiveIntegers = []any{nil, 0, 1, 1, 2, 3, -1, -7, 1 << 31, 1<<53 + 1, 1 << 62, math.MaxInt64, math.MinInt64}
	naiveValues   = map[string][]any{
		"i": naiveIntegers,
		"j": {nil, 0, 1, 2, -1},
		"f": {nil, 0.0, 0.5, -2.5, 3.0, 1e19, math.MaxFloat64, math.NaN(), math.Inf(-1)},
		"s": {nil, "", "a", "12", "-3", "99999999999999999999"},
		"b": {nil, true, false},
		"l": {nil, []any{}, []any{1}, []any{2, 0, -1}, []any{nil, 1}, []any{3, nil}, []any{1 << 62, 1 << 62, 5}, []any{math.MaxInt64, 1, -1}},
	}
)

// worst returns the fault that the values pass on, or nil.
func worst(values ...any) (found any) {
	for _, value := range values {
		if value == any(overflow) {
			return overflow
		}
		if value == any(unreadable) {
			found = unreadable
		}
	}
	return found
}

func isNil(value any) bool { return value == nil }

// lenient makes a term of a function that sees nulls, and strict one that is null if an argument is.
func lenient(format string, f func(v []any) any, args ...term) term {
	return masking(format, func(v []any) any {
		if fault := worst(v...); fault != nil {
			return fault
		}
		return f(v)
	}, args...)
}

func strict(format string, f func(v []any) any, args ...term) term {
	return lenient(format, func(v []any) any {
		if slices.ContainsFunc(v, isNil) {
			return nil
		}
		return f(v)
	}, args...)
}

func masking(format string, f func(v []any) any, args ...term) term {
	var sources []any
	for _, arg := range args {
		sources = append(sources, arg.source)
	}
	return term{"(" + fmt.Sprintf(format, sources...) + ")", func(p place) any {
		var values []any
		for _, arg := range args {
			values = append(values, arg.eval(p))
		}
		return f(values)
	}}
}

func fit(n *big.Int) any {
	if n.IsInt64() {
		return int(n.Int64())
	}
	return overflow
}

func exact(value any) *big.Int { return big.NewInt(int64(value.(int))) }

func total(values []any) any {
	if slices.ContainsFunc(values, isNil) {
		return nil
	}
	sum := new(big.Int)
	for _, value := range values {
		sum.Add(sum, exact(value))
	}
	return fit(sum)
}

func connective(decisive bool) func(v []any) any {
	return func(v []any) any {
		switch {
		case slices.Contains(v, any(decisive)):
			return decisive
		case worst(v...) != nil:
			return worst(v...)
		case slices.ContainsFunc(v, isNil):
			return nil
		}
		return !decisive
	}
}

type generator struct {
	*rand.Rand
	inPredicate, overEpisodes bool
}

func (g generator) oneOf(options ...func() term) term { return options[g.IntN(len(options))]() }

func columnTerm(name string) term {
	return term{name, func(p place) any { return p.episode[p.step][name] }}
}

func constantTerm(source string, value any) term {
	return term{source, func(place) any { return value }}
}

// of returns a term of the kind 'i', 'f', 's', 'b' or 'l'.
func (g generator) of(kind byte, depth int) term {
	if depth <= 0 {
		return g.leaf(kind)
	}
	sub := func(kind byte) term { return g.of(kind, depth-1-g.IntN(2)) }
	switch choice := g.IntN(8); {
	case choice == 0:
		return masking("%s ?? %s", func(v []any) any {
			if v[0] == nil || v[0] == any(unreadable) {
				return v[1]
			}
			return v[0]
		}, sub(kind), sub(kind))
	case choice == 1:
		return masking("%s ? %s : %s", func(v []any) any {
			if fault := worst(v[0]); fault != nil {
				return fault
			}
			if v[0] == true {
				return v[1]
			}
			return v[2]
		}, sub('b'), sub(kind), sub(kind))
	case choice < 5 && g.overEpisodes:
		return g.episodic(kind, depth)
	}
	return map[byte]func(func(byte) term, int) term{'i': g.integer, 'f': g.float, 's': g.text, 'b': g.boolean, 'l': g.list}[kind](sub, depth)
}

func (g generator) leaf(kind byte) term {
	switch choice := g.IntN(4); {
	case kind == 'i' && g.inPredicate && choice < 2:
		return term{"#", func(p place) any { return p.element }}
	case kind == 'i' && choice == 2:
		return columnTerm("j")
	case choice > 0:
		return columnTerm(string(kind))
	}
	return map[byte]term{'i': constantTerm("2", 2), 'f': constantTerm("0.5", 0.5), 's': constantTerm("'12'", "12"),
		'b': constantTerm("true", true), 'l': constantTerm("[1, 2]", []any{1, 2})}[kind]
}

// predicate gives f the elements and the values of a body for them, up to the first that is stop.
func (g generator) predicate(name string, kind byte, depth int, stop any, f func(elements, values []any) any) term {
	list := g.of('l', depth-1)
	g.inPredicate = true
	body := g.of(kind, depth-1)
	return term{fmt.Sprintf("%s(%s, %s)", name, list.source, body.source), func(p place) any {
		elements, isList := list.eval(p).([]any)
		if !isList {
			return list.eval(p)
		}
		values := []any{}
		for _, p.element = range elements {
			values = append(values, body.eval(p))
			if stop != nil && values[len(values)-1] == stop {
				break
			}
		}
		if fault := worst(values...); fault != nil {
			return fault
		}
		return f(elements, values)
	}}
}

func (g generator) integer(sub func(byte) term, depth int) term {
	arithmetic := func(operator string, f func(z, x, y *big.Int) *big.Int) func() term {
		return func() term {
			return strict("%s "+operator+" %s", func(v []any) any { return fit(f(new(big.Int), exact(v[0]), exact(v[1]))) }, sub('i'), sub('i'))
		}
	}
	return g.oneOf(arithmetic("+", (*big.Int).Add), arithmetic("-", (*big.Int).Sub), arithmetic("*", (*big.Int).Mul),
		func() term {
			return strict("%s %% %s", func(v []any) any {
				if v[1] == 0 {
					return nil
				}
				return v[0].(int) % v[1].(int)
			}, sub('i'), sub('i'))
		},
		func() term {
			return strict("abs(%s)", func(v []any) any { return fit(new(big.Int).Abs(exact(v[0]))) }, sub('i'))
		},
		func() term {
			return strict("min(%s, %s)", func(v []any) any { return min(v[0].(int), v[1].(int)) }, sub('i'), sub('i'))
		},
		func() term {
			return strict("int(%s)", func(v []any) any {
				if n, ok := new(big.Int).SetString(v[0].(string), 10); ok {
					return fit(n)
				}
				return unreadable
			}, columnTerm("s")) // a constant that is unreadable does not compile
		},
		func() term {
			return strict("int(%s)", func(v []any) any {
				f := v[0].(float64)
				if math.IsNaN(f) || math.IsInf(f, 0) {
					return nil
				}
				if math.Abs(f) >= 1<<63 {
					return overflow
				}
				return int(f)
			}, sub('f'))
		},
		func() term { return strict("len(%s)", func(v []any) any { return len(v[0].([]any)) }, sub('l')) },
		func() term { return strict("sum(%s)", func(v []any) any { return total(v[0].([]any)) }, sub('l')) },
		func() term {
			return strict("%s[%s]", func(v []any) any {
				list, at := v[0].([]any), v[1].(int)
				if at < -len(list) || at >= len(list) {
					return nil
				}
				return list[(at+len(list))%len(list)]
			}, sub('l'), sub('i'))
		},
		func() term {
			return g.predicate("sum", 'i', depth, nil, func(_, values []any) any { return total(values) })
		},
		func() term {
			return g.predicate("find", 'b', depth, true, func(elements, values []any) any {
				if at := slices.Index(values, true); at >= 0 {
					return elements[at]
				}
				return nil
			})
		})
}

func (g generator) float(sub func(byte) term, _ int) term {
	return g.oneOf(
		func() term {
			return strict("%s * %s", func(v []any) any { return v[0].(float64) * float64(v[1].(int)) }, sub('f'), sub('i'))
		},
		func() term {
			return strict("%s - %s", func(v []any) any { return v[0].(float64) - v[1].(float64) }, sub('f'), sub('f'))
		},
		func() term {
			return strict("%s / %s", func(v []any) any { return float64(v[0].(int)) / float64(v[1].(int)) }, sub('i'), sub('i'))
		},
		func() term {
			return strict("sqrt(%s)", func(v []any) any { return math.Sqrt(v[0].(float64)) }, sub('f'))
		},
		func() term {
			return strict("floor(%s)", func(v []any) any { return math.Floor(v[0].(float64)) }, sub('f'))
		})
}

func (g generator) text(sub func(byte) term, _ int) term {
	return g.oneOf(
		func() term {
			return strict("%s + %s", func(v []any) any { return v[0].(string) + v[1].(string) }, sub('s'), sub('s'))
		},
		func() term {
			return strict("upper(%s)", func(v []any) any { return strings.ToUpper(v[0].(string)) }, sub('s'))
		},
		func() term {
			return strict("string(%s)", func(v []any) any { return strconv.Itoa(v[0].(int)) }, sub('i'))
		})
}

func (g generator) boolean(sub func(byte) term, depth int) term {
	kind := "ifsb"[g.IntN(4)]
	return g.oneOf(
		func() term { return masking("%s and %s", connective(false), sub('b'), sub('b')) },
		func() term { return masking("%s or %s", connective(true), sub('b'), sub('b')) },
		func() term { return strict("not %s", func(v []any) any { return v[0] == false }, sub('b')) },
		func() term {
			return lenient("%s == %s", func(v []any) any { return v[0] == v[1] }, sub(kind), sub(kind))
		},
		func() term { return lenient("%s != nil", func(v []any) any { return v[0] != nil }, sub(kind)) },
		func() term {
			return strict("%s < %s", func(v []any) any { return v[0].(int) < v[1].(int) }, sub('i'), sub('i'))
		},
		func() term {
			return strict("%s >= %s", func(v []any) any { return v[0].(float64) >= v[1].(float64) }, sub('f'), sub('f'))
		},
		func() term {
			return strict("isnan(%s)", func(v []any) any { return math.IsNaN(v[0].(float64)) }, sub('f'))
		},
		func() term {
			return g.predicate("any", 'b', depth, true, func(_, values []any) any { return connective(true)(values) })
		},
		func() term {
			return g.predicate("all", 'b', depth, false, func(_, values []any) any { return connective(false)(values) })
		})
}

func (g generator) list(sub func(byte) term, depth int) term {
	return g.oneOf(
		func() term { return lenient("[%s, %s]", func(v []any) any { return v }, sub('i'), sub('i')) },
		func() term {
			return strict("%s[1:]", func(v []any) any { return v[0].([]any)[min(1, len(v[0].([]any))):] }, sub('l'))
		},
		func() term { return g.predicate("map", 'i', depth, nil, func(_, values []any) any { return values }) },
		func() term {
			return g.predicate("filter", 'b', depth, nil, func(elements, values []any) any {
				kept := []any{}
				for at, value := range values {
					if value == true {
						kept = append(kept, elements[at])
					}
				}
				return kept
			})
		})
}

func (g generator) episodic(kind byte, depth int) term {
	g.inPredicate = false
	// over gives f the values of a term at all steps.
	over := func(format string, kind byte, f func(v []any, step int) any) func() term {
		return func() term {
			x := g.of(kind, depth-1)
			return term{fmt.Sprintf(format, x.source), func(p place) any {
				var values []any
				for step := range p.episode {
					values = append(values, x.eval(place{episode: p.episode, step: step}))
				}
				return f(values, p.step)
			}}
		}
	}
	at := func(v []any, step int) any {
		if step < 0 || step >= len(v) {
			return nil
		}
		return v[step]
	}
	present := func(v []any) []any { return slices.DeleteFunc(slices.Clone(v), isNil) }
	running := func(v []any) any {
		var sum any = 0
		for _, value := range present(v) {
			if _, isInt := value.(int); isInt && sum != any(overflow) {
				sum = total([]any{sum, value})
			}
		}
		if fault := worst(append(slices.Clip(v), sum)...); fault != nil {
			return fault
		}
		return sum
	}
	orFault := func(v []any, f func() any) any {
		if fault := worst(v...); fault != nil {
			return fault
		}
		return f()
	}
	options := []func() term{
		over("lag(%s)", kind, func(v []any, step int) any { return at(v, step-1) }),
		over("lead(%s, 2)", kind, func(v []any, step int) any { return at(v, step+2) }),
		over("episode_first(%s)", kind, func(v []any, _ int) any { return at(present(v), 0) }),
		over("episode_last(%s)", kind, func(v []any, _ int) any { return at(present(v), len(present(v))-1) }),
	}
	return g.oneOf(append(options, map[byte][]func() term{
		'i': {
			func() term { return term{"step_index()", func(p place) any { return p.step }} },
			func() term { return term{"steps_left()", func(p place) any { return len(p.episode) - 1 - p.step }} },
			func() term { return term{"episode_length()", func(p place) any { return len(p.episode) }} },
			over("running_sum(%s)", 'i', func(v []any, step int) any { return running(v[:step+1]) }),
			over("episode_sum(%s)", 'i', func(v []any, _ int) any { return running(v) }),
			over("episode_min(%s)", 'i', func(v []any, _ int) any {
				return orFault(v, func() any {
					return at(slices.SortedFunc(slices.Values(present(v)), func(a, b any) int { return exact(a).Cmp(exact(b)) }), 0)
				})
			}),
		},
		's': {over("episode_max(%s)", 's', func(v []any, _ int) any {
			return orFault(v, func() any {
				return at(slices.SortedFunc(slices.Values(present(v)), func(a, b any) int { return strings.Compare(b.(string), a.(string)) }), 0)
			})
		})},
		'b': {
			over("ever(%s)", 'b', func(v []any, step int) any { return connective(true)(present(v[:step+1])) }),
			over("episode_any(%s)", 'b', func(v []any, _ int) any { return connective(true)(present(v)) }),
		},
		'l': {
			over("path(%s)", 'i', func(v []any, step int) any { return orFault(v[:step+1], func() any { return v[:step+1] }) }),
			over("path(%s, 2)", 'i', func(v []any, step int) any {
				last := v[max(0, step-1) : step+1]
				return orFault(last, func() any { return last })
			}),
		},
	}[kind]...)...)
}

// naiveBatch draws episodes. Each column is plain, or goes through its dictionary in dicts.
func naiveBatch(rng *rand.Rand, dicts []*column.Vector) (places []place, ends []int32, columns []*column.Vector) {
	for range 1 + rng.IntN(4) {
		episode := make([]map[string]any, 1+rng.IntN(4))
		for step := range episode {
			episode[step] = map[string]any{}
			places = append(places, place{episode: episode, step: step})
		}
		ends = append(ends, int32(len(places)))
	}
	for c, field := range naiveFields {
		values := naiveValues[field.Name]
		encoded := &column.Vector{Type: field.Type, Dict: dicts[c]}
		withNulls := rng.IntN(2)
		for _, p := range places {
			entry := rng.IntN(len(values) - 1 + withNulls)
			p.episode[p.step][field.Name] = values[(entry+1)%len(values)]
			encoded.Index = append(encoded.Index, int32(entry))
		}
		if withNulls == 1 {
			encoded.Nulls = column.Gather(nil, dicts[c].Nulls, encoded.Index)
		}
		plain := column.New(field.Type)[0]
		plain.Append(encoded)
		columns = append(columns, []*column.Vector{plain, encoded}[rng.IntN(2)])
	}
	return places, ends, columns
}

func spell(value any) string {
	list, isList := value.([]any)
	switch {
	case value == any(overflow):
		return "overflow"
	case value == any(unreadable):
		return "unreadable"
	case value == nil:
		return "null"
	case isList:
		var elements []string
		for _, element := range list {
			elements = append(elements, spell(element))
		}
		return "[" + strings.Join(elements, ", ") + "]"
	}
	return fmt.Sprint(value)
}

func spellRow(f *formula.Formula, v *column.Vector, row int) string {
	inner, at := v.At(row)
	switch failures := f.Failures(); {
	case v.IsNull(row) != inner.IsNull(at) || v.IsNull(row) && inner.Words[at] != 0:
		return "a malformed null"
	case failures != nil && failures[row] != nil && v.IsNull(row):
		return map[bool]string{true: "overflow", false: "unreadable"}[failures[row].Overflow]
	case v.Type.Is(column.Float):
		return spell(v.Value(row))
	}
	return v.Text(row)
}

// TestAgainstNaiveEvaluator draws pairs of expressions, which go through Split together, over nulls and extreme values.
func TestAgainstNaiveEvaluator(t *testing.T) {
	dicts := column.New(column.Types(naiveFields)...)
	for c, field := range naiveFields {
		for _, value := range append(slices.Clone(naiveValues[field.Name][1:]), nil) {
			if err := dicts[c].AppendGo(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	for seed := range uint64(2000) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), overEpisodes: seed%2 == 1}
		var terms []term
		var formulas []*formula.Formula
		for range 2 {
			x := g.of("ifsbl"[g.IntN(5)], 1+g.IntN(5))
			f, err := formula.Compile(x.source, naiveFields)
			if err != nil {
				t.Fatalf("seed %d: %s: %v", seed, x.source, err)
			}
			terms = append(terms, x)
			formulas = append(formulas, f)
		}
		parts := formula.Split(formulas)
		for range 4 {
			places, ends, columns := naiveBatch(g.Rand, dicts)
			values := evalParts(parts, len(places), columns)
			for i, rest := range formulas {
				v := rest.EvalEpisodes(values, ends)
				for row, p := range places {
					if got, want := spellRow(rest, v, row), spell(terms[i].eval(p)); got != want {
						t.Fatalf("seed %d: %s at step %d of %v: got %s, want %s", seed, terms[i].source, p.step, p.episode, got, want)
					}
				}
			}
		}
	}
}

// evalParts gives each part only the columns that it says it reads.
func evalParts(parts []*formula.Formula, n int, columns []*column.Vector) (values []formula.Result) {
	for _, part := range parts {
		own := make([]*column.Vector, len(columns))
		for _, c := range part.Inputs {
			own[c] = columns[c]
		}
		v := part.Eval(n, own)
		values = append(values, formula.Result{Vector: v, Failures: part.Failures()})
	}
	return values
}
