package textio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// sniffedRecords is how many records decide the delimiter and the header.
const sniffedRecords = 50

// layout is the first records of a CSV file, as one delimiter would split them.
type layout struct {
	delimiter byte
	// records leaves out those that are blank or malformed.
	records []record
	// usualWidth is the most common width over 1, or 0.
	usualWidth int
	// irregular counts the records that are malformed, or have an uncommon number of cells.
	irregular int
}

// record lies at [start, end) of the file's head.
type record struct {
	cells      []string
	start, end int
}

func sniff(delimiter byte, head []byte, whole bool) layout {
	l := layout{delimiter: delimiter}
	d := dialect{delimiter: delimiter, padded: true}
	r := d.newReader(head)
	r.LazyQuotes = false // or a title with a stray quote would swallow the lines below it
	var widths, counts []int
	for len(l.records) < sniffedRecords {
		start := int(r.InputOffset())
		cells, err := r.Read()
		end := int(r.InputOffset())
		if errors.Is(err, io.EOF) || end == len(head) && !whole {
			break
		}
		if errors.Is(err, csv.ErrBareQuote) {
			cells, err = d.newReader(head[start:end]).Read()
		}
		if err != nil {
			l.irregular++
		} else if width(cells) > 0 {
			l.records = append(l.records, record{cells, start, end})
			widths = append(widths, width(cells))
			counts = append(counts, len(cells))
		}
	}
	l.usualWidth, _ = mode(widths)
	_, regular := mode(counts)
	l.irregular += len(counts) - regular
	return l
}

// mode returns the most common number over 1, or the first of those that tie, and how often it occurs.
func mode(numbers []int) (most, times int) {
	counts := map[int]int{}
	for _, n := range numbers {
		counts[n]++
	}
	for _, n := range numbers {
		if n > 1 && counts[n] > times {
			most, times = n, counts[n]
		}
	}
	return most, times
}

func (l layout) isBetterThan(other layout) bool {
	if l.usualWidth > 0 && other.usualWidth > 0 && l.irregular != other.irregular {
		return l.irregular < other.irregular
	}
	return l.usualWidth > other.usualWidth
}

// readHeader takes the delimiter that splits the first records most evenly. The header is the
// first record that is as wide as most are; what lies above it is a title.
func (f *File) readHeader(head []byte, whole bool) error {
	best := sniff(',', head, whole)
	for _, delimiter := range []byte("\t;|") {
		l := sniff(delimiter, head, whole)
		if l.isBetterThan(best) {
			best = l
		}
	}
	at := slices.IndexFunc(best.records, func(r record) bool { return width(r.cells) >= best.usualWidth })
	if at < 0 {
		return fault.Data("it has no header with the names of its columns in its first %d MiB", maxHeaderSize>>20)
	}
	header := best.records[at]
	f.delimiter = best.delimiter
	untrimmed, err := f.newReader(head[header.start:header.end]).Read()
	if err != nil {
		return err
	}
	f.padded = slices.ContainsFunc(untrimmed, func(cell string) bool { return cell != strings.Trim(cell, " ") })
	f.headerCells = header.cells
	f.skipBytes = header.end
	f.skipLines = bytes.Count(head[:header.end], newline)
	f.Empty = whole && len(bytes.TrimSpace(head[header.end:])) == 0
	for i, cell := range header.cells[:width(header.cells)] {
		name := strings.TrimSpace(strings.TrimPrefix(cell, "# "))
		if name == "" {
			name = fmt.Sprint("column", i+1)
		}
		f.Header = append(f.Header, name)
	}
	return nil
}
