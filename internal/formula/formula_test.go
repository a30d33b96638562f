package formula_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr"
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

var (
	fields = []column.Field{
		{Name: "i", Type: column.Int64}, {Name: "f", Type: column.Float64}, {Name: "s", Type: column.String}, {Name: "b", Type: column.Boolean},
		{Name: "v", Type: column.Float64.List()}, {Name: "next.reward", Type: column.Int64}, {Name: "odd name", Type: column.Int64},
		{Name: "u", Type: column.Uint64}, {Name: "t", Type: column.Instant(time.Microsecond, true)},
		{Name: "props.key", Type: column.String.List(), Struct: "props"}, {Name: "props.value", Type: column.Int64.List(), Struct: "props"},
	}
	rows = [][]any{
		{7, 0.25, "buy", true, []float64{1.5, -0.1}, 1, 10, uint64(math.MaxUint64), time.Unix(86400, 0), []string{"a", "b"}, []int{1, 2}},
		{-7, -2.5, "12", false, []float64{3}, 2, 20, uint64(3), time.Unix(0, 0), []string{"b"}, []int{3}},
		make([]any, len(fields)),
	}
	batches = [][]int32{{0, 1, 2}, {2, 1, 0, 0}, {1}, {0, 2, 1, 1, 1}}
)

// columns returns the rows at picks, plain or through dictionaries.
func columns(t testing.TB, picks []int32, encoded bool) []*column.Vector {
	all := column.New(column.Types(fields)...)
	for c, dict := range column.New(column.Types(fields)...) {
		for _, row := range rows {
			if err := dict.AppendGo(row[c]); err != nil {
				t.Fatal(err)
			}
		}
		if encoded {
			all[c] = &column.Vector{Type: dict.Type, Dict: dict, Index: append([]int32{}, picks...), Nulls: column.Gather(nil, dict.Nulls, picks)}
		} else {
			all[c].Take(dict, picks)
		}
	}
	return all
}

// results evaluates one compiled formula over batches of both kinds in turn, and wants them to agree.
func results(t testing.TB, source string) ([]string, error) {
	f, err := formula.Compile(source, fields)
	if err != nil {
		return nil, err
	}
	got := make([]string, len(rows))
	for round, picks := range batches {
		v := f.Eval(len(picks), columns(t, picks, round%2 == 1))
		if v.Type != f.Type || v.Len() != len(picks) {
			t.Fatalf("%s: got %d values of %v, want %v", source, v.Len(), v.Type, f.Type)
		}
		for i, row := range picks {
			if round == 0 {
				got[row] = v.Text(i)
			}
			if inner, at := v.At(i); got[row] != v.Text(i) || v.IsNull(i) != inner.IsNull(at) {
				t.Fatalf("%s: row %d is %s, and then %s", source, row, got[row], v.Text(i))
			}
		}
	}
	return got, nil
}

