package reader

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Absence counts the files that lack a column left of ??, which is null in all their rows.
type Absence struct {
	Column string `json:"column"`
	Files  int    `json:"files"`
}

// Resolve is Bind for a job: it gives a column the letter case in which a role names it, and checks the log for renamed columns.
func (l *Log) Resolve(ctx context.Context, roles Roles, needs Needs) (*Layout, error) {
	// Recalled roles take an unknown name for an absent column, and a result of format 1 does not say how it spelled them.
	if needs.Recalled && l.opener.Earlier.Read == nil && len(l.Objects) > 0 {
		strict := needs
		strict.Recalled = false
		_, _ = l.bindInAnyCase(ctx, roles, strict) // only for the spellings
		l.reconcile()
	}
	y, err := l.bindInAnyCase(ctx, roles, needs)
	if err == nil {
		err = y.checkRenamed()
	}
	if err == nil {
		err = y.checkOrderIsNoNumber()
	}
	if err == nil {
		err = y.checkInputOrder(ctx)
	}
	if typeErr := l.checkTypes(); typeErr != nil {
		err = typeErr
	}
	return y, l.explainTypes(err)
}

// bindInAnyCase binds again for as long as a role names a column that the log may have in another letter case.
func (l *Log) bindInAnyCase(ctx context.Context, roles Roles, needs Needs) (*Layout, error) {
	for {
		y, err := l.Bind(ctx, roles, needs)
		unknown, ok := errors.AsType[*formula.UnknownColumnError](err)
		if !ok || len(l.Objects) == 0 || containsFold(l.respelled, unknown.Name) {
			return y, err
		}
		l.respelled = append(l.respelled, unknown.Name)
		l.reconcile()
	}
}

// unifyCase spells each column alike in all objects, unless one of them has it in two spellings.
func (l *Log) unifyCase() {
	s := spellings{preferred: map[string]string{}, distinct: map[string]bool{}}
	for _, name := range l.respelled {
		s.add([]string{name})
	}
	s.add(l.opener.Earlier.Names())
	var original, renamed []column.Field
	for _, o := range l.Objects {
		if fields := o.source.Fields(); !slices.Equal(fields, original) {
			original = fields
			s.add(column.Names(fields))
		}
	}
	original = nil
	for _, o := range l.Objects {
		if fields := o.source.Fields(); !slices.Equal(fields, original) {
			original = fields
			renamed = slices.Clone(fields)
			for i, f := range fields {
				renamed[i].Name = s.unify(f.Name)
				renamed[i].Struct = s.unify(f.Struct)
			}
		}
		o.fields = renamed
	}
}

// spellings is keyed by the prefixes of dotted names, in lower case.
type spellings struct {
	// preferred has the first spelling of a prefix's last part, and distinct the prefixes that one file spells in two ways.
	preferred map[string]string
	distinct  map[string]bool
}

// add takes the names of one file.
func (s spellings) add(names []string) {
	own := map[string]string{}
	for _, name := range names {
		for prefix := range prefixes(name) {
			key := strings.ToLower(prefix)
			if other, seen := own[key]; seen && other != prefix {
				s.distinct[key] = true
			}
			own[key] = prefix
			if s.preferred[key] == "" {
				s.preferred[key] = prefix[strings.LastIndexByte(prefix, '.')+1:]
			}
		}
	}
}

func (s spellings) unify(name string) string {
	parts := strings.Split(name, ".")
	for i, prefix := range slices.Collect(prefixes(name)) {
		if key := strings.ToLower(prefix); !s.distinct[key] {
			parts[i] = s.preferred[key]
		}
	}
	return strings.Join(parts, ".")
}

// prefixes yields a, a.b and a.b.c for a.b.c.
func prefixes(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '.' && !yield(name[:i]) {
				return
			}
		}
		yield(name)
	}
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
			if !areSimilar(name, f.Name) || slices.Contains(known, f.Name) || isNullParent(f, name) || l.hasTogether(name, f.Name) {
				continue
			}
			for _, o := range l.Objects {
				_, inPath := o.pathValue(column.Field{Name: name, Type: column.String})
				// Lines of JSON that were not sampled may have either name.
				if !inPath && !o.shows(name) && (o.shows(f.Name) || o.field(f.Name) >= 0 && l.text != nil && l.text.sampled) {
					return fault.Data("%s has no column %s, but has the new column %s; if that is its new name, read both, as in (%s ?? %s), and if not, give the file a column %[2]s of nulls",
						o.Path, name, f.Name, quoteColumn(name), quoteColumn(f.Name))
				}
			}
		}
	}
	return nil
}

// hasTogether reports whether some file has both columns. A file of text that was only sampled for its types counts too.
func (l *Log) hasTogether(a, b string) bool {
	return slices.ContainsFunc(l.Objects, func(o *Object) bool { return o.shows(a) && o.shows(b) }) ||
		l.text != nil && slices.ContainsFunc(l.text.seen, func(names []string) bool { return containsFold(names, a) && containsFold(names, b) })
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// lacks reports whether an object has a column neither in its rows nor in its path.
func (o *Object) lacks(name string) bool {
	if o.field(name) >= 0 || slices.ContainsFunc(o.fields, func(f column.Field) bool { return isNullParent(f, name) }) {
		return false
	}
	_, inPath := o.pathValue(column.Field{Name: name, Type: column.String})
	return !inPath
}

// shows reports whether an object is known to have a column. The fields of JSON are those of the whole log, so there a line must have had it.
func (o *Object) shows(name string) bool {
	if text, ok := o.source.(*textSource); ok && text.file.Header == nil {
		return containsFold(text.seen, name)
	}
	return o.field(name) >= 0
}

var wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\pN+|\pL+`)

// wordsOf splits a name at punctuation and at capitals, into lower case.
func wordsOf(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")))
}

func containsWords(whole, part []string) bool {
	return len(part) > 0 && !slices.ContainsFunc(part, func(word string) bool { return !slices.Contains(whole, word) })
}

// areSimilar reports whether one name has all the words of the other, or differs from it by punctuation and one slip of the keys.
func areSimilar(a, b string) bool {
	x, y := wordsOf(a), wordsOf(b)
	if containsWords(x, y) || containsWords(y, x) {
		return true
	}
	a, b = strings.Join(x, ""), strings.Join(y, "")
	if len(a) > len(b) {
		a, b = b, a
	}
	// Short names and numbered ones differ by one character on purpose.
	if len(a) < 5 || strings.ContainsAny(a+b, "0123456789") {
		return a == b && a != ""
	}
	for a != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(b) <= 1 || len(b) == 2 && a == string([]byte{b[1], b[0]})
}
