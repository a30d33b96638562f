package display

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

type row struct {
	name  string
	value float64
}

// tableOf gives the rows in batches of three. A NaN stands for a null.
func tableOf(rows ...row) *sink.Table {
	fields := []column.Field{{Name: "name", Type: column.String}, {Name: "value", Type: column.Float64, Nullable: true}}
	scan := func(_ context.Context, use func([]*column.Vector) error) error {
		for batch := range slices.Chunk(rows, 3) {
			columns := column.New(column.Types(fields)...)
			for _, r := range batch {
				columns[0].AppendBytes([]byte(r.name))
				columns[1].AppendFloat(r.value)
			}
			if err := use(columns); err != nil {
				return err
			}
		}
		return nil
	}
	return &sink.Table{Header: &sink.Header{Schema: spec.Schema{Key: fields[:1]}}, Fields: fields, Scan: scan}
}

func printed(t *testing.T, table *sink.Table, opts Options) string {
	t.Helper()
	var out strings.Builder
	if err := Print(t.Context(), &out, table, opts); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFormats(t *testing.T) {
	table := tableOf(row{"=1", 0.1234567}, row{"日本", math.NaN()}, row{"a\x1b,", math.Inf(-1)}, row{"z", 1e-9})
	for _, c := range []struct {
		opts Options
		want string
	}{
		{Options{Format: "table"}, "name          value\n=1         0.123457\n日本              -\na\\x1b,         -Inf\nz       1.00000e-09\n"},
		{Options{Format: "csv"}, "name,value\n'=1,0.1234567\n日本,\n\"a\x1b,\",-Inf\nz,1e-09\n"},
		{Options{Format: "csv", Terminal: true, Where: "value < 0"}, "name,value\n\"a\\x1b,\",-Inf\n"},
		{Options{Format: "json", Where: "value < 1e-3"}, "[\n{\"name\":\"a\\u001b,\",\"value\":null},\n{\"name\":\"z\",\"value\":1e-09}\n]\n"},
		{Options{Format: "json", Where: "value > 1"}, "[\n]\n"},
	} {
		if got := printed(t, table, c.opts); got != c.want {
			t.Errorf("%+v: got\n%s\nwant\n%s", c.opts, got, c.want)
		}
	}
}

func TestArrowKeepsValues(t *testing.T) {
	for _, want := range [][]row{{{"=1", 0.1 + 0.2}, {"a\x00", math.Inf(1)}, {"", 0}, {"z", -1}}, nil} {
		stream, err := ipc.NewReader(bytes.NewBufferString(printed(t, tableOf(want...), Options{Format: "arrow"})))
		if err != nil {
			t.Fatal(err)
		}
		var got []row
		for stream.Next() {
			names := stream.Record().Column(0).(*array.String)
			for i, value := range stream.Record().Column(1).(*array.Float64).Float64Values() {
				got = append(got, row{strings.Clone(names.Value(i)), value})
			}
		}
		if !slices.Equal(got, want) || stream.Err() != nil || stream.Schema().NumFields() != 2 {
			t.Errorf("got %v and %v, want %v", got, stream.Err(), want)
		}
	}
}

func TestOrder(t *testing.T) {
	table := tableOf(row{"b", 1}, row{"a", math.NaN()}, row{"d", 2}, row{"c", 1})
	for sort, want := range map[string]string{"value": "dbca", "value:asc": "bcda", "name": "abcd", "name:desc": "dcba"} {
		got := ""
		for _, line := range strings.Fields(printed(t, table, Options{Format: "csv", Sort: sort}))[1:] {
			got += line[:1]
		}
		if got != want {
			t.Errorf("--sort %s: got %s, want %s", sort, got, want)
		}
	}
}

func TestTopIsTheStartOfTheSortedTable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var rows []row
	for i := range 500 {
		rows = append(rows, row{strconv.Itoa(i), float64(rng.IntN(40))})
	}
	all := strings.Fields(printed(t, tableOf(rows...), Options{Format: "csv", Sort: "value"}))
	for _, top := range []int{1, 7, 250, 501} {
		got := strings.Fields(printed(t, tableOf(rows...), Options{Format: "csv", Top: int64(top)}))
		if !slices.Equal(got, all[:min(1+top, len(all))]) {
			t.Errorf("--top %d: got %v", top, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, opts := range map[string]Options{
		"it must be table or":          {Format: "xml"},
		"is binary":                    {Format: "arrow", Terminal: true},
		"cannot be negative":           {Format: "csv", Top: -1},
		"The columns are: name, value": {Format: "csv", Sort: "worth"},
		"not a condition":              {Format: "csv", Where: "name"},
	} {
		var out strings.Builder
		err := Print(t.Context(), &out, tableOf(row{"a", 1}), opts)
		if !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("%+v: got %v and %q, want %q", opts, err, out.String(), want)
		}
	}
}

func TestSafe(t *testing.T) {
	const wales = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
	for _, text := range []string{`plain "text" \n`, "👩\u200d💻", "🏳\ufe0f\u200d🌈", "می\u200cخواهم", "PDF\u200cها", wales} {
		if got := Safe(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"\x1b[31m\n\xff": `\x1b[31m\n\xff`,
		"a\u202eb":       `a\u202eb`,
		"ad\u200dmin":    `ad\u200dmin`,
		"\u200c\u200c":   `\u200c\u200c`,
		"a\U000e0067":    `a\U000e0067`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