func TestValues(t *testing.T) {
	for source, want := range map[string]string{
		"next.reward * 2":                      "2 4 null",
		"odd name":                             "10 20 null",
		"$env['odd name'] + 1":                 "11 21 null",
		"s == 'buy'":                           "true false false",
		"s != 'buy'":                           "false true true",
		"s == nil":                             "false false true",
		"s in ['buy', 'x']":                    "true false false",
		"i not in [7]":                         "false true true",
		"(i ?? 0) + (f ?? 1)":                  "7.25 -9.5 1",
		"(s ?? 'none') == 'none' or s == '12'": "false true true",
		"i > 0 or true":                        "true true true",
		"i > 0 and true":                       "true false null",
		"not b":                                "false true null",
		"b * 5":                                "5 0 null",
		"b ? s : 'other'":                      "buy other other",
		"i % 4":                                "3 -3 null",
		"i % 0":                                "null null null",
		"u % 10":                               "5 3 null",
		"u > 5":                                "true false null",
		"floor(v[0] / 0.5)":                    "3 6 null",
		"v[1]":                                 "-0.1 null null",
		"v[-1]":                                "-0.1 3 null",
		"v == nil":                             "false false true",
		"bin(v, 0.5)":                          "[1.5, -0.5] [3] null",
		"bin(i, 5)":                            "5 -10 null",
		"int(s)":                               "null 12 null",
		"upper(s) + '!'":                       "BUY! 12! null",
		"upper(s ?? 'x')":                      "BUY 12 X",
		"s startsWith 'b' and i > 0":           "true false null",
		"len(v)":                               "2 1 null",
		"sum(map(v, # * 2))":                   "2.8 6 null",
		"v[:1]":                                "[1.5] [3] null",
		"props.b":                              "2 3 null",
		"props['a'] ?? 0":                      "1 0 0",
		"t >= '1970-01-02'":                    "true false null",
		"t < date('1970-01-01T12:00:00Z')":     "false true null",
		"from_unix(i, 's').Hour()":             "0 23 null",
		"from_unix(i, 's').Weekday() * 100 + from_unix(i, 's').Month()":                    "401 312 null",
		"from_unix(i, 's').In(timezone('Asia/Tokyo')).Hour()":                              "9 8 null",
		"from_unix(i, 's').In(timezone('Asia/Tokyo')).Add(duration('1h')).Format('15:04')": "10:00 09:59 null",
		"(from_unix(i, 's').In(timezone('Asia/Tokyo')) + duration('15h')).Day()":           "2 1 null",
		"from_unix(i, 's').In(timezone('Asia/Tokyo')) > '1970-01-01'":                      "true false null",
		"date(b ? '5' : '6', '15', 'Asia/Tokyo').Hour()":                                   "5 6 6",
		"tiles(f, 1, 4)":             "[0:0, 1:0, 2:0, 3:1] [0:-3, 1:-3, 2:-2, 3:-2] null",
		"tiles([f, i], [1, 8], 2)":   "[0:0,0, 1:0,2] [0:-3,-1, 1:-2,0] null",
		"tiles(v, [1, 1], 1)":        "[0:1,-1] null null",
		"tiles(f / 0, 1, 1)":         "null null null",
		"exp(log(abs(f))) + sqrt(4)": "2.25 4.5 null",
		"isnan(sqrt(f))":             "false true null",
		"duration('1d12h').Hours() + duration('-0.5d').Hours()":    "24 24 24",
		"duration(s + 'd').Hours()":                                "null 288 null",
		"date('2026-01-01T10:30').Minute()":                        "30 30 30",
		"date(b ? '2026-01-01T10:30Z' : '2026-01-01 10:30+01:00')": "2026-01-01T10:30:00Z 2026-01-01T09:30:00Z 2026-01-01T09:30:00Z",
		"t.In(timezone(b ? 'Asia/Tokyo' : 'UTC')).Hour()":          "9 0 null",
		"t.AddDate(0, 1, i).Format('Jan 2')":                       "Feb 9 Jan 25 null",
		"reduce(v, #acc * 10 + # + #index, i)":                     "715.9 -67 null",
		"reduce(split(s, 'u'), # + #acc)":                          "yb 12 null",
		"sortBy(v, abs(# - i), 'desc')":                            "[-0.1, 1.5] [3] null",
		"one(v, # > 0)":                                            "true true null",
		"join([s, 'x'], '-') == nil":                               "false false true",
		"i in [1, 2, 3, 4, 5, 6, 7, 8, 9, 0]":                      "true false false",
		"float({'buy': 2.5}[s] ?? 0)":                              "2.5 0 0",
		"keys({'b': i, 'a': f})":                                   "[a, b] [a, b] [a, b]",
		"let ids = 0..500000; i in ids":                            "true false false",
		"let days = ['1970-01-02']; t in days":                     "true false false",
		"t.Day()":                                                  "2 1 null",
		"from_unix(i, 's')":                                        "1970-01-01T00:00:07Z 1969-12-31T23:59:53Z null",
		"from_unix(f, 's')":                                        "1970-01-01T00:00:00.25Z 1969-12-31T23:59:57.5Z null",
		"string(i)":                                                "7 -7 null",
		"string(props.a ?? 0) + s":                                 "1buy 012 null",
		"split(s, 'u')[0]":                                         "b 12 null",
		"string(bin(i, 5))":                                        "5 -10 null",
		"bin(f + 0.05, 0.1)":                                       "0.3 -2.5 null",
		"bin(i / 10, 0.1)":                                         "0.7 -0.7 null",
		"floor(u)":                                                 "18446744073709551615 3 null",
		"u > i":                                                    "true true null",
		"i >= u":                                                   "false false null",
		"(s == 'x' ? i : nil) == u":                                "false false true",
		"u > -1":                                                   "true true null",
		"i * 2000000000000000000":                                  "null null null",
		"'1970-01-01T12:00' < t":                                   "true false null",
		"date(b ? '2026-01-01 01:00:00.5+01:00' : s)":              "2026-01-01T00:00:00.5Z null null",
		"-1": "-1 -1 -1",

		"string(round(-f / 100))":                              "0 0 null",
		"string(float(i * 1000000))":                           "7000000 -7000000 null",
		"int(fromJSON(toJSON(u)))":                             "null 3 null",
		"int(fromJSON(b ? '1e30' : '2.5'))":                    "null 2 2",
		"max(u, u, u)":                                         "18446744073709551615 3 null",
		"sum(v, max(0, #))":                                    "1.5 3 null",
		"fromJSON(toJSON(b)) ? t.Weekday().String() : ''":      "Friday  ",
		"int(fromJSON(b ? '[9007199254740993]' : '[-1]')[0])":  "9007199254740993 -1 -1",
		"string(fromJSON(toJSON({'id': u})).id)":               "18446744073709551615 3 null",
		"float(fromJSON(toJSON(u)) * 0.5 > 1e18 ? 1 : 0)":      "1 0 0",
		"float(fromJSON(b ? '5000000000000000000' : '1') * 2)": "10000000000000000000 2 2",
		"abs(from_unix(i, 's') - t).Milliseconds()":            "86393000 7000 null",
		"min(i, f, 3)":                                         "0.25 -7 null",
		"sum([1], max(i, f, #))":                               "7 1 null",
		"mean(i, 2)":                                           "4.5 -2.5 null",
		"median(i, 2, 3)":                                      "3 2 null",
		"max(v)":                                               "1.5 3 null",
		"min(v[:0])":                                           "null null null",
		"mean(props.value)":                                    "1.5 3 null",
		"sum([i, 1])":                                          "8 -6 null",
		"sum(bin(props.value, 2))":                             "2 2 null",
		"split(s + 'u', 'u')":                                  "[b, y, ] [12, ] null",
		"len(s + 'é')":                                         "4 3 null",

		"(t - from_unix(i, 's')).Seconds()":                         "86393 7 null",
		"t.Sub(from_unix(i, 's')).Milliseconds()":                   "86393000 7000 null",
		"abs((from_unix(0, 's') - t) ?? duration('1h')).Hours()":    "24 0 1",
		"t + duration(s + 'm')":                                     "null 1970-01-01T00:12:00Z null",
		"(t - duration('1s')).Truncate(duration('1h')).Unix()":      "82800 -3600 null",
		"t.In(timezone('Asia/Tokyo')).Format('Mon 15')":             "Fri 09 Thu 09 null",
		"t.In(timezone('Asia/Tokyo')).Round(duration('1h')).Hour()": "9 9 null",
		"let zone = timezone('Asia/Tokyo'); t.In(zone).Hour()":      "9 9 null",

		// A null input spoils only the operations that need it.
		"string([0/0, {'a': -1/0}, 1/0, i][1].a)":                                        "-Inf -Inf -Inf",
		"string(sort(fromJSON('[true, 10, [1], \"b\", 9, false, \"a\"]')))[:b ? 99 : 0]": "[false 9 10 a b true [1]]  ",
		"int(fromJSON(toJSON(v))[0] ?? 9)":                                               "1 3 9",
		"fromJSON(toJSON(i)) != 7":                                                       "false true true",
		"fromJSON(toJSON(i)) == nil":                                                     "false false true",
		"int(fromJSON(toJSON(i ?? 5)))":                                                  "7 -7 5",
		"int(i == nil ? 0 : fromJSON(toJSON(i)))":                                        "7 -7 0",
		"float(b ? 0 : fromJSON(s + '.5'))":                                              "0 12.5 null",
		"fromJSON(toJSON(s)) not in ['buy', '']":                                         "false true true",
		"fromJSON(toJSON(s)) in ['buy', nil]":                                            "true false true",
		"i not in 0..9":                                                                  "false true true",
		"s not in split('buy,', ',')":                                                    "false true true",
		"any([0], i in [#, 7])":                                                          "true false false",
		"float(b ? fromJSON(toJSON(i)) : 0)":                                             "7 0 0",
		"string(fromJSON('{\"buy\": 1}')[s]) ?? 'none'":                                  "1 none none",
		"int(fromJSON(b ? '{\"a\": {\"b\": 4}}' : '{}').a.b ?? 0)":                       "4 0 0",
		"len(v ?? [])":          "2 1 0",
		"let x = i ?? 0; x + 1": "8 -6 1",
		"count([1, 7], # != i)": "1 2 2",
		"count([1, 7], # < i)":  "1 0 null",
		"fromJSON(s) == 12":     "null true false",

		// A part means the same wherever it stands.
		"float(b ? 0 : fromJSON(toJSON({'n': f})).n)":                                    "0 -2.5 null",
		"(b ? 0 : fromJSON(toJSON({'n': i})).n) == -7":                                   "false true false",
		"string(b ? 'x' : fromJSON(toJSON({'n': i})).n)":                                 "x -7 null",
		"string(props.a ?? fromJSON(s)) ?? 'none'":                                       "1 12 none",
		"count(v, # > props.b - 1)":                                                      "1 1 null",
		"fromJSON(toJSON(b)) || i == nil":                                                "true false true",
		"fromJSON(toJSON(b)) && i != nil":                                                "true false false",
		"not fromJSON(b ? '{}' : '{\"a\": false}').a":                                    "null true true",
		"let j = fromJSON(toJSON(i)); j != 7":                                            "false true true",
		"let x = i; let y = x ?? 0; y + 1":                                               "8 -6 1",
		"sum(v, let x = #; count(v, # < x))":                                             "1 0 null",
		"let d = t - from_unix(i, 's'); d.Seconds()":                                     "86393 7 null",
		"t.In(timezone('Asia/Tokyo')).Add(t - from_unix(i, 's')).Hour()":                 "8 9 null",
		"(t - from_unix(i, 's').In(timezone('Asia/Tokyo'))).Nanoseconds()":               "86393000000000 7000000000 null",
		"let x = 5; sum(v, let x = #; float(string(x ?? 0)))":                            "1.4 3 null",
		"count(v, let x = #; string(x ?? i) == '3')":                                     "0 1 null",
		"let x = (s + 'x')[:1]; x":                                                       "b 1 null",
		"let x = f * (not b) * 0.5; x":                                                   "0 -1.25 null",
		"join(map([s], (# + 'x')[:1]))":                                                  "b 1 null",
		"sum([i * 1000000000000000000], # * 10.0)":                                       "70000000000000000000 -70000000000000000000 null",
		"t.Weekday().String()":                                                           "Friday Thursday null",
		"join(map(fromJSON(toJSON([{'k': s, 'id': u}])), #.k + string(#.id)))":           "buy18446744073709551615 123 null",
		"float(sum(fromJSON(b ? '[5000000000000000000, 5000000000000000000]' : '[1]')))": "10000000000000000000 1 1",
		"float(sum(fromJSON('[5000000000000000000, 5000000000000000000]'), b ? # : 1))":  "10000000000000000000 2 2",
	} {
		if got, err := results(t, source); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v %v, want %s", source, got, err, want)
		}
	}
}

