package reader

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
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
