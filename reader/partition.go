package reader

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// FileColumn is the column that holds an object's path.
const FileColumn = "_file"

// partitions calls yield for each key=value folder of a path. A null value is nil.
func partitions(name string, yield func(key string, value *string)) {
	folders := name[:max(strings.LastIndexByte(name, '/'), 0)]
	for folder := range strings.SplitSeq(folders, "/") {
		key, value, ok := strings.Cut(folder, "=")
		if !ok || key == "" {
			continue
		}
		if value = unescape(value); value == "__HIVE_DEFAULT_PARTITION__" {
			yield(unescape(key), nil)
		} else {
			yield(unescape(key), &value)
		}
	}
}

// unescape leaves a stray % as it is, as Hive does.
func unescape(s string) string {
	if unescaped, err := url.PathUnescape(s); err == nil {
		return unescaped
	}
	return s
}

// Remember adds the columns that a path gives. List does so for each entry. A partition
// is an integer if every value is spelled as one prints, so that 007 stays text.
func (l *Listing) Remember(name string) {
	fields := l.pathFields
	if fields == nil {
		fields = []column.Field{{Name: FileColumn, Type: column.String}}
	}
	partitions(name, func(key string, value *string) {
		i := slices.IndexFunc(fields, func(f column.Field) bool { return f.Name == key })
		if i < 0 {
			i, fields = len(fields), append(fields, column.Field{Name: key, Type: column.Int64})
		}
		if value != nil {
			if n, err := strconv.ParseInt(*value, 10, 64); err != nil || strconv.FormatInt(n, 10) != *value {
				fields[i].Type = column.String
			}
		}
	})
	l.pathFields = fields
}

// pathValue returns a dictionary of the one value that a path gives a field, and whether it gives one.
func pathValue(name string, field column.Field) (dict *column.Vector, found bool) {
	var value any
	if field.Name == FileColumn {
		value, found = name, true
	}
	partitions(name, func(key string, text *string) {
		if key != field.Name {
			return
		}
		if value, found = nil, true; text != nil && field.Type == column.String {
			value = *text
		} else if text != nil {
			value, _ = strconv.ParseInt(*text, 10, 64) // Remember has seen that it is one
		}
	})
	dict, _ = column.Constant(field.Type, value) // the value has the field's type
	return dict, found
}

// Select keeps the entries that the conditions on paths alone, among the conjuncts of where, allow.
func (l *Listing) Select(where string) {
	fields := l.pathFields
	row := make([]*column.Vector, len(fields))
	for _, conjunct := range formula.Conjuncts(where) {
		// One that does not compile here needs the rows, and is checked with them.
		condition, err := formula.Compile(conjunct, fields)
		if err != nil || len(condition.Inputs) == 0 || !condition.Truth() {
			continue
		}
		listed := len(l.Entries)
		l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool {
			for _, i := range condition.Inputs {
				dict, found := pathValue(e.Name, fields[i])
				if !found {
					return false
				}
				row[i] = &column.Vector{Type: dict.Type, Words: dict.Words[:1], Data: dict.Data}
				if dict.IsNull(0) {
					row[i].SetNull(0)
				}
			}
			return condition.Eval(1, row).Value(0) != true
		})
		l.Excluded += listed - len(l.Entries)
		for _, i := range condition.Inputs {
			if len(l.Entries) < listed {
				l.selectedBy = append(l.selectedBy, fields[i].Name)
			}
		}
	}
}

// checkPartition makes sure that a file's own column says what its folder does. If not, the files that were left out may hold rows that --where wants.
func checkPartition(o *Object, name string, own *column.Vector) error {
	folder, found := pathValue(o.Name, column.Field{Name: name, Type: column.String})
	if !found {
		return nil
	}
	changed := make([]uint64, own.Len())
	markChanges(changed, own)
	for i := range changed {
		if i > 0 && changed[i] == 0 {
			continue
		}
		// Writers spell other types in a folder's name as they please.
		if same := own.Text(i) == folder.Text(0) || !own.Type.Is(column.Int, column.Text, column.Date) && own.Text(i) == own.Text(0); !same {
			return fault.Data("--where has chosen files by the folder %s=%s, but the file's own column %[1]s holds %[3]s; rename the folders, or name the ones to read as inputs",
				name, folder.Text(0), own.Text(i))
		}
	}
	return nil
}