// TestOtherTypes has a column x of each type, with the values that follow.
func TestOtherTypes(t *testing.T) {
	words := func(typ column.Type, words ...uint64) *column.Vector { return &column.Vector{Type: typ, Words: words} }
	floats := func(typ column.Type, a, b float64) *column.Vector {
		return words(typ, math.Float64bits(a), math.Float64bits(b))
	}
	decimals := func(scale uint8, a, b int64) *column.Vector {
		v := column.New(column.Type{Kind: column.Decimal, Digits: 38, Scale: scale})[0]
		v.AppendDecimal(big.NewInt(a).Bytes())
		v.AppendDecimal(big.NewInt(b).Bytes())
		return v
	}
	lists := func(elems *column.Vector) *column.Vector {
		return &column.Vector{Type: elems.Type.List(), Words: []uint64{column.Span(0, 1), column.Span(1, 2)}, Elems: elems}
	}
	const units = "durations of different units"
	singles := map[string]string{"bin(x, 0.1)": "0.7 0.6", "bin(min(abs(x ?? 0), 1), 0.1)": "0.7 0.6", "(x ?? 0) >= 0.7": "true false", "0.7 in [x]": "true false"}
	for _, c := range []struct {
		x    *column.Vector
		tick time.Duration
		want map[string]string
	}{
		{floats(column.Float32, float64(float32(0.7)), float64(float32(0.6999999))), 0, singles},
		{floats(column.Float64, float64(float32(0.7)), 0.69999999), 0, singles},
		{floats(column.Float64, 999999.875, 0.5), 0, map[string]string{"bin(x, 0.1)": "999999.8 0.5", "x < 999999.9 and x < 0.50000001": "false true", "x < 999999.9": "true true"}},
		{decimals(0, 1<<53+1, 100), 0, map[string]string{"int(x)": "9007199254740993 100", "string(x)": "9007199254740993 100"}},
		{decimals(2, 1990, 100), 0, map[string]string{"int(x)": "19 1", "string(x)": "19.9 1"}},
		{words(column.Type{Kind: column.Time, Unit: time.Millisecond}, 9*3600_000, 17*3600_000), 0, map[string]string{"x == '09:00'": "true false", "x > '9:00:00.5'": "false true"}},
		{words(column.Nanos, 0, 1e18), 0, map[string]string{"x < '9999-12-31'": "true true", "x <= '0001-01-01'": "false false", "'9999-12-31' <= x": "false false",
			"x > '0001-01-01'": "true true", "x != '9999-12-31'": "true true", "(x > '1980-01-01' ? x : nil) != '9999-12-31'": "true true"}},
		{words(column.Int64, 10_000, 90_000), time.Millisecond, map[string]string{"x > duration('1m')": "false true", "x": "10000 90000", "x.Minutes() > 1": "false true",
			"(x ?? 0) / duration('1s')": "10 90", "int(x) * 1000000 > duration('1m')": "false true", "(date('2026-01-01') + x).Second()": "10 30",
			"[x][0] * 2": "20000 180000", "x * 2 > x + 20000": "false true", "(x / 2).Seconds()": "5 45", "x > duration('5s') * 3": "false true", "x.Round(duration('1m')).Minutes()": "0 2",
			"let d = x; d > duration('1m')": "false true", "date('2026-01-01').In(timezone('Asia/Tokyo')).Add(x).Minute()": "0 1", "(date('2026-01-01') + x * 0.5).Second()": "5 45",
			"x * duration('1ms') > duration('1m')": "false true", "(x * duration('1ms')).Seconds()": "10 90",
			"(fromJSON(toJSON(x > 0)) ? x : 0) > duration('15s')": "false true", "(fromJSON('null') ?? x) > duration('5s')": units, "x * 2 > duration('1m')": units, "x > duration('1h') / 60": units, "x > duration('1m') * 1.5": units}},
		{lists(words(column.Int64, 10_000, 90_000)), time.Millisecond, map[string]string{"x[0] > duration('1m')": "false true", "sum(x) > duration('1m')": "false true",
			"max(x).Seconds()": "10 90", "first(x).Seconds()": "10 90", "first(x) > duration('1m')": "false true", "any(x, # > duration('1m'))": "false true", "first(x) < x[0] + 1": "true true", "len(x) > duration('0s')": "true true"}},
		{lists(floats(column.Float32, float64(float32(0.7)), float64(float32(-0.1)))), 0, map[string]string{"any(x, # >= 0.7)": "true false", "0.7 in x": "true false",
			"any(x, -0.1 == #)": "false true", "any(x, # in [0.7, -0.1])": "true true", "let a = x[0]; a >= 0.7": "true false", "fromJSON('true') ? x[0] >= 0.7 : false": "true false"}},
		{&column.Vector{Words: make([]uint64, 2), Nulls: []bool{true, true}}, 0, map[string]string{"fromJSON(x).k != 'bot'": "true true", "x startsWith 'a'": "null null",
			"x.k ?? 'no'": "no no", "upper(x) ?? 'no'": "no no", "x.Hour() ?? 1": "1 1", "x in 1..2": "false false", "count(['a'], # == x)": "0 0"}},
	} {
		for source, want := range c.want {
			f, err := formula.Compile(source, []column.Field{{Name: "x", Type: c.x.Type, Tick: c.tick}})
			if err != nil {
				if want != units || !strings.Contains(err.Error(), units) {
					t.Errorf("%s of %v: %v", source, c.x.Type, err)
				}
			} else if v := f.Eval(2, []*column.Vector{c.x}); v.Text(0)+" "+v.Text(1) != want {
				t.Errorf("%s of %v: got %s %s, want %s", source, c.x.Type, v.Text(0), v.Text(1), want)
			}
		}
	}
}

