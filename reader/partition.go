package reader

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// FileColumn is the column that holds an object's path.
const FileColumn = "_file"

// partitions yields each key=value folder of a path. A null value is nil.
func partitions(name string) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		folders := name[:max(strings.LastIndexByte(name, '/'), 0)]
		for folder := range strings.SplitSeq(folders, "/") {
			key, escaped, ok := strings.Cut(folder, "=")
			if !ok || key == "" {
				continue
			}
			value := new(storage.Unescape(escaped))
			if *value == "__HIVE_DEFAULT_PARTITION__" {
				value = nil
			}
			if !yield(storage.Unescape(key), value) {
				return
			}
		}
	}
}

func (e Entry) partitionPath() string { return cmp.Or(e.folders, e.Name) }

// Remember adds the columns that the path of a file gives, which was read before and may no longer be listed.
func (l *Listing) Remember(name string) {
	if !slices.ContainsFunc(l.Tables, func(t Table) bool { return strings.HasPrefix(name, t.name) }) {
		l.addPathFields(name)
	}
}

// addPathFields makes a partition an integer if every value is spelled as one prints, so that 007 stays text.
func (l *Listing) addPathFields(name string) {
	if l.pathFields == nil {
		l.pathFields = []column.Field{{Name: FileColumn, Type: column.String}}
	}
	for key, value := range partitions(name) {
		i := slices.IndexFunc(l.pathFields, func(f column.Field) bool { return f.Name == key })
		if i < 0 {
			i = len(l.pathFields)
			l.pathFields = append(l.pathFields, column.Field{Name: key, Type: column.Int64})
		}
		if value != nil && !isPlainInteger(*value) {
			l.pathFields[i].Type = column.String
		}
	}
}

func isPlainInteger(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == text
}

// pathValue returns a dictionary of the one value that the entry's path gives a field, and whether it gives one.
// The dictionary is nil if the field's type, which files have given it, cannot hold that.
func (e Entry) pathValue(field column.Field) (dict *column.Vector, found bool) {
	var spelled *string
	if field.Name == FileColumn {
		spelled = &e.Name
		found = true
	}
	for key, text := range partitions(e.partitionPath()) {
		if key == field.Name {
			spelled = text
			found = true
		}
	}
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
