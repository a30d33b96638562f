package reader

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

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
// The dictionary is nil if the field's type, which files have given it, cannot hold that.
func pathValue(name string, field column.Field) (dict *column.Vector, found bool) {
	var spelled *string
	if field.Name == FileColumn {
		spelled, found = &name, true
	}
	partitions(name, func(key string, text *string) {
		if key == field.Name {
			spelled, found = text, true
		}
	})
	dict = column.New(field.Type)[0]
	if spelled == nil {
		dict.AppendNull()
	} else if !appendSpelled(dict, *spelled) {
		return nil, true
	}
	dict.AppendNull()
	return dict, found
}

func appendSpelled(v *column.Vector, text string) bool {
	switch {
	case v.Type.Is(column.Date):
		day, err := time.Parse(time.DateOnly, text)
		v.AppendWord(uint64(day.Unix() / (24 * 60 * 60)))
		return err == nil
	case v.Type.Is(column.Int):
		n, err := strconv.ParseInt(text, 10, int(v.Type.Bits))
		v.AppendWord(uint64(n))
		return err == nil
	}
	v.AppendBytes([]byte(text))
	return v.Type.Is(column.Text, column.Binary)
}