// Users split logs by these values, so they must never change.
func TestHash(t *testing.T) {
	want := fmt.Sprint(xxh3.HashString("7") >> 1)
	for _, typ := range []column.Type{column.Integer(8, false), column.Int32, column.Int64, column.Uint64, column.Float32, column.Float64, column.String} {
		x := column.New(typ)
		if err := x[0].AppendGo(map[column.Kind]any{column.Int: 7, column.Uint: uint64(7), column.Float: 7.0, column.Text: "7"}[typ.Kind]); err != nil {
			t.Fatal(err)
		}
		f, err := formula.Compile("hash(x)", []column.Field{{Name: "x", Type: typ}})
		if err != nil || f.Eval(1, x).Text(0) != want {
			t.Errorf("the hash of 7 as %v is not %s: %v", typ, want, err)
		}
	}
	for source, want := range map[string]string{
		"hash(i, 'salt') == hash([string(i), 'salt'])":              "true true false",
		"hash(['a', 'b']) != hash(['ab', ''])":                      "true true true",
		"hash(t) == hash(t.In(timezone('Asia/Tokyo')))":             "true true true",
		"hash(from_unix(i, 's')) == hash(from_unix(i * 1e9, 'ns'))": "true true true",
		"hash([1, nil])": strings.TrimSpace(strings.Repeat(fmt.Sprint(xxh3.HashString("\x021\x00")>>1, " "), 3)),
		"abs(count(1..10000, hash(#) % 10 < 8) - 8000) < 3 * 40 + 1": "true true true",
	} {
		if got, err := results(t, source); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v %v, want %s", source, got, err, want)
		}
	}
}

