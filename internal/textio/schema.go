package textio

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// maxMembers bounds the different names in the objects of one column. Past it they are data, not names, and the column is JSON as text.
const maxMembers = 10_000

// shape is the kind of JSON value that a column holds. A CSV cell is a scalar.
type shape uint8

const (
	unseen shape = iota
	scalar
	object
	list
	mixed
)

// node is a column, or an object or a list of columns. The root is the object of a row.
type node struct {
	name, path           string
	shape                shape
	members              []*node
	byName, byFoldedName map[string]*node
	elem                 *node
	evidence
	// form is set once the schema is resolved.
	form     int
	declared bool

	decoding
}

// evidence is what the values of a column say about its type.
type evidence struct {
	// fits holds the forms that parse every value.
	fits formSet
	// example is the first value, and witness the first that left no form but text.
	example, witness sighting
	hasNumber        bool
	// In a file with semicolons, doubtful is the first number such as 1.234, and hasMark says that another shows what the mark means.
	doubtful sighting
	hasMark  bool
}

// sighting is a value and where it stands. The zero sighting is none.
type sighting struct {
	file, value string
	line        int64
}

func (s sighting) String() string {
	return fmt.Sprintf("%s line %d has %.40q", s.file, s.line, s.value)
}

func (s *sighting) keepFirst(later sighting) {
	if s.line == 0 {
		*s = later
	}
}

func (e *evidence) merge(later *evidence) {
	if e.fits != 0 && e.fits&later.fits == 0 {
		if later.fits == 0 && later.witness.line != 0 {
			e.witness = later.witness
		} else if e.example.line != 0 {
			e.witness = later.example
		}
	}
	e.fits &= later.fits
	e.example.keepFirst(later.example)
	e.doubtful.keepFirst(later.doubtful)
	e.hasNumber = e.hasNumber || later.hasNumber
	e.hasMark = e.hasMark || later.hasMark
}

func newNode(name, path string) *node {
	return &node{name: name, path: path, evidence: evidence{fits: inferredSet}}
}

func newRoot() *node {
	root := newNode("", "")
	root.become(object)
	return root
}

// become notes that the column has a value of that shape.
func (n *node) become(s shape) {
	switch {
	case s == unseen || n.shape == s:
	case n.shape != unseen || s == mixed:
		n.shape = mixed
	case s == object:
		n.shape = object
		n.byName, n.byFoldedName, n.byLabel = map[string]*node{}, map[string]*node{}, map[string]*node{}
	case s == list:
		n.shape = list
		n.elem = newNode(n.name, n.path)
		n.elem.wanted = n.wanted
	default:
		n.shape = s
	}
}

func (n *node) add(name string) *node {
	path := name
	if n.path != "" {
		path = n.path + "." + name
	}
	member := newNode(name, path)
	n.members = append(n.members, member)
	n.byName[name] = member
	if folded := strings.ToLower(name); n.byFoldedName[folded] == nil {
		n.byFoldedName[folded] = member
	}
	return member
}

// match returns the member for each name, and adds those that are new. Letter case counts only where the names have both spellings.
func (n *node) match(names []string) []*node {
	members := make([]*node, len(names))
	for i, name := range names {
		members[i] = n.byName[name]
		if members[i] != nil {
			continue
		}
		members[i] = n.byFoldedName[strings.ToLower(name)]
		if members[i] == nil || slices.Contains(names, members[i].name) || slices.Contains(members[:i], members[i]) {
			members[i] = n.add(name)
		}
	}
	return members
}

func (n *node) merge(later *node) {
	n.become(later.shape)
	n.evidence.merge(&later.evidence)
	switch {
	case later.shape == unseen:
	case n.shape == list:
		n.elem.merge(later.elem)
	case n.shape == object:
		names := make([]string, len(later.members))
		for i, member := range later.members {
			names[i] = member.name
		}
		for i, member := range n.match(names) {
			member.merge(later.members[i])
		}
		if len(n.members) > maxMembers && n.path != "" {
			n.become(mixed)
		}
	}
}

// Evidence is what some rows say about the columns of a log and their types.
type Evidence struct{ root *node }

// NewEvidence returns the evidence of no rows.
func NewEvidence() *Evidence { return &Evidence{newRoot()} }

// Add adds the evidence of later rows.
func (e *Evidence) Add(later *Evidence) { e.root.merge(later.root) }

// AddHeader adds the columns of a CSV file.
func (e *Evidence) AddHeader(f *File) { e.root.match(f.Header) }

// Names lists the columns that the rows have.
func (e *Evidence) Names() (names []string) {
	e.root.walk(nil, func(chain []*node) { names = append(names, chain[len(chain)-1].path) })
	return names
}

// walk calls visit with the nodes from below n down to each column.
func (n *node) walk(chain []*node, visit func(chain []*node)) {
	switch {
	case n.shape == list:
		n.elem.walk(append(chain, n.elem), visit)
	case n.shape == object && (len(n.members) > 0 || chain == nil):
		for _, member := range n.members {
			member.walk(append(chain, member), visit)
		}
	default:
		visit(chain)
	}
}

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

	// chain has the nodes from below the root down to the column.
	chain []*node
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
	e.root.walk(nil, func(chain []*node) {
		leaf := chain[len(chain)-1]
		c := Column{Field: column.Field{Name: leaf.path, Nullable: true}, chain: slices.Clone(chain)}
		c.Struct = strings.TrimSuffix(strings.TrimSuffix(leaf.path, leaf.name), ".")
		key := strings.ToLower(leaf.path)
		c.resolve(leaf, declared[key], earlier[key])
		for _, n := range chain {
			c.Type.Depth += uint8(column.Bit(n.shape == list))
		}
		s.indexes[leaf] = len(s.Columns)
		s.Columns = append(s.Columns, c)
	})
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

// observe narrows the forms that fit a column by the cells of a batch.
func (d *Decoder) observe(n *node) {
	for i, cell := range n.cells {
		if n.fits == 0 {
			return
		}
		if cell == noCell {
			continue
		}
		value := bytes.Trim(d.bytes(cell), " ")
		if d.isString(cell) {
			n.fits &= timeSet
		}
		if d.isNull(cell, value) {
			continue
		}
		for rest := n.fits; rest != 0; rest &= rest - 1 {
			if _, ok := d.parser(rest.first())(value); !ok {
				n.fits &^= 1 << rest.first()
			}
		}
		here := func() sighting { return sighting{d.name, string(value[:min(len(value), 100)]), d.lineOf(n, i)} }
		if n.fits == 0 && n.example.line == 0 {
			n.hasNumber = slices.ContainsFunc(n.cells[i+1:], d.isNumber)
		}
		n.hasNumber = n.hasNumber || n.fits&(1<<intForm|1<<floatForm|1<<commaForm) != 0
		// A column of plain words needs no explanation.
		if n.fits == 0 && (n.example.line != 0 || n.hasNumber || nearlyNumber.Match(value)) {
			n.witness = here()
		}
		if n.example.line == 0 {
			n.example = here()
		}
		if d.file.delimiter == ';' && !n.hasMark && !n.fits.has(intForm) && bytes.ContainsAny(value, ".,") {
			n.hasMark = !mayBeThousands(value)
			n.doubtful.keepFirst(here())
		}
	}
}

// nearlyNumber matches a number with a unit, separators or a sign that no form takes.
var nearlyNumber = regexp.MustCompile(`^\D{0,3}\d\PL*\pL{0,3}$`)

func (d *Decoder) isNumber(cell uint64) bool {
	if cell == noCell {
		return false
	}
	_, ok := parseFloat(d.bytes(cell), '.')
	return ok
}
