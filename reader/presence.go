package reader

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Absence counts the files that lack a column left of ??, which is null in all their rows.
type Absence struct {
	Column string `json:"column"`
	Files  int    `json:"files"`
}

// Columns returns what a result records of the log's columns.
func (y *Layout) Columns() spec.Columns {
	columns := spec.Columns{Read: map[string]string{}}
	for i, f := range y.log.Fields[:y.log.fromPaths] {
		if slices.Contains(y.columns, i) {
			columns.Read[f.Name] = y.log.textColumn(f.Name).Form
		} else {
			columns.Unread = append(columns.Unread, f.Name)
		}
	}
	slices.Sort(columns.Unread)
	return columns
}

// Inputs describes the columns that are read. A result keeps them if its open rows hold row parts,
// whose types follow from these, so that the same formulas can be compiled again without the log.
func (y *Layout) Inputs() (inputs []spec.Input) {
	for _, c := range y.columns {
		f := y.log.Fields[c]
		if f.Name != y.computedSteps.Name {
			inputs = append(inputs, spec.Input{Name: f.Name, Type: f.Type, Struct: f.Struct, Tick: f.Tick, Optional: !slices.Contains(y.requiredColumns, c)})
		}
	}
	return inputs
}

// Absences lists the columns that are read and that some of the files to be read lack.
func (y *Layout) Absences() (absences []Absence) {
	for _, name := range y.readNames() {
		files := 0
		for _, o := range y.log.Objects {
			files += int(column.Bit(o.From < o.To && o.lacks(name)))
		}
		if files > 0 {
			absences = append(absences, Absence{name, files})
		}
	}
	return absences
}

// readNames lists the columns of files that are read, and those that earlier results read and no file has now.
func (y *Layout) readNames() (names []string) {
	for _, c := range y.columns {
		if c < y.log.fromPaths {
			names = append(names, y.log.Fields[c].Name)
		}
	}
	earlier := y.log.opener.Earlier
	for _, name := range earlier.Names()[:len(earlier.Read)] {
		if !slices.Contains(column.Names(y.log.Fields[:y.log.fromPaths]), name) {
			names = append(names, name)
		}
	}
	return names
}

// checkRenamed stops where a column that has a default seems to go by another name in some files, whose values would all be lost.
func (y *Layout) checkRenamed() error {
	l := y.log
	read := y.readNames()
	known := slices.Concat(read, l.opener.Earlier.Names())
	for _, name := range read {
		if !slices.ContainsFunc(l.Objects, func(o *Object) bool { return !o.shows(name) }) {
			continue
		}
		for _, f := range l.Fields[:l.fromPaths] {
			if !naming.AreSimilar(name, f.Name) || slices.Contains(known, f.Name) || isNullParent(f, name) || l.hasTogether(name, f.Name) {
				continue
			}
			for _, o := range l.Objects {
				_, inPath := o.pathValue(column.Field{Name: name, Type: column.String})
				// Lines of JSON that were not sampled may have either name.
				if !inPath && !o.shows(name) && (o.shows(f.Name) || o.field(f.Name) >= 0 && l.text != nil && l.text.sampled) {
					return fault.Data("%s has no column %s, but has the new column %s; if that is its new name, read both, as in (%s ?? %s), and if not, give the file a column %[2]s of nulls",
						o.Path, name, f.Name, formula.QuoteColumn(name), formula.QuoteColumn(f.Name))
				}
			}
		}
	}
	return nil
}

// hasTogether reports whether some file has both columns. A file of text that was only sampled for its types counts too.
func (l *Log) hasTogether(a, b string) bool {
	return slices.ContainsFunc(l.Objects, func(o *Object) bool { return o.shows(a) && o.shows(b) }) ||
		l.text != nil && slices.ContainsFunc(l.text.seen, func(names []string) bool { return naming.ContainsFold(names, a) && naming.ContainsFold(names, b) })
}

// shows reports whether an object is known to have a column. The fields of JSON are those of the whole log, so there a line must have had it.
func (o *Object) shows(name string) bool {
	text, ok := o.source.(*textSource)
	if ok && text.file.Header == nil {
		return naming.ContainsFold(text.seen, name)
	}
	return o.field(name) >= 0
}