// The parts of a time are computed from a zone's offset, which must follow its changes.
func TestClockAgainstTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	timed := []column.Field{{Name: "t", Type: column.Instant(time.Microsecond, true)}, {Name: "zone", Type: column.String}}
	f := compileAll(t, timed, "let l = t.In(timezone(zone)); [l.Weekday(), l.Hour(), l.Minute(), l.Second(), l.Day()]")[0]
	for range 20 {
		values := column.New(column.Types(timed)...)
		var want []string
		for range 10 {
			zone, err := time.LoadLocation([]string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Sao_Paulo"}[rng.IntN(4)])
			if err != nil {
				t.Fatal(err)
			}
			span := column.Span(len(values[1].Data), len(values[1].Data)+len(zone.String()))
			values[1].Data = append(values[1].Data, zone.String()...)
			at := time.UnixMicro(rng.Int64N(8e15) - 4e15).In(zone)
			for range 50 {
				at = at.Add(time.Duration(rng.Int64N(int64(30*24*time.Hour))) - 10*24*time.Hour).Truncate(time.Microsecond)
				values[0].AppendWord(uint64(at.UnixMicro()))
				values[1].AppendWord(span)
				want = append(want, fmt.Sprintf("[%d, %d, %d, %d, %d]", at.Weekday(), at.Hour(), at.Minute(), at.Second(), at.Day()))
			}
		}
		got := f.Eval(len(want), values)
		for row := range want {
			if got.Text(row) != want[row] {
				t.Fatalf("%s: got %s, want %s", column.RowText(values, row), got.Text(row), want[row])
			}
		}
	}
}

