package column

import (
	"fmt"
	"math"
	"math/big"
	"slices"
)

// Caster converts vectors to one type, each dictionary once.
type Caster struct {
	To Type
	// Round lets a large integer become the nearest float.
	Round bool
	// OrNull makes a null of a value that To cannot hold, in place of an error.
	OrNull bool

	out, rows   Vector
	dict        *Vector
	translation *Translation
	elems       *Caster
}

// Cast converts v to a type that Widen gave, or between numbers, or between instants.
func (c *Caster) Cast(v *Vector) (*Vector, error) {
	if v.Dict == nil {
		c.dict = nil // the memory of the cached one is about to be reused
	}
	switch {
	case v.Type == c.To:
		return v, nil
	case v.Type.Is(Null):
		c.out.Reset(c.To)
		c.out.Words = Fill(c.out.Words, 0, v.Len())
		c.out.Nulls = Fill(nil, true, v.Len())
		return &c.out, nil
	case v.Dict != nil:
		return c.castDictionary(v)
	case c.To.Depth > 0:
		if c.elems == nil {
			c.elems = &Caster{To: c.To.Elem(), Round: c.Round, OrNull: c.OrNull}
		}
		elems, err := c.elems.Cast(v.Elems)
		c.rows = Vector{Type: c.To, Words: v.Words, Nulls: v.Nulls, Elems: elems}
		return &c.rows, err
	case SameWords(v.Type, c.To):
		c.rows = *v
		c.rows.Type = c.To
		return &c.rows, nil
	}
	return &c.out, c.convert(v)
}

// SameWords reports whether a cast leaves every value's word and bytes as they are.
func SameWords(from, to Type) bool {
	return from.Kind == to.Kind && from.Unit == to.Unit && from.Scale == to.Scale ||
		from.Kind == Bool && (to.Kind == Int || to.Kind == Uint) || from.Kind == Text && to.Kind == Binary
}

// DifferInWidth reports whether two types hold floats of different widths, in which 0.1 is not the same number.
func DifferInWidth(a, b Type) bool { return a.Kind == Float && b.Kind == Float && a.Bits != b.Bits }

func (c *Caster) castDictionary(v *Vector) (*Vector, error) {
	if c.dict != v.Dict {
		dict, err := c.Cast(v.Dict)
		if err != nil {
			return nil, err
		}
		c.dict = v.Dict
		c.translation = Translate(*dict)
	}
	return c.translation.Of(v), nil
}

func (c *Caster) convert(v *Vector) error {
	c.out.Reset(c.To)
	// The quick ways pass over nulls too, whose words stay zero.
	if c.To.Kind == Float && v.Type.Is(Int, Bool) && (c.Round || v.Type.Bits < 64) {
		c.out.Size(c.To, v.Len())
		floats := c.out.Floats()
		for i, n := range v.Ints() {
			floats[i] = float64(n)
		}
		c.out.Nulls = slices.Clone(v.Nulls)
		return nil
	}
	if c.To.Is(Time, Timestamp) && c.rescale(v) {
		c.out.Nulls = slices.Clone(v.Nulls)
		return nil
	}
	convert := c.converter(v)
	for i := range v.Words {
		switch {
		case !v.IsNull(i) && convert(i):
		case v.IsNull(i) || c.OrNull:
			c.out.AppendNull()
		default:
			return fmt.Errorf("%s does not fit the type %v", v.Text(i), c.To)
		}
	}
	return nil
}

// rescale is the quick way for times, which works if every one fits.
func (c *Caster) rescale(v *Vector) bool {
	factor := int64(v.Type.Unit / c.To.Unit)
	limit := uint64(math.MaxInt64 / factor)
	fit := uint64(1)
	words := Resize(c.out.Words, v.Len())
	for i, n := range v.Words {
		words[i] = n * uint64(factor)
		fit &= Bit(n+limit <= 2*limit)
	}
	c.out.Words = words[:len(words)*int(fit)]
	return fit == 1
}

// converter returns a function that appends value i, or reports that it does not fit.
func (c *Caster) converter(v *Vector) func(i int) bool {
	put := func(word uint64, ok bool) bool {
		if ok {
			c.out.AppendWord(word)
		}
		return ok
	}
	switch c.To.Kind {
	case Time, Timestamp:
		factor := int64(v.Type.Unit / c.To.Unit)
		limit := math.MaxInt64 / factor
		return func(i int) bool {
			n := int64(v.Words[i])
			return put(uint64(n*factor), -limit <= n && n <= limit)
		}
	case Float:
		return func(i int) bool {
			f, exact := v.AsFloat(i)
			return put(math.Float64bits(f), exact || c.Round)
		}
	case Decimal:
		factor := pow10(c.To.Scale - v.Type.Scale)
		return func(i int) bool {
			n := v.bigInt(i)
			return c.out.appendUnscaled(n.Mul(n, factor))
		}
	case Uint:
		return func(i int) bool {
			n, ok := v.integer(i)
			return put(uint64(n), ok && n >= 0)
		}
	case Bool:
		return func(i int) bool {
			n, ok := v.integer(i)
			return put(uint64(n), ok && (n == 0 || n == 1))
		}
	}
	return func(i int) bool {
		n, ok := v.integer(i)
		return put(uint64(n), ok)
	}
}

// AsFloat converts value i of an integer or a decimal.
func (v *Vector) AsFloat(i int) (f float64, exact bool) {
	word := v.Words[i]
	switch v.Type.Kind {
	case Decimal:
		return v.decimalFloat(i), true
	case Uint:
		return float64(word), float64(word) < 1<<64 && uint64(float64(word)) == word
	default:
		n := int64(word)
		return float64(n), float64(n) < 1<<63 && int64(float64(n)) == n
	}
}

func (v *Vector) integer(i int) (n int64, exact bool) {
	word := v.Words[i]
	switch v.Type.Kind {
	case Float:
		f := math.Float64frombits(word)
		return int64(f), f == math.Trunc(f) && math.Abs(f) < 1<<63
	case Decimal:
		if v.Type.Scale == 0 {
			return v.smallUnscaled(i)
		}
		whole, rest := new(big.Int).QuoRem(v.Unscaled(i), pow10(v.Type.Scale), new(big.Int))
		return whole.Int64(), whole.IsInt64() && rest.Sign() == 0
	default:
		return int64(word), v.Type.Kind != Uint || int64(word) >= 0
	}
}

func (v *Vector) bigInt(i int) *big.Int {
	switch v.Type.Kind {
	case Decimal:
		return v.Unscaled(i)
	case Uint:
		return new(big.Int).SetUint64(v.Words[i])
	}
	return big.NewInt(int64(v.Words[i]))
}

// Casters converts several columns at once.
type Casters struct {
	each []Caster
	out  []*Vector
}

// NewCasters returns casters to the types.
func NewCasters(to []Type) *Casters {
	c := &Casters{each: make([]Caster, len(to)), out: make([]*Vector, len(to))}
	for i, t := range to {
		c.each[i].To = t
	}
	return c
}

// Cast converts as many of the first columns as there are types.
func (c *Casters) Cast(columns []*Vector) (_ []*Vector, err error) {
	for i := range c.each {
		c.out[i], err = c.each[i].Cast(columns[i])
		if err != nil {
			return nil, err
		}
	}
	return c.out, nil
}
