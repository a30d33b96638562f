package textio

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A batch ends at batchRows, or once its text is batchBytes long, so that it stays in the processor's cache.
const (
	batchRows  = 2048
	batchBytes = 256 << 10
)

// noCell is the span of a null.
const noCell = math.MaxUint64

// ErrMisfit says that a row does not fit a schema that was inferred without it.
var ErrMisfit = errors.New("a row does not fit the schema")

// Misfit marks an error as an ErrMisfit, and leaves its message as it is.
func Misfit(err error) error { return misfitError{err} }

type misfitError struct{ error }

func (m misfitError) Unwrap() []error { return []error{m.error, ErrMisfit} }

// decoding is the part of a node that belongs to one Decoder.
type decoding struct {
	wanted bool
	// cells has a span for each value of the batch: of the block for a scalar, and of the elements for a list.
	cells []uint64
	// elems counts a list's elements in the batch.
	elems int
	// outer is the nearest list around the node.
	outer *node
	out   column.Vector
	nulls []bool

	// label is a JSON member's name and colon as last spelled, and lastObject the serial number of the last object that had it.
	label                   []byte
	lastObject              int
	byLabel                 map[string]*node
	firstMember, nextMember *node
}

// set gives a cell its span. Those before it that JSON left out are null.
func (n *node) set(cell int, span uint64) {
	n.pad(cell)
	n.cells = append(n.cells[:cell], span)
}

func (n *node) pad(cells int) {
	for len(n.cells) < cells {
		n.cells = append(n.cells, noCell)
	}
}

// Decoder turns blocks into batches of vectors, and keeps its buffers from one to the next.
type Decoder struct {
	// Matters reports whether a JSON member that the schema lacks is an ErrMisfit. It gets the path of the object, and the name.
	Matters func(object, name string) bool

	// root is a copy of the schema's nodes, with chains for the columns that are read.
	schema     *Schema
	columns    []int
	root       *node
	chains     [][]*node
	csvColumns []csvColumn
	batch      []*column.Vector
	lists      []column.Vector
	// learning says that nodes are added and changed to fit the rows, of the file with that name.
	learning bool
	name     string

	file                  *File
	data                  []byte
	hasQuotes, hasEscapes bool
	// The next record starts at that index and line. innerLines counts the line breaks in the cells of the last one.
	at         int
	line       int64
	innerLines int
	// lines has the line of each row of the batch.
	lines []int64

	objects   int
	cells     []uint64
	unescaped []byte
}

type csvColumn struct {
	position int
	node     *node
}

// Examine returns the evidence of a block of the file with that name. It changes the block.
func Examine(f *File, name string, b *Block) (*Evidence, error) {
	d := &Decoder{root: newRoot(), learning: true, name: name}
	for position, n := range d.root.match(f.Header) {
		if !n.wanted { // a second column of one name cannot be used
			n.wanted = true
			n.become(scalar)
			d.csvColumns = append(d.csvColumns, csvColumn{position, n})
		}
	}
	err := d.tokenize(f, b, func(int64, int) error {
		d.root.each(nil, func(n *node) {
			if n.shape == scalar {
				d.observe(n)
			}
		})
		d.root.each(nil, (*node).clear)
		return nil
	})
	evidence := NewEvidence()
	evidence.root.merge(d.root) // without the buffers
	return evidence, err
}

// each calls visit with n and every node below it, and tells each its outer list.
func (n *node) each(outer *node, visit func(*node)) {
	n.outer = outer
	visit(n)
	for _, member := range n.members {
		member.each(outer, visit)
	}
	if n.elem != nil {
		n.elem.each(n, visit)
	}
}

func (n *node) clear() {
	n.cells = n.cells[:0]
	n.elems = 0
}

// Select prepares to decode some columns of a file. Each is an index in all, which is what ColumnsOf gave for it.
func (d *Decoder) Select(s *Schema, f *File, all, fields []int) {
	columns := make([]int, len(fields))
	for i, field := range fields {
		columns[i] = all[field]
	}
	if d.schema != s || !slices.Equal(d.columns, columns) {
		d.copyNodes(s, columns)
	}
	d.csvColumns = d.csvColumns[:0]
	for i := 0; i < len(fields) && f.Header != nil; i++ {
		d.csvColumns = append(d.csvColumns, csvColumn{fields[i], d.chains[i][0]})
	}
}

func (d *Decoder) copyNodes(s *Schema, columns []int) {
	d.schema = s
	d.columns = columns
	d.root = newRoot()
	d.root.merge(s.root)
	d.root.each(nil, func(*node) {})
	d.chains = nil
	d.batch = make([]*column.Vector, len(columns))
	lists := 0
	for _, c := range columns {
		var chain []*node
		n := d.root
		for _, original := range s.Columns[c].chain {
			if n.shape == list {
				n = n.elem
				lists++
			} else {
				n = n.byName[original.name]
			}
			n.wanted = true
			n.form = original.form
			n.declared = original.declared
			chain = append(chain, n)
		}
		if n.declared {
			n.become(scalar)
		}
		d.chains = append(d.chains, chain)
	}
	d.lists = make([]column.Vector, lists)
}

