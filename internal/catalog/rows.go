package catalog

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// scanParquet gives use each row of a Parquet file of metadata, with those of the named columns that it has.
func scanParquet(ctx context.Context, store storage.Store, file storage.Entry, names []string, use func(row) error) error {
	table, err := parquetio.OpenTable(ctx, store, file.Object, file.Path)
	if err != nil {
		return err
	}
	var wanted []int
	for i, field := range table.Fields {
		if slices.Contains(names, field.Name) {
			wanted = append(wanted, i)
		}
	}
	columns := map[string]*column.Vector{}
	return table.Scan(ctx, wanted, func(rows int, batch []*column.Vector) error {
		for i, field := range wanted {
			columns[table.Fields[field].Name] = batch[i]
		}
		for i := range rows {
			if err := use(row{columns, i}); err != nil {
				return err
			}
		}
		return nil
	})
}

// row reads a null, a missing column or one of the wrong type as the zero value.
type row struct {
	columns map[string]*column.Vector
	index   int
}

func (r row) has(name string) bool {
	v := r.columns[name]
	return v != nil && !v.IsNull(r.index)
}

func (r row) integer(name string) int64 {
	if !r.has(name) || !r.columns[name].Type.Is(column.Int) {
		return 0
	}
	v, i := r.columns[name].At(r.index)
	return int64(v.Words[i])
}

func (r row) text(name string) string {
	if !r.has(name) {
		return ""
	}
	return textAt(r.columns[name], r.index)
}

func textAt(v *column.Vector, i int) string {
	v, i = v.At(i)
	if !v.Type.Is(column.Text, column.Binary) {
		return ""
	}
	return string(v.Bytes(i))
}

func (r row) texts(name string) (texts []string) {
	if !r.has(name) || r.columns[name].Type.Depth != 1 {
		return nil
	}
	list, i := r.columns[name].At(r.index)
	from, to := column.Bounds(list.Words[i])
	for ; from < to; from++ {
		texts = append(texts, textAt(list.Elems, from))
	}
	return texts
}

func (r row) textMap(keyColumn, valueColumn string) map[string]string {
	keys, values := r.texts(keyColumn), r.texts(valueColumn)
	pairs := make(map[string]string, len(keys))
	for i := range min(len(keys), len(values)) {
		pairs[keys[i]] = values[i]
	}
	return pairs
}
