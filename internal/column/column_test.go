package column_test

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

func of(t testing.TB, typ column.Type, values ...any) *column.Vector {
	v := column.New(typ)[0]
	for _, value := range values {
		if err := v.AppendGo(value); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func decimal(scale uint8, unscaled ...byte) *column.Vector {
	v := column.New(column.Type{Kind: column.Decimal, Digits: 10, Scale: scale})[0]
	v.AppendDecimal(unscaled)
	return v
}

func TestWidenAndCast(t *testing.T) {
	ticks := func(typ column.Type, n int64) *column.Vector {
		return &column.Vector{Type: typ, Words: []uint64{uint64(n)}}
	}
	millis, micros := column.Instant(time.Millisecond, true), column.Instant(time.Microsecond, true)
	for _, c := range []struct {
		value *column.Vector
		other column.Type
		want  string
	}{
		{of(t, column.Int32, -5), column.Int64, "int64 -5"},
		{of(t, column.Integer(32, true), 1<<32-1), column.Int32, "int64 4294967295"},
		{of(t, column.Int64, -5), column.Uint64, "uint64 does not fit"},
		{of(t, column.Int64, 1<<53), column.Float32, "float64 9007199254740992"},
		{of(t, column.Int64, 1<<53+1), column.Float64, "float64 does not fit"},
		{of(t, column.Int64, math.MaxInt64), column.Float64, "float64 does not fit"},
		{of(t, column.Boolean, true), column.Int32, "int32 1"},
		{of(t, column.Int32.List(), []int{1, 2}), column.Float64.List(), "list<float64> [1, 2]"},
		{of(t, column.Nothing, nil), column.String.List(), "list<text> null"},
		{decimal(2, 0xff, 0xfb), decimal(4).Type, "decimal(12,4) -0.0500"},
		{decimal(2, 10), column.Float64, "float64 0.1"},
		{of(t, column.Int64, 7), decimal(1).Type, "decimal(38,1) 7.0"},
		{ticks(millis, -1500), micros, "timestamp[us,utc] 1969-12-31T23:59:58.5Z"},
		{ticks(column.Days, 1), millis, "timestamp[ms,utc] 1970-01-02T00:00:00Z"},
		{ticks(millis, 1<<60), micros, "timestamp[us,utc] does not fit"},
		{ticks(millis, 0), column.Instant(time.Millisecond, false), ""},
		{of(t, column.String, "007"), column.Int64, ""},
	} {
		got := ""
		if wide, ok := column.Widen(c.value.Type, c.other); ok {
			got = wide.String() + " does not fit"
			if cast, err := (&column.Caster{To: wide}).Cast(c.value); err == nil {
				got = wide.String() + " " + cast.Text(0)
			}
		}
		if got != c.want {
			t.Errorf("%s with %v: got %q, want %q", c.value.Text(0), c.other, got, c.want)
		}
	}
}

func TestHalf(t *testing.T) {
	for half, want := range map[uint16]float64{0x3c00: 1, 0xc100: -2.5, 0x0001: 0x1p-24, 0x7bff: 65504, 0xfc00: math.Inf(-1)} {
		if got := math.Float64frombits(column.HalfWord(half)); got != want {
			t.Errorf("%#x is %v, want %v", half, got, want)
		}
	}
}

// FuzzKey wants keys to sort as their tuples do and to decode to them, and any bytes to be safe to decode.
func FuzzKey(f *testing.F) {
	f.Add("a", "a\x00", int64(-1), int64(1), 0.0, math.Copysign(0, -1))
	f.Add("", "", int64(5), int64(5), math.Inf(-1), -2.5)
	types := []column.Type{column.String, column.Int64.List(), column.Float64}
	f.Fuzz(func(t *testing.T, a, b string, m, n int64, x, y float64) {
		_, _ = column.AppendFromKey(column.New(types...), []byte(a))
		if math.IsNaN(x) || math.IsNaN(y) {
			return
		}
		p, q := []int64{m, n}[:uint64(m)%3], []int64{n, m}[:uint64(n)%3]
		columns := []*column.Vector{of(t, types[0], a, b), of(t, types[1], p, q), of(t, types[2], x, y)}
		first, second := column.AppendRowKey(nil, columns, 0), column.AppendRowKey(nil, columns, 1)
		if got, want := bytes.Compare(first, second), cmp.Or(cmp.Compare(a, b), slices.Compare(p, q), cmp.Compare(x, y)); got != want {
			t.Errorf("the keys compare as %d, and the values as %d", got, want)
		}
		decoded := column.New(types...)
		if rest, err := column.AppendFromKey(decoded, first); err != nil || len(rest) > 0 || decoded[0].Text(0) != a || decoded[1].Text(0) != columns[1].Text(0) || decoded[2].Floats()[0] != x {
			t.Errorf("%s came back as %s, %v", column.RowText(columns, 0), column.RowText(decoded, 0), err)
		}
	})
}

func TestDecimalsOfEveryLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		unscaled := make([]byte, 1+rng.IntN(20))
		for i := range unscaled {
			unscaled[i] = []byte{0, 0xff, byte(rng.Uint32())}[rng.IntN(3)]
		}
		want := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			want.Sub(want, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		high := new(big.Int).Rsh(want, 64)
		v := column.New(column.Type{Kind: column.Decimal, Digits: 38})[0]
		if fits := v.AppendDecimal(unscaled); fits != high.IsInt64() || fits && v.Text(0) != want.String() {
			t.Fatalf("%x: fits %v, want %v", unscaled, fits, want)
		}
	}
}
