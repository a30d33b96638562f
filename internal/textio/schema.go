package textio

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// Column is a column of a Schema.
type Column struct {
	column.Field
	// Form is what a result records, so that later rows are read alike.
	Form string
	// Problem, if not nil, says why the column must not be used. Note, if not empty, says why it is text.
	Problem error
	Note    string
	// MixesNumbers says that the column is text because it has numbers beside values that are not digits.
	MixesNumbers bool

	leaf *node
}

// Schema is the columns that all files of text in a log share.
type Schema struct {
	Columns []Column
	root    *node
	// indexes has the index in Columns of each node that is one.
	indexes map[*node]int
}

// Resolve gives each column the first form that fits its values, and ends the use of e. By column, declared has types
// from TypeNames, and earlier has the Form that earlier results gave it, which it keeps or widens if its values allow.
func (e *Evidence) Resolve(declared, earlier map[string]string) *Schema {
	s := &Schema{root: e.root, indexes: map[*node]int{}}
	declared, earlier = foldKeys(declared), foldKeys(earlier)
	e.root.flatten(declared)
	for i, leaf := range e.root.appendLeaves(nil) {
		c := Column{Field: column.Field{Name: leaf.path, Nullable: true}, leaf: leaf}
		c.Struct = strings.TrimSuffix(strings.TrimSuffix(leaf.path, leaf.name), ".")
		key := strings.ToLower(leaf.path)
		c.resolve(leaf, declared[key], earlier[key])
		for n := leaf.outer; n != nil; n = n.outer {
			c.Type = c.Type.List()
		}
		s.indexes[leaf] = i
		s.Columns = append(s.Columns, c)
	}
	return s
}

func foldKeys(m map[string]string) map[string]string {
	folded := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		folded[strings.ToLower(key)] = m[key]
	}
	return folded
}

// flatten makes text of the objects that are declared to be text.
func (n *node) flatten(declared map[string]string) {
	if n.shape == object && declared[strings.ToLower(n.path)] == "text" {
		n.become(mixed)
	}
	for _, member := range n.members {
		member.flatten(declared)
	}
	if n.elem != nil {
		n.elem.flatten(declared)
	}
}

func (c *Column) resolve(n *node, declared, earlier string) {
	allowed := inferredSet
	if declared != "" {
		allowed = declaredSet(declared)
		n.declared = true
	}
	wider := widerSet(earlier)
	if wider&allowed&n.fits != 0 || earlier == forms[textForm].name && !n.declared {
		allowed &= wider
	}
	fits := allowed & n.fits
	n.form = fits.first()
	switch {
	case n.shape == mixed:
		n.form = textForm
	case n.declared && fits == 0:
		n.form = allowed.first()
		if timeSet.has(n.form) && n.witness.line != 0 {
			c.Problem = fault.Data("%v in column %s, which is not a %s like those before it", n.witness, c.Name, declared)
		}
	case n.declared || earlier == forms[n.form].name:
	case n.example.line == 0 && !n.fits.has(nullForm): // JSON has only empty strings
		n.form = textForm
	case forms[n.form].family() == "dmy" && fits&declaredSet("mdy") != 0:
		c.Problem = fault.Data("%v in column %s, and no date there shows whether the day or the month comes first; give --type %[3]s=dmy or --type %[3]s=mdy", n.example, c.Name, shell.Quote(c.Name))
	case (n.form == floatForm || n.form == commaForm) && n.doubtful.line != 0 && !n.hasMark:
		c.Problem = fault.Data("%v in column %s, and no number there shows whether that mark sets off decimals or thousands; give --type %[3]s=float if a point comes before decimals, or --type %[3]s=decimal-comma", n.doubtful, c.Name, shell.Quote(c.Name))
	case n.form == textForm && n.witness.line != 0:
		c.Note = fmt.Sprintf("column %s is text, as %v; mend that, or give its type with --type %[1]s=TYPE", c.Name, n.witness)
		c.MixesNumbers = n.hasNumber && strings.Trim(n.witness.value, "0123456789") != ""
	}
	c.Type = forms[n.form].typ
	c.Form = forms[n.form].name
}

// ColumnsOf returns the index in Columns of each column of a file. JSON lines have them all, as any member may be missing.
// The header of a CSV file must have been added to the evidence.
func (s *Schema) ColumnsOf(f *File) ([]int, error) {
	if f.Header == nil {
		all := make([]int, len(s.Columns))
		for i := range all {
			all[i] = i
		}
		return all, nil
	}
	indexes := make([]int, len(f.Header))
	for i, n := range s.root.match(f.Header) {
		if n.shape == object || n.shape == list {
			return nil, fault.Data("its column %s holds objects or lists in the log's JSON files; read the two kinds of file apart", n.name)
		}
		indexes[i] = s.indexes[n]
	}
	return indexes, nil
}
