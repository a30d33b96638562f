package textio

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/mcbatch/mcbatch/internal/column"
)

// batchRows keeps a batch in the processor's cache.
const batchRows = 2048

// ErrMisfit says that a row does not fit a schema that was inferred without it.
var ErrMisfit = errors.New("a row does not fit the schema")

// Misfit marks an error as an ErrMisfit, and leaves its message as it is.
func Misfit(err error) error { return misfitError{err} }

type misfitError struct{ error }

func (m misfitError) Unwrap() []error { return []error{m.error, ErrMisfit} }

// decoding is the part of a node that belongs to one Decoder.
type decoding struct {
	wanted bool
	// values is the node's part of the batch, which lacks the nulls at its end. A list has the spans of its elements, and counts them in elems.
	values column.Vector
	elems  int

	// lastName is a JSON member's name as last spelled, in quotes, and lastObject the serial number of the last object that had it.
	lastName   string
	lastObject int
	// lastMembers has the members of the last object, in its order.
	lastMembers []*node
}

// padTo adds nulls up to that index.
func (n *node) padTo(index int) {
	for len(n.values.Words) < index {
		n.values.AppendNull()
	}
}

// Decoder turns blocks into batches of vectors, and keeps its buffers from one to the next.
type Decoder struct {
	// Matters reports whether a JSON member that the schema lacks is an ErrMisfit. It gets the path of the object, and the name.
	Matters func(object, name string) bool

	// root is a copy of the schema's nodes. The selected columns have their index in the
	// schema in columns, their index in the file in fields, and their nodes in leaves.
	schema          *Schema
	root            *node
	columns, fields []int
	leaves          []*node
	// learning says that values are not kept. Nodes are added and changed to fit them, as evidence of the file with that name.
	learning bool
	name     string

	file *File
	// line is where the current record starts, and objects counts those of JSON.
	line    int64
	objects int
	scratch []byte
	// The batch has that many rows from firstRow on, and goes to use.
	firstRow int64
	rows     int
	use      func(firstRow int64, rows int, columns []*column.Vector) error
}

// Select prepares to decode some columns of a file. Each is an index in all, which is what ColumnsOf gave for it.
func (d *Decoder) Select(s *Schema, all, fields []int) {
	d.fields = fields
	columns := make([]int, len(fields))
	for i, field := range fields {
		columns[i] = all[field]
	}
	if d.schema == s && slices.Equal(d.columns, columns) {
		return
	}
	d.schema = s
	d.columns = columns
	d.root = newRoot()
	d.root.merge(s.root)
	d.leaves = nil
	copies := d.root.appendLeaves(nil)
	for _, c := range columns {
		leaf := copies[c]
		leaf.form = s.Columns[c].leaf.form
		leaf.declared = s.Columns[c].leaf.declared
		if leaf.declared {
			leaf.become(scalar)
		}
		for n := leaf; n != nil; n = n.parent {
			n.wanted = true
		}
		d.leaves = append(d.leaves, leaf)
	}
}

// Decode gives use the selected columns of a block, in batches of consecutive rows that are valid only during the call.
func (d *Decoder) Decode(f *File, b *Block, use func(firstRow int64, rows int, columns []*column.Vector) error) error {
	d.use = use
	d.clear()
	if err := d.read(f, b); err != nil {
		return err
	}
	return d.flush()
}

func (d *Decoder) read(f *File, b *Block) error {
	d.file = f
	if f.Header == nil {
		return d.readJSON(b)
	}
	return d.readCSV(b)
}

// startRow adds the row with that number to the batch, or to a new one, and returns its index there.
func (d *Decoder) startRow(row int64) (int, error) {
	if d.learning {
		return 0, nil
	}
	if d.rows == batchRows || row != d.firstRow+int64(d.rows) {
		if err := d.flush(); err != nil {
			return 0, err
		}
	}
	if d.rows == 0 {
		d.firstRow = row
	}
	d.rows++
	return d.rows - 1, nil
}

func (d *Decoder) flush() error {
	if d.rows == 0 {
		return nil
	}
	defer d.clear()
	batch := make([]*column.Vector, len(d.leaves))
	for i, leaf := range d.leaves {
		batch[i] = d.complete(leaf)
		for n := leaf.outer; n != nil; n = n.outer {
			lists := *d.complete(n) // a copy, as the members of a list of objects share the node
			lists.Type = batch[i].Type.List()
			lists.Elems = batch[i]
			batch[i] = &lists
		}
	}
	return d.use(d.firstRow, d.rows, batch)
}

// complete returns a node's values, with the nulls at their end.
func (d *Decoder) complete(n *node) *column.Vector {
	if n.outer == nil {
		n.padTo(d.rows)
	} else {
		n.padTo(n.outer.elems)
	}
	return &n.values
}

func (d *Decoder) clear() {
	d.rows = 0
	for _, leaf := range d.leaves {
		for n := leaf; n != nil; n = n.outer {
			n.values.Reset(forms[n.form].typ)
			n.elems = 0
		}
	}
}

// addValue parses the value at that index of a column. isString says that it is a JSON string.
func (d *Decoder) addValue(n *node, index int, value []byte, isString bool) error {
	if d.learning {
		d.observe(&n.evidence, value, isString)
		return nil
	}
	n.padTo(index)
	if n.form == textForm {
		if !utf8.Valid(value) {
			return lineError(d.line, "column %s has %.40q, which is not UTF-8; save the file as UTF-8", n.path, value)
		}
		n.values.AppendBytes(value)
		return nil
	}
	// A JSON string is no number, whatever it spells.
	if isString && !n.declared && !timeSet.has(n.form) {
		return d.misfit(n, value)
	}
	word, ok := d.parse(n.form, value)
	if !ok {
		value = bytes.Trim(value, " ")
		word, ok = d.parse(n.form, value)
	}
	if ok {
		n.values.AppendWord(word)
	} else if !isNull(value, isString) {
		return d.misfit(n, value)
	}
	return nil
}

// parse reads a form as the current file spells it. Only where semicolons set cells apart is 1,5 taken for a number unasked.
func (d *Decoder) parse(form int, value []byte) (uint64, bool) {
	if form == commaForm && d.file.delimiter != ';' {
		form = floatForm
	}
	return forms[form].parse(value)
}

func (d *Decoder) misfit(n *node, value []byte) error {
	err := lineError(d.line, "column %s has %.40q, which is not of its type, %s", n.path, value, forms[n.form].family())
	if n.declared && !timeSet.has(n.form) { // more rows would not change the form
		return err
	}
	return Misfit(err)
}
