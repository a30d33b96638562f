package reader

import (
	"fmt"
	"slices"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/naming"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// reconcile sets Fields from those of the objects and their paths.
func (l *Log) reconcile() {
	l.unifyCase()
	l.Fields = nil
	l.first = map[string]*Object{}
	l.widest = map[string]*Object{}
	l.clashes = map[string]error{}
	for _, name := range l.zonelessPartitions() {
		if l.opener.Types[name] != "timestamp" {
			l.clashes[name] = fault.Data("the partition column %s has times in the zone of the table's writer, which Delta does not record; "+
				"give --type %s to read them as UTC, or use a column of the files", name, shell.Quote(name+"=timestamp"))
		}
	}
	indexes := map[string]int{}
	var previous []column.Field
	for _, o := range l.Objects {
		if slices.Equal(o.fields, previous) {
			continue
		}
		previous = o.fields
		l.findUnusable(o)
		for _, f := range o.fields {
			if i, known := indexes[f.Name]; known {
				l.widen(&l.Fields[i], f, o)
				continue
			}
			indexes[f.Name] = len(l.Fields)
			l.Fields = append(l.Fields, f)
			l.first[f.Name] = o
			l.widest[f.Name] = o
		}
	}
	// A struct that is all null in one file is a plain column there.
	names := column.Names(l.Fields)
	l.Fields = slices.DeleteFunc(l.Fields, func(f column.Field) bool {
		return f.Type == column.Nothing && slices.ContainsFunc(names, func(member string) bool { return isNullParent(f, member) })
	})
	l.fromPaths = len(l.Fields)
	for _, f := range l.pathFields {
		if _, inFiles := indexes[f.Name]; !inFiles {
			l.Fields = append(l.Fields, f)
		}
	}
}

// unifyCase spells each column alike in all objects, unless one of them has it in two spellings.
func (l *Log) unifyCase() {
	s := naming.NewSpellings()
	for _, name := range l.respelled {
		s.Add([]string{name})
	}
	s.Add(l.opener.Earlier.Names())
	var original, renamed []column.Field
	for _, o := range l.Objects {
		fields := o.source.Fields()
		if !slices.Equal(fields, original) {
			original = fields
			s.Add(column.Names(fields))
		}
	}
	original = nil
	for _, o := range l.Objects {
		fields := o.source.Fields()
		if !slices.Equal(fields, original) {
			original = fields
			renamed = slices.Clone(fields)
			for i, f := range fields {
				renamed[i].Name = s.Unify(f.Name)
				renamed[i].Struct = s.Unify(f.Struct)
			}
		}
		o.fields = renamed
	}
}

// widen makes a field of the log hold the values of an object's field too.
func (l *Log) widen(known *column.Field, f column.Field, o *Object) {
	switch {
	case f.Tick == 0 || f.Tick == known.Tick:
	case known.Tick == 0:
		known.Tick = f.Tick
		l.widest[f.Name] = o
	default:
		l.clashes[f.Name] = spec.TickClash(f.Name, known.Tick, l.widest[f.Name].Path, f.Tick, o.Path)
	}
	wide, ok := column.Widen(known.Type, f.Type)
	switch {
	case ok && wide != known.Type:
		known.Type = wide
		l.widest[f.Name] = o
	case !ok && l.clashes[f.Name] == nil:
		l.clashes[f.Name] = fault.Data("column %s is %v in %s and %v in %s, and no type holds both; rewrite one of them",
			f.Name, known.Type, l.widest[f.Name].Path, f.Type, o.Path)
	}
}

// findUnusable notes the columns of an object that no role may read.
func (l *Log) findUnusable(o *Object) {
	seen := map[string]bool{}
	for _, f := range o.fields {
		if seen[f.Name] {
			l.clashes[f.Name] = fault.Data("%s has two columns named %s; rename one", o.Path, f.Name)
		}
		seen[f.Name] = true
		if f.OwnName() != "metadata" || f.Type.Kind != column.Binary {
			continue
		}
		for _, part := range variantParts(o.fields, f.Struct) {
			l.clashes[part] = fault.Data("column %s of %s is a Variant, whose bytes can differ for equal values; write what you need of it as plain columns, or cast it to JSON text for fromJSON()", f.Struct, o.Path)
		}
	}
}

// variantParts returns the columns of a struct that has binary metadata, if it is a Variant. Spark 4.0 marks one by its members alone.
func variantParts(fields []column.Field, parent string) (parts []string) {
	for _, f := range fields {
		below, inside := strings.CutPrefix(f.Name, parent+".")
		member, _, _ := strings.Cut(below, ".")
		switch {
		case !inside:
		case member == "typed_value" || below == "metadata" || below == "value" && (f.Type.Kind == column.Binary || f.Type.Kind == column.Null):
			parts = append(parts, f.Name)
		default:
			return nil
		}
	}
	if len(parts) < 2 {
		return nil
	}
	return parts
}

// check makes sure that every object can give a column.
func (l *Log) check(field int, optional bool) error {
	name := l.Fields[field].Name
	if l.clashes[name] != nil || field >= l.fromPaths {
		return l.clashes[name]
	}
	if err := l.textColumn(name).Problem; err != nil {
		return err
	}
	for _, o := range l.Objects {
		if o.field(name) >= 0 {
			continue
		}
		value, _ := o.pathValue(l.Fields[field])
		if value == nil {
			return fault.Data("%s has %s only in its folder's name, which cannot be read as the %v that it is in %s; rewrite one of them", o.Path, name, l.Fields[field].Type, l.widest[name].Path)
		}
		if !optional && o.lacks(name) {
			return fault.Data("%s has no column %s, which %s has; leave the file out, or give the column a default with ??", o.Path, name, l.first[name].Path)
		}
	}
	return nil
}

func isNullParent(f column.Field, member string) bool {
	return f.Type == column.Nothing && strings.HasPrefix(member, f.Name+".")
}

func (o *Object) field(name string) int {
	return slices.IndexFunc(o.fields, func(f column.Field) bool { return f.Name == name })
}

// lacks reports whether an object has a column neither in its rows nor in its path.
func (o *Object) lacks(name string) bool {
	if o.field(name) >= 0 || slices.ContainsFunc(o.fields, func(f column.Field) bool { return isNullParent(f, name) }) {
		return false
	}
	_, inPath := o.pathValue(column.Field{Name: name, Type: column.String})
	return !inPath
}

// fieldNamed returns the column of that name, or one of type Nothing if there is none.
func (l *Log) fieldNamed(name string) column.Field {
	for _, f := range l.Fields {
		if f.Name == name {
			return f
		}
	}
	return column.Field{Type: column.Nothing}
}

func (l *Log) hasColumn(name string) bool { return name != "" && l.fieldNamed(name).Name == name }

func (l *Log) describeColumns() string {
	const most = 60
	names := slices.DeleteFunc(column.Names(l.Fields), func(name string) bool { return name == FileColumn })
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return "The columns are: " + strings.Join(names, ", ")
}

// include widens the log's columns to hold those of earlier results, and adds those that may be absent.
// Where that cannot be done, the union of the schemas gives the reason.
func (l *Log) include(inputs []spec.Input) {
	for _, input := range inputs {
		i := slices.IndexFunc(l.Fields, func(f column.Field) bool { return f.Name == input.Name })
		if i < 0 {
			if input.Optional || len(l.Objects) == 0 {
				l.Fields = append(l.Fields, column.Field{Name: input.Name, Type: input.Type, Struct: input.Struct, Tick: input.Tick})
			}
		} else if wide, ok := column.Widen(l.Fields[i].Type, input.Type); ok {
			l.Fields[i].Type = wide
		}
	}
}
