// Package logtest writes Parquet logs for tests from small text tables.
package logtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

var types = map[string]column.Type{
	"int": column.Int64, "int32": column.Int32, "uint64": column.Uint64, "float": column.Float64, "float32": column.Float32,
	"text": column.String, "bool": column.Boolean, "time": column.Instant(time.Microsecond, true), "millis": column.Instant(time.Millisecond, true),
}

// Parquet converts a table whose cells are set apart by spaces.
//
// The first line has name:type for each column, where the type defaults to int
// and [type] is a list, and a/b is a field of a struct. A line of three dashes starts a row group. A cell is
// null, or JSON, or bare text; a time is 15:04, on 1 January 2026, or 02T15:04.
func Parquet(table string) ([]byte, error) {
	lines := strings.Split(strings.TrimSpace(table), "\n")
	var fields []column.Field
	for _, heading := range strings.Fields(lines[0]) {
		name, spelled, _ := strings.Cut(heading, ":")
		typ, ok := types[cmp.Or(strings.Trim(spelled, "[]"), "int")]
		if !ok {
			return nil, fmt.Errorf("unknown type in %s", heading)
		}
		typ.Depth = uint8(strings.Count(spelled, "["))
		parent, _, _ := strings.Cut(name, "/")
		fields = append(fields, column.Field{Name: strings.Replace(name, "/", ".", 1), Struct: strings.TrimSuffix(parent, name), Type: typ, Nullable: true})
	}
	var out bytes.Buffer
	w, columns := parquetio.NewWriter(&out, fields), column.New(column.Types(fields)...)
	for _, line := range append(lines[1:], "---") {
		cells := strings.Fields(line)
		if line == "---" {
			if err := cmp.Or(w.Write(columns), w.EndGroup()); err != nil {
				return nil, err
			}
			column.Clear(columns)
			continue
		}
		if len(cells) != len(columns) {
			return nil, fmt.Errorf("%q does not have %d cells", line, len(columns))
		}
		for i, cell := range cells {
			if err := appendCell(columns[i], cell); err != nil {
				return nil, fmt.Errorf("%q: %w", line, err)
			}
		}
	}
	err := w.Close(nil, nil)
	return out.Bytes(), err
}

func appendCell(v *column.Vector, cell string) error {
	value := reflect.New(goType(v.Type))
	switch {
	case cell == "null":
		return v.AppendGo(nil)
	case v.Type.Is(column.Text) && !strings.HasPrefix(cell, `"`):
		return v.AppendGo(cell)
	case v.Type.Is(column.Float):
		f, err := strconv.ParseFloat(cell, int(v.Type.Bits))
		return cmp.Or(err, v.AppendGo(f))
	case v.Type.Is(column.Timestamp):
		if !strings.Contains(cell, "T") {
			cell = "01T" + cell
		}
		instant, err := time.Parse("2006-01-02T15:04", "2026-01-"+cell)
		v.AppendWord(uint64(instant.UnixNano() / int64(v.Type.Unit)))
		return err
	}
	if err := json.Unmarshal([]byte(cell), value.Interface()); err != nil {
		return err
	}
	return v.AppendGo(value.Elem().Interface())
}

// goType is what a cell of JSON is decoded to.
func goType(t column.Type) reflect.Type {
	if t.Depth > 0 {
		return reflect.SliceOf(goType(t.Elem()))
	}
	if t.Is(column.Null) {
		return reflect.TypeFor[any]()
	}
	zeros := map[column.Kind]any{column.Bool: false, column.Int: 0, column.Uint: uint64(0), column.Float: 0.0, column.Timestamp: time.Time{}, column.Text: ""}
	return reflect.TypeOf(zeros[t.ValueType().Kind])
}