func TestListsOfStructs(t *testing.T) {
	structs := []column.Field{
		{Name: "items.id", Type: column.String.List(), Struct: "items"},
		{Name: "items.cost.net", Type: column.Float64.List(), Struct: "items.cost"},
		{Name: "items.tags.key", Type: column.String.List().List(), Struct: "items.tags"},
		{Name: "items.tags.n", Type: column.Int64.List().List(), Struct: "items.tags"},
		{Name: "want", Type: column.String},
	}
	values := column.New(column.Types(structs)...)
	for _, row := range [][]any{
		{[]string{"a", "b"}, []any{2.0, 5.0}, [][]string{{"x"}, {"y", "x"}}, [][]int{{1}, {2, 3}}, "b"},
		{[]string{"c"}, []any{nil}, [][]string{{}}, [][]int{{}}, "a"},
		{nil, nil, nil, nil, "a"},
	} {
		for c, value := range row {
			if err := values[c].AppendGo(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	for source, want := range map[string]string{
		"find(items, .id == want).cost.net":                          "5 null null",
		"find(items, .id == want) != nil":                            "true false false",
		"items[-1].id + string(len(items))":                          "b2 c1 null",
		"filter(items, .cost.net > 1).id":                            "[a, b] [] null",
		"sortBy(items, .id, 'desc')[:1].cost.net":                    "[5] [null] null",
		"sum(items, .cost.net ?? 1)":                                 "7 1 null",
		"map(items, find(.tags, .key == 'x').n ?? 0)":                "[1, 3] [0] null",
		"count(items, let item = #; any(.tags, .n < item.cost.net))": "2 0 null",
		"let all = items; last(all).tags[0].key":                     "y null null",
		"reduce(items, #acc + .id, '')":                              "ab c null",
		"find(items, .name == 'a').id":                               `there is no column "items.name"`,
		"items[0] + 1":                                               `there is no column "items"`,
		"items[0].cost":                                              `there is no column "items.cost"`,
		"map(items, .tags)[0][0].n":                                  "items.tags is a list of structs inside another; take a field of it, or use a predicate inside a predicate",
	} {
		f, err := formula.Compile(source, structs)
		got := fmt.Sprint(err)
		if err == nil {
			v := f.Eval(3, values)
			got = strings.Join([]string{v.Text(0), v.Text(1), v.Text(2)}, " ")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestDurationsOfTwoUnits(t *testing.T) {
	both := []column.Field{{Name: "load", Type: column.Int64, Tick: time.Millisecond}, {Name: "wait", Type: column.Int64, Tick: time.Second}}
	values := []*column.Vector{{Type: column.Int64, Words: []uint64{10_000}}, {Type: column.Int64, Words: []uint64{30}}}
	for source, want := range map[string]string{"load + wait > wait * 1 + 0": "", "load + wait < wait + wait": "true", "wait / (load + wait)": "0.75",
		"(load + wait + wait).Seconds()": "70", "max(load, wait) == wait": "true", "int(load) / 1000 + int(wait)": "40"} {
		f, err := formula.Compile(source, both)
		if (err != nil) != (want == "") || err == nil && f.Eval(1, values).Text(0) != want {
			t.Errorf("%s: got the error %v, or not %q", source, err, want)
		}
	}
}

// A failure counts in just the rows whose result it reaches, whether or not they come through a dictionary.
func TestFailures(t *testing.T) {
	for source, want := range map[string][]int{
		"int(s) > 3":                              {0},
		"int(s) == 12":                            {0},
		"s != 'buy' and int(s) > 3":               nil,
		"int(s) > 3 and s != 'buy'":               nil,
		"(int(s) > 3) ?? false":                   nil,
		"int(s) > 3 ? 'a' : 'b'":                  {0},
		"b ? 'a' : string(int(s))":                nil,
		"any([s, '4'], int(#) > 3)":               {0},
		"any(['4', s], int(#) > 3)":               nil,
		"any(v[:0], # > int(s))":                  nil,
		"reduce(v, #acc + # + int(s), 0)":         {0},
		"i * 2000000000000000000 == 0":            {0, 1},
		"i * 2000000000000000000":                 {0, 1},
		"i > 0 and i * 2000000000000000000 == 0":  {0},
		"i * 2000000000000000000 == 0 or i > 0":   {1},
		"b ? 0 : (i * 2000000000000000000) ?? 0":  {1},
		"(int(s) + i * 2000000000000000000) ?? 0": {0, 1},
		"abs(u) == 3 ? 1 : 2":                     {0},
		"i ?? u":                                  {1},
		"(u ?? -1) == 3":                          {2},
		"u ?? 0.5":                                {0},
		"b ? f : u":                               nil,
		"u * 0.5":                                 nil,
		"u > i":                                   nil,
		"int(f / 0) ?? 0":                         nil,
		"int(f * 1e19) ?? 0":                      {1},
		"upper(string(abs(u))) ?? 'x'":            {0},
		"(i ?? 9223372036854775807) + 1 == 0":     {2},
		"(date(s) ?? date('9999-12-31')) == nil":  {0, 1, 2},
	} {
		f, err := formula.Compile(source, fields)
		if err != nil {
			t.Fatal(err)
		}
		for round, picks := range batches {
			v := f.Eval(len(picks), columns(t, picks, round%2 == 1))
			for at, row := range picks {
				failed := f.Failures() != nil && f.Failures()[at] != nil
				if failed != slices.Contains(want, int(row)) || failed && !v.IsNull(at) {
					t.Errorf("%s: row %d of round %d is %s, with the failures %v", source, row, round, v.Text(at), f.Failures())
				}
			}
		}
	}
}

// A function of the library remembers results, forgets them when they are many, and for a while keeps none.
func TestManyDistinctInputs(t *testing.T) {
	f, err := formula.Compile("bitshr(i, 1)", fields[:1])
	if err != nil {
		t.Fatal(err)
	}
	const batch = 1 << 12
	for round := range 100 {
		v := column.New(column.Int64)[0]
		for row := range batch {
			if v.AppendWord(uint64(round%70*batch*(row%8) + row)); row%9 == 1 {
				v.SetNull(row)
			}
		}
		got := f.Eval(batch, []*column.Vector{v})
		for row, word := range v.Words {
			if got.IsNull(row) != v.IsNull(row) || !v.IsNull(row) && got.Words[row] != word>>1 {
				t.Fatalf("round %d: %s gives %s", round, v.Text(row), got.Text(row))
			}
		}
	}
}

// Each link of a chain must not compile all before it again.
func TestLongChains(t *testing.T) {
	for _, link := range []string{"fromJSON(s).a ?? ", "fromJSON(s).a + ", "b ? fromJSON(s).a : "} {
		allocations := func(links int) float64 {
			return testing.AllocsPerRun(1, func() {
				if _, err := formula.Compile("float("+strings.Repeat(link, links)+"0)", fields); err != nil {
					t.Fatal(err)
				}
			})
		}
		if short, long := allocations(10), allocations(40); long > 8*short {
			t.Errorf("%s: %v allocations for 10 links, and %v for 40", link, short, long)
		}
	}
}

func TestListsWithNullsAndOverflow(t *testing.T) {
	lists := column.New(column.Int64.List())
	for _, list := range [][]any{{1, 0}, {1, nil}, {math.MaxInt64, 1}, {}} {
		if err := lists[0].AppendGo(list); err != nil {
			t.Fatal(err)
		}
	}
	for source, want := range map[string]string{"sum(l)": "1 null null 0", "min(l)": "0 null 1 null", "len(l)": "2 2 2 0",
		"1 in l": "true true true false", "l == l[:2]": "true true true true", "l[1:] == l[:1]": "false false false true", "toJSON(l[1])": "0 null 1 null", "count(l, # > 0)": "1 null 2 0",
		"count(l, # == 1)": "1 1 1 0", "count(l, 0 != #)": "1 2 2 0", "count(l, # in [0, 5])": "1 0 0 0", "count(l, # in 0..1)": "2 1 1 0"} {
		f, err := formula.Compile(source, []column.Field{{Name: "l", Type: lists[0].Type}})
		if err != nil {
			t.Fatal(err)
		}
		v := f.Eval(4, lists)
		if got := strings.Join([]string{v.Text(0), v.Text(1), v.Text(2), v.Text(3)}, " "); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		"j + 1":                               `no column "j"`,
		"next.rewrd":                          `no column "next.rewrd"`,
		"upper(j)":                            `no column "j"`,
		"s == 1":                              "does not take the types",
		"s ?? 0":                              "text and int64",
		"bin(s, 1)":                           "bin takes numbers",
		"bin(f, 0)":                           "above zero",
		"t.In(timezone('Asia/Tokio')).Hour()": "unknown time zone Asia/Tokio",
		"from_unix(i, 'h')":                   "its unit",
		"b ? 0 : fromJSON(s)":                 "wrap it in",
		"any(v, # == s)":                      "does not take the types",
		"let i = 3; i + 1":                    "i is a column",
		"string(j ?? fromJSON(s))":            `no column "j"`,
		"any(v, # > (j ?? 0))":                `no column "j"`,
		"b ? 0 : fromJSON(s).a":               "wrap it in",
		"let a = i + i + i + i;" + strings.Repeat("let a = a + a + a + a;", 12) + "a": "longer than the limit",
		"string(any(v, # == s))":          "does not take the types",
		"int(now().Unix() + fromJSON(s))": "now",
		"now()":                           "now",
		"expo(f)":                         "there is no function expo()",
		"t.hour()":                        "there is no method hour()",
		"date('yesterday') < t":           "invalid date",
		"s matches '('":                   "missing closing",
		"lag(i, i)":                       "must be a constant",
		"any(v, lag(#) > 0)":              "cannot take the #",
		"(b ? t : t.In(timezone('Asia/Tokyo'))).Hour()": "time zone of a time is not known",
		"(s ?? 0) == 0":  "text and int64",
		"tiles(f, 1, 0)": "number of tilings",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000):      "nested more than 100 deep",
		"let a = [i];" + strings.Repeat("let a = [a];", 300) + "a": "nested more than 100 deep",
		"i +":                                    "unexpected token",
		strings.Repeat("(", formula.MaxLength+1): "longer than the limit",
	} {
		if _, err := formula.Compile(source, fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", source, err, want)
		}
	}
}

// TestAgainstExprLang holds the operations over whole columns against the library's own.
func TestAgainstExprLang(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	pick := func(options ...string) string { return options[rng.IntN(len(options))] }
	var number, condition func(depth int) string
	number = func(depth int) string {
		if depth == 0 {
			return pick("i", "f", "v[0]", "2", "0.5", "-3", "sum(v)", "mean(v)", "min(v)", "max(v)", "len(v)", "len(s)", "(f ** 2)", "len(split(s, 'u'))")
		}
		a, b := number(depth-1), number(rng.IntN(depth))
		return pick(fmt.Sprint("(", a, pick(" + ", " - ", " * "), b, ")"), fmt.Sprint("(", a, " / 4)"), fmt.Sprint(pick("min", "max"), "(", a, ", ", b, ")"),
			fmt.Sprint(pick("floor", "ceil", "round", "abs", "int", "float", "-"), "(", a, ")"), fmt.Sprint("(", condition(depth-1), " ? ", a, " : ", b, ")"))
	}
	condition = func(depth int) string {
		if depth == 0 {
			return pick("b", "s == 'buy'", "s < 'a'", "s contains 'u'", "(s + 'x') endsWith 'yx'", "s startsWith '1'")
		}
		return pick(fmt.Sprint("(", number(depth-1), pick(" == ", " != ", " < ", " <= ", " > ", " >= "), number(depth-1), ")"),
			fmt.Sprint("(", condition(depth-1), pick(" and ", " || "), condition(depth-1), ")"), "not ("+condition(depth-1)+")")
	}
	inPredicate := func(source string) string { return regexp.MustCompile(`\bf\b`).ReplaceAllString(source, "#") }
	for range 800 {
		source := pick(number(3), condition(3), "sum([f], float("+inPredicate(number(3))+"))", "all([f], "+inPredicate(condition(3))+")")
		got, err := results(t, source)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		for r, row := range rows[:2] {
			want, err := expr.Eval(source, map[string]any{"i": row[0], "f": row[1], "s": row[2], "b": row[3], "v": row[4]})
			if same, _ := expr.Eval(fmt.Sprintf("%s == want", got[r]), map[string]any{"want": want}); err != nil || same != true {
				t.Fatalf("%s: row %d is %s, want %v %v", source, r, got[r], want, err)
			}
		}
	}
}

func TestTerms(t *testing.T) {
	got := formula.Terms(`a, angle = bin(v, 2),s == "x,\"y",b=f`)
	if want := []formula.Term{{"", "a"}, {"angle", "bin(v, 2)"}, {"", `s == "x,\"y"`}, {"b", "f"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	if got := formula.Conjuncts("(1 < a < 3 and ('é' + b)[:1] == 'x') && (not d or e)"); !reflect.DeepEqual(got, []string{"1 < a < 3", "('é' + b)[:1] == 'x'", "not d or e"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzFormula(f *testing.F) {
	for _, seed := range []string{"a=i + f,b=s", "bin(v, 0.5)[0] ?? 1", "b ? props.a : u % 3", "t > '2020-01-01' and s in ['a']", "upper(s ?? '')", "nil ?? v", "int(fromJSON(s).a ?? sum(v))", "(t - t).Hours()", "split(s, 'u')[0] + s",
		"reduce(v, #acc + #, 0)", "find(props, .key == s).value", "map(sort(v), [#, #index])", "{'a': v}.a[0] > 1", "t.In(timezone(s)).Hour()", "tiles(v, 1, 2)",
		"lag(path(s, 2)) ?? [s]", "ever(lag(i) > running_sum(f))", "path_id(hash(v))", "episode_max(t)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		for _, term := range formula.Terms(list) {
			if !strings.Contains(list, term.Source) {
				t.Errorf("%q is no part of %q", term.Source, list)
			}
			formula.Conjuncts(term.Source)
			compiled, err := formula.Compile(term.Source, fields)
			if err != nil {
				continue
			}
			_, _ = results(t, term.Source) // it checks that batches agree
			parts := formula.Split([]*formula.Formula{compiled})
			v := compiled.EvalEpisodes(evalParts(parts, 4, columns(t, batches[1], true)), []int32{1, 4})
			if v.Type != compiled.Type || v.Len() != 4 || v.Text(3) == "" && !v.Type.IsBytes() {
				t.Errorf("%s: got %d values of %v, want %v", term.Source, v.Len(), v.Type, compiled.Type)
			}
		}
	})
}

// FuzzJSON holds fromJSON, and its way to a member, against encoding/json.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": 1, "a": [2.5e3, null, {"b": "\u00e9\n\""}]}`, ` {"b": {"a": true}, "\u0061": "x\\"} `, `{"a": {}}`, `[[], -0.1]`, `{"a": 1`, `null`, ``, `{"a": 1, "a": 2}`} {
		f.Add(seed, "a")
	}
	// Each rule of the grammar, kept and broken, alone and as a member.
	for value := range strings.FieldsFuncSeq(`0|-0|-|01|1.|.5|1.50|+1|1e5|1E-5|1e|1e+|true|tru|truex|false|nul|NaN|-Inf|""|"|"\|"\x"|"\/"|"\u00E9"|"\u00g9"|"\u00|`+
		"\"\t\"|\f1|1\x00|\r\n\t1 |"+`[]|[ ]|[1,]|[,1]|[1 2]|[1}|[|{ }|{"b"}|{"b":}|{"b" : 1 , "c" : 2}|{"b":1,}|{b:1}|{"b":1]|{} {}|1,`, func(r rune) bool { return r == '|' }) {
		f.Add(value, "a")
		f.Add(`{"b":`+value+`,"a":1}`, "a")
		f.Add(`{"a":`+value+`}`, "a")
	}
	f.Add(strings.Repeat("[", 10_001)+strings.Repeat("]", 10_001), "a")
	for _, name := range []string{"a.b", "*", "@this", "#", "", "0", "!true", "[a]", "é"} {
		f.Add(`{"a": {"b": 1}, "`+name+`": 2}`, name)
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		var whole any
		err := json.Unmarshal([]byte(text), &whole)
		if _, outOfRange := errors.AsType[*json.UnmarshalTypeError](err); outOfRange || !utf8.ValidString(text) || !utf8.ValidString(name) || regexp.MustCompile(`(?i)\d{16}|\\ud[89a-f]`).MatchString(text) {
			t.Skip("the two are meant to differ, or JSON leaves it open")
		}
		object, isObject := whole.(map[string]any)
		texts := column.New(column.String)
		texts[0].AppendBytes([]byte(text))
		for source, want := range map[string]any{"fromJSON(s)": whole, fmt.Sprintf("fromJSON(s)[%q]", name): object[name]} {
			f, compileErr := formula.Compile("toJSON("+source+")", []column.Field{{Name: "s", Type: column.String}})
			if compileErr != nil {
				t.Fatal(compileErr)
			}
			v, got := f.Eval(1, texts), any(nil)
			if fails := err != nil || source != "fromJSON(s)" && !isObject && whole != nil; fails != (f.Failures() != nil) {
				t.Fatalf("%s: got the failure %v", source, f.Failures())
			}
			if err := json.Unmarshal([]byte(v.Text(0)), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %v %v, want %v", source, got, err, want)
			}
		}
	})
}

func TestQuoteColumnQuotesWhatWouldNotParseAsTheColumn(t *testing.T) {
	for name, want := range map[string]string{
		"page": "page", "obs.x2": "obs.x2", "in": `$env["in"]`, "true": `$env["true"]`, "Event Name": `$env["Event Name"]`, "a-b": `$env["a-b"]`, "": `$env[""]`,
	} {
		if got := formula.QuoteColumn(name); got != want {
			t.Errorf("%q is spelled %s, want %s", name, got, want)
		}
	}
}
