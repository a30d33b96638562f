package textio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// dialect says how the cells of a CSV file are set apart. JSON lines have no delimiter.
type dialect struct {
	delimiter byte
	// padded says that the header has spaces around its names, so those around cells are not part of them.
	padded bool
}

// skipsSpace reports whether white space may stand before an opening quote. The standard reader would skip tabs that are delimiters too.
func (d dialect) skipsSpace() bool { return d.padded && d.delimiter != '\t' }

// newReader takes a quote inside a cell, as in 5" disk, for text. It then misses a quote that is never closed, which recordEnd finds.
func (d dialect) newReader(data []byte) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma = rune(d.delimiter)
	r.TrimLeadingSpace = d.skipsSpace()
	r.LazyQuotes = true
	r.FieldsPerRecord = -1
	return r
}

// readCSV adds the rows of a block to the batch.
func (d *Decoder) readCSV(b *Block) error {
	r := d.file.newReader(b.data)
	r.ReuseRecord = true
	nextLine := 1
	for row := b.Row; ; row++ {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		d.line = b.line + int64(line-1)
		row += int64(line - nextLine) // the empty lines that the reader has skipped
		last := len(cells) - 1
		lastLine, _ := r.FieldPos(last)
		nextLine = lastLine + strings.Count(cells[last], "\n") + 1
		if err := d.addRecord(row, cells); err != nil {
			return err
		}
	}
}

func (d *Decoder) addRecord(row int64, cells []string) error {
	f := d.file
	filled := width(cells)
	switch {
	case filled == 0 || f.isHeader(cells):
		return nil
	case len(cells) < len(f.Header):
		return lineError(d.line, "it has only %d of the header's %d cells, so it is cut off or is no row of the log; mend or remove it", len(cells), len(f.Header))
	case filled > len(f.Header):
		return lineError(d.line, "it has %d cells, and the header has %d; put quotes around a cell that holds %q", filled, len(f.Header), f.delimiter)
	}
	index, err := d.startRow(row)
	if err != nil {
		return err
	}
	for i, n := range d.leaves {
		cell := cells[d.fields[i]]
		if f.padded {
			cell = strings.Trim(cell, " ")
		}
		// MySQL, Hive and PostgreSQL write \N for a null.
		if cell == "" || cell == `\N` {
			continue
		}
		d.scratch = append(d.scratch[:0], cell...)
		if err := d.addValue(n, index, d.scratch, false); err != nil {
			return err
		}
	}
	return nil
}

// isHeader reports whether a record repeats the header, as in files that were joined. A byte order mark keeps the quotes after it from being read as such.
func (f *File) isHeader(cells []string) bool {
	return slices.Equal(cells[1:], f.headerCells[1:]) && strings.Trim(cells[0], utf8Mark+`"`) == f.headerCells[0]
}

// width counts cells, but for blank ones at the end.
func width(cells []string) int {
	const endOfFile = "\x1a" // as DOS marks it
	for i, cell := range slices.Backward(cells) {
		cell = strings.TrimSpace(cell)
		if cell != "" && cell != endOfFile {
			return i + 1
		}
	}
	return 0
}
