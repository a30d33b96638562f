package arrowio

import (
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
)

func TestRecordKeepsValuesAndNulls(t *testing.T) {
	for _, c := range []struct {
		typ    column.Type
		values []any
		want   string
	}{
		{column.Float64, []any{1.5, nil, -2.0}, `[1.5 (null) -2]`},
		{column.Int64, []any{-1, 2, 3}, `[-1 2 3]`},
		{column.Int32, []any{nil, -7, 8}, `[(null) -7 8]`},
		{column.Boolean, []any{true, nil, false}, `[true (null) false]`},
		{column.String, []any{"a", "", nil}, `["a" "" (null)]`},
		{column.Int64.List(), []any{[]any{1, nil}, nil, []any{}, []any{3}}, `[[1 (null)] (null) [] [3]]`},
	} {
		v := column.New(c.typ)[0]
		for _, value := range c.values {
			if err := v.AppendGo(value); err != nil {
				t.Fatal(err)
			}
		}
		record := recordOf(schemaOf([]column.Field{{Name: "x", Type: c.typ, Nullable: true}}), []*column.Vector{v})
		if got := strings.TrimSpace(record.Column(0).String()); got != c.want {
			t.Errorf("%v: got %s, want %s", c.typ, got, c.want)
		}
	}
}
