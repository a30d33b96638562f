package textio

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// sniffedRecords is how many records decide the delimiter and the header.
const sniffedRecords = 50

// dialect says how records and cells are set apart. JSON lines have no delimiter.
type dialect struct {
	newline, delimiter byte
	// padded says that the header has spaces around its delimiters, so those around cells are not part of them.
	padded bool
}

var (
	errOpenQuote  = errors.New("a quote is never closed, so the file may be cut off")
	errAfterQuote = errors.New(`a quoted cell goes on after its closing quote; a quote inside one must be doubled, as in "a ""b"""`)
)

// lineEnd returns the index of the first newline from at on, or the length of the data.
func (d dialect) lineEnd(data []byte, at int) int {
	if i := bytes.IndexByte(data[at:], d.newline); i >= 0 {
		return at + i
	}
	return len(data)
}

// split appends the spans of the cells of the record at that index, with their quotes. It returns the index of the newline that ends it.
func (d dialect) split(cells []uint64, data []byte, at int) (_ []uint64, end int, err error) {
	end = d.lineEnd(data, at)
	for {
		start := at
		for d.padded && at < end && data[at] == ' ' {
			at++
		}
		if at < end && data[at] == '"' {
			at, err = d.skipQuoted(data, at)
			if err != nil {
				return cells, end, err
			}
			if at > end {
				end = d.lineEnd(data, at)
			}
		}
		i := bytes.IndexByte(data[at:end], d.delimiter)
		if i < 0 {
			last := end
			for last > start && data[last-1] == '\r' {
				last--
			}
			return append(cells, column.Span(start, last)), end, nil
		}
		cells = append(cells, column.Span(start, at+i))
		at += i + 1
	}
}

// skipQuoted returns the index after the quoted cell that starts at that index.
func (d dialect) skipQuoted(data []byte, at int) (int, error) {
	for at < len(data) && data[at] == '"' {
		i := bytes.IndexByte(data[at+1:], '"')
		if i < 0 {
			return 0, errOpenQuote
		}
		at += i + 2
	}
	for _, c := range data[at:] {
		if c == d.delimiter || c == d.newline {
			break
		}
		if c != ' ' && c != '\r' {
			return 0, errAfterQuote
		}
	}
	return at, nil
}

// unquote returns the span of a cell's value. It undoes doubled quotes in place.
func (d dialect) unquote(data []byte, cell uint64) uint64 {
	from, to := column.Bounds(cell)
	for d.padded && from < to && data[from] == ' ' {
		from++
	}
	quoted := from < to && data[from] == '"'
	for (d.padded || quoted) && from < to && data[to-1] == ' ' {
		to--
	}
	if !quoted {
		return column.Span(from, to)
	}
	from++
	to = from + bytes.LastIndexByte(data[from:to], '"')
	if bytes.IndexByte(data[from:to], '"') < 0 {
		return column.Span(from, to)
	}
	end := from
	for at := from; at < to; at++ {
		data[end] = data[at]
		end++
		at += int(column.Bit(data[at] == '"'))
	}
	return column.Span(from, end)
}

// wholeRecords returns where the last record that has its newline ends, and counts the records and lines up to there.
func (d dialect) wholeRecords(data []byte) (end, records, lines int) {
	newline := []byte{d.newline}
	if d.delimiter == 0 || bytes.IndexByte(data, '"') < 0 {
		lines = bytes.Count(data, newline)
		return bytes.LastIndexByte(data, d.newline) + 1, lines, lines
	}
	var cells []uint64
	for {
		last := d.lineEnd(data, end)
		if last < len(data) && !d.closesItsQuotes(data[end:last]) {
			var err error
			cells, last, err = d.split(cells[:0], data, end)
			if errors.Is(err, errOpenQuote) {
				break
			}
		}
		if last == len(data) {
			break
		}
		end = last + 1
		records++
	}
	return end, records, bytes.Count(data[:end], newline)
}

// closesItsQuotes is a quick test that the first line of a record is all of it. It may fail for one that is.
func (d dialect) closesItsQuotes(line []byte) bool {
	last := bytes.LastIndexByte(line, '"')
	// In a cell that stays open, the last quote either opens it or is the second of a pair.
	return last < 0 || last > 0 && line[last-1] != '"' && line[last-1] != d.delimiter && line[last-1] != ' '
}

// isBlank reports whether a cell has no value.
func isBlank(data []byte, cell uint64) bool {
	from, to := column.Bounds(cell)
	if from < to && data[from] > '"' {
		return false
	}
	value := bytes.TrimSpace(data[from:to])
	return len(value) == 0 || string(value) == `""` || string(value) == "\x1a" // DOS ends a file with Ctrl-Z
}

