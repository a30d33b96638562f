package textio

import (
	"bytes"
	"fmt"
	"regexp"
)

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
	for _, leaf := range e.root.appendLeaves(nil) {
		names = append(names, leaf.path)
	}
	return names
}

// Examine returns the evidence of a block of the file with that name.
func Examine(f *File, name string, b *Block) (*Evidence, error) {
	d := &Decoder{root: newRoot(), learning: true, name: name}
	for field, n := range d.root.match(f.Header) {
		if n.shape == unseen { // a second column of one name cannot be used
			n.become(scalar)
			d.leaves = append(d.leaves, n)
			d.fields = append(d.fields, field)
		}
	}
	return &Evidence{d.root}, d.read(f, b)
}

// evidence is what the values of a column say about its type.
type evidence struct {
	// fits holds the forms that parse every value.
	fits formSet
	// example is the first value, and witness the first that left no form but text.
	example, witness sighting
	hasNumber        bool
	// textValues counts the values since only text was left.
	textValues int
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

// strayWordReach is how many values after a first word are searched for a number, which shows that the word is a stray one.
const strayWordReach = 2048

// nearlyNumber matches a number with a unit, separators or a sign that no form takes.
var nearlyNumber = regexp.MustCompile(`^\D{0,3}\d\PL*\pL{0,3}$`)

// observe narrows the forms that fit a column by one of its values.
func (d *Decoder) observe(e *evidence, value []byte, isString bool) {
	if e.fits == 0 {
		e.observeText(value)
		return
	}
	value = bytes.Trim(value, " ")
	if isString {
		e.fits &= timeSet
	}
	if isNull(value, isString) {
		return
	}
	for rest := e.fits; rest != 0; rest &= rest - 1 {
		if _, ok := d.parse(rest.first(), value); !ok {
			e.fits &^= 1 << rest.first()
		}
	}
	here := func() sighting { return sighting{d.name, string(value[:min(len(value), 100)]), d.line} }
	e.hasNumber = e.hasNumber || e.fits&(1<<intForm|1<<floatForm|1<<commaForm) != 0
	// A column of plain words needs no explanation.
	if e.fits == 0 && (e.example.line != 0 || nearlyNumber.Match(value)) {
		e.witness = here()
	}
	if e.example.line == 0 {
		e.example = here()
	}
	if d.file.delimiter == ';' && !e.hasMark && !e.fits.has(intForm) && bytes.ContainsAny(value, ".,") {
		e.hasMark = !mayBeThousands(value)
		e.doubtful.keepFirst(here())
	}
}

func (e *evidence) observeText(value []byte) {
	e.textValues++
	if e.hasNumber || e.textValues > strayWordReach {
		return
	}
	_, e.hasNumber = parseFloat(value, '.')
	if e.hasNumber {
		e.witness.keepFirst(e.example)
	}
}
