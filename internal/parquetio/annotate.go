package parquetio

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Annotate makes a column of plain bytes read as text or as UUIDs, where a table's schema knows
// what its writer left out of the file. It does nothing to a column that cannot be of that kind.
func (f *File) Annotate(field int, kind column.Kind) {
	const uuidSize = 16
	fits := kind == column.Text || kind == column.UUID && f.leaves[field].size == uuidSize
	if f.Fields[field].Type.Kind != column.Binary || !fits {
		return
	}
	// Other files may share the schema.
	f.Fields = slices.Clone(f.Fields)
	f.leaves = slices.Clone(f.leaves)
	f.Fields[field].Type.Kind = kind
	f.leaves[field].value.Kind = kind
}