// width counts cells, but for blank ones at the end.
func width(data []byte, cells []uint64) int {
	n := len(cells)
	for n > 0 && isBlank(data, cells[n-1]) {
		n--
	}
	return n
}

// layout is the first records of a file, as one delimiter would split them.
type layout struct {
	dialect
	// starts and widths follow the records that are not blank.
	starts, widths []int
	// usual is the most common width over 1, or 0. odd counts the records that are malformed, or have an uncommon number of cells.
	usual, odd int
}

func (d dialect) sniff(head []byte, whole bool) layout {
	l := layout{dialect: d}
	l.padded = true
	var counts []int
	for at := 0; at < len(head) && len(l.starts) < sniffedRecords; {
		cells, end, err := l.split(nil, head, at)
		if end == len(head) && !whole {
			break
		}
		if err != nil {
			l.odd++
		} else if n := width(head, cells); n > 0 {
			l.starts = append(l.starts, at)
			l.widths = append(l.widths, n)
			counts = append(counts, len(cells))
		}
		at = end + 1
	}
	l.usual, _ = mode(l.widths)
	_, agreeing := mode(counts)
	l.odd += len(counts) - agreeing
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

// readHeader takes the delimiter that splits the first records most evenly. The header is the
// first record that is as wide as most are; what lies above it is a title.
func (f *File) readHeader(head []byte, whole bool) error {
	var best layout
	for _, delimiter := range []byte(",\t;|") {
		l := dialect{newline: f.newline, delimiter: delimiter}.sniff(head, whole)
		if best.delimiter == 0 || l.usual > 0 && (best.usual == 0 || l.odd < best.odd || l.odd == best.odd && l.usual > best.usual) {
			best = l
		}
	}
	at := slices.IndexFunc(best.widths, func(n int) bool { return n >= best.usual })
	if at < 0 {
		return fault.Data("it has no header with the names of its columns in its first %d MiB", maxHeaderSize>>20)
	}
	start := best.starts[at]
	cells, end, _ := best.split(nil, head, start) // sniff has split it before
	f.delimiter = best.delimiter
	f.headerText = strings.TrimRight(string(head[start:end]), "\r")
	f.padded = slices.ContainsFunc(cells, func(cell uint64) bool {
		from, to := column.Bounds(cell)
		return from < to && (head[from] == ' ' || head[to-1] == ' ')
	})
	end = min(end+1, len(head))
	f.skipBytes += end
	f.skipLines = bytes.Count(head[:end], []byte{f.newline})
	f.Empty = whole && len(bytes.TrimSpace(head[end:])) == 0
	for i, cell := range cells[:best.widths[at]] {
		from, to := column.Bounds(best.unquote(head, cell))
		name := strings.TrimSpace(strings.TrimPrefix(string(head[from:to]), "# "))
		if name == "" {
			name = fmt.Sprint("column", i+1)
		}
		f.Header = append(f.Header, name)
	}
	return nil
}

// csvRecord adds the cells of the record at d.at to their columns, and reports whether it is a row.
func (d *Decoder) csvRecord() (bool, error) {
	f, data, start := d.file, d.data, d.at
	cells, end, err := f.split(d.cells[:0], data, start)
	if err != nil {
		return false, lineError(d.line, "%v", err)
	}
	d.cells = cells
	d.at = end + 1
	if d.hasQuotes {
		d.innerLines = bytes.Count(data[start:end], []byte{f.newline})
	}
	_, last := column.Bounds(cells[len(cells)-1])
	filled := width(data, cells)
	if filled == 0 || string(bytes.TrimPrefix(data[start:last], []byte(utf8Mark))) == f.headerText {
		return false, nil
	}
	if len(cells) < len(f.Header) {
		return false, lineError(d.line, "it has only %d of the header's %d cells, so it is cut off or is no row of the log; mend or remove it", len(cells), len(f.Header))
	}
	if filled > len(f.Header) {
		return false, lineError(d.line, "it has %d cells, and the header has %d; put quotes around a cell that holds %q", filled, len(f.Header), f.delimiter)
	}
	for _, c := range d.csvColumns {
		cell := cells[c.position]
		if d.hasQuotes || f.padded {
			cell = f.unquote(data, cell)
		}
		// MySQL, Hive and PostgreSQL write \N for a null.
		if from, to := column.Bounds(cell); from == to || to-from == 2 && string(data[from:to]) == `\N` {
			cell = noCell
		}
		c.node.cells = append(c.node.cells, cell)
	}
	return true, nil
}