// Decode gives use the selected columns of a block, in batches of consecutive rows that are valid only during the call. It changes the block.
func (d *Decoder) Decode(f *File, b *Block, use func(firstRow int64, rows int, columns []*column.Vector) error) error {
	d.clear()
	isUTF8 := utf8.Valid(b.data)
	return d.tokenize(f, b, func(firstRow int64, rows int) error {
		defer d.clear()
		lists := d.lists
		for i, chain := range d.chains {
			leaf := chain[len(chain)-1]
			if err := d.convert(leaf, rows, isUTF8); err != nil {
				return err
			}
			d.batch[i] = &leaf.out
			for n := leaf.outer; n != nil; n = n.outer {
				n.collect(rows, d.batch[i].Type.List())
				lists[0] = n.out
				lists[0].Elems = d.batch[i]
				d.batch[i] = &lists[0]
				lists = lists[1:]
			}
		}
		return use(firstRow, rows, d.batch)
	})
}

func (d *Decoder) clear() {
	for _, chain := range d.chains {
		for _, n := range chain {
			n.clear()
		}
	}
}

// tokenize fills the cells of the wanted nodes, and calls flush for each batch. An empty row ends one, as its rows are numbered in sequence.
func (d *Decoder) tokenize(f *File, b *Block, flush func(firstRow int64, rows int) error) (err error) {
	d.file = f
	d.data = b.data
	d.at = 0
	d.line = b.line
	d.hasQuotes = f.Header != nil && bytes.IndexByte(b.data, '"') >= 0
	d.hasEscapes = f.Header == nil && bytes.IndexByte(b.data, '\\') >= 0
	for row := b.Row; d.at < len(d.data); {
		d.lines = d.lines[:0]
		end := min(d.at+batchBytes, len(d.data))
		isRow := true
		for isRow && d.at < end && len(d.lines) < batchRows {
			d.innerLines = 0
			if f.Header != nil {
				isRow, err = d.csvRecord()
			} else {
				isRow, err = d.jsonRecord(len(d.lines))
			}
			if err != nil {
				return err
			}
			if isRow {
				d.lines = append(d.lines, d.line)
			}
			d.line += int64(1 + d.innerLines)
		}
		if len(d.lines) > 0 {
			if err := flush(row, len(d.lines)); err != nil {
				return err
			}
		}
		row += int64(len(d.lines)) + int64(column.Bit(!isRow))
	}
	return nil
}

// collect makes a vector of type t whose words are the spans of a node's cells, in a batch of that many rows.
func (n *node) collect(rows int, t column.Type) {
	if n.outer != nil {
		rows = n.outer.elems
	}
	n.pad(rows)
	n.out.Size(t, rows)
	copy(n.out.Words, n.cells)
	for i, cell := range n.cells {
		if cell == noCell {
			n.setNull(i)
		}
	}
}

func (n *node) setNull(i int) {
	if n.out.Nulls == nil {
		n.nulls = column.Fill(n.nulls, false, n.out.Len())
		n.out.Nulls = n.nulls
	}
	n.out.SetNull(i)
}

// convert parses the cells of a column into its vector.
func (d *Decoder) convert(n *node, rows int, isUTF8 bool) error {
	n.collect(rows, forms[n.form].typ)
	if n.form == textForm {
		n.out.Data = d.data
		for i := 0; !isUTF8 && i < len(n.cells); i++ {
			if value := n.out.Bytes(i); !utf8.Valid(value) {
				return lineError(d.lineOf(n, i), "column %s has %.40q, which is not UTF-8; save the file as UTF-8", n.path, value)
			}
		}
		return nil
	}
	parse := d.parser(n.form)
	// A JSON string is no number, whatever it spells.
	refusesStrings := d.file.Header == nil && !n.declared && !timeSet.has(n.form)
	for i, cell := range n.cells {
		if cell == noCell {
			continue
		}
		if refusesStrings && d.isString(cell) {
			return d.misfit(n, d.lineOf(n, i), d.bytes(cell))
		}
		word, ok := parse(d.bytes(cell))
		if !ok {
			value := bytes.Trim(d.bytes(cell), " ")
			word, ok = parse(value)
			if !ok && !d.isNull(cell, value) {
				return d.misfit(n, d.lineOf(n, i), value)
			}
		}
		n.out.Words[i] = word
		if !ok {
			n.setNull(i)
		}
	}
	return nil
}

// parser returns how the current file spells a form. Only where semicolons set cells apart is 1,5 taken for a number unasked.
func (d *Decoder) parser(form int) func([]byte) (uint64, bool) {
	if form == commaForm && d.file.delimiter != ';' {
		form = floatForm
	}
	return forms[form].parse
}

func (d *Decoder) bytes(span uint64) []byte {
	from, to := column.Bounds(span)
	return d.data[from:to]
}

// isString reports whether a cell is a JSON string.
func (d *Decoder) isString(cell uint64) bool {
	from, _ := column.Bounds(cell)
	return d.file.Header == nil && d.data[from-1] == '"'
}

// isNull reports whether a cell with that trimmed value is null in a column that is not text.
func (d *Decoder) isNull(cell uint64, value []byte) bool {
	return len(value) == 0 || !d.isString(cell) && isNullWord(value)
}

// lineOf returns the line of a node's cell.
func (d *Decoder) lineOf(n *node, cell int) int64 {
	for ; n.outer != nil; n = n.outer {
		cell = slices.IndexFunc(n.outer.cells, func(span uint64) bool {
			_, end := column.Bounds(span)
			return span != noCell && cell < end
		})
	}
	return d.lines[max(cell, 0)]
}

func (d *Decoder) misfit(n *node, line int64, value []byte) error {
	err := lineError(line, "column %s has %.40q, which is not of its type, %s", n.path, value, forms[n.form].family())
	if n.declared && !timeSet.has(n.form) { // more rows would not change the form
		return err
	}
	return Misfit(err)
}
