package textio

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"unicode"

	"github.com/mcbatch/mcbatch/internal/fault"
)

var (
	errOpenQuote  = errors.New("a quote is never closed, so the file may be cut off")
	errAfterQuote = errors.New(`a quoted cell goes on after its closing quote; a quote inside one must be doubled, as in "a ""b"""`)
)

// Block is whole records of a file.
type Block struct {
	// Row is the number of its first row, from zero. Empty rows count.
	Row int64
	// Last says that the file ends with it.
	Last bool
	line int64
	data []byte
}

var blockPool = sync.Pool{New: func() any { return new(Block) }}

// Release lets the block's memory be used again.
func (b *Block) Release() { blockPool.Put(b) }

// Blocks reads the file from its start, and yields its rows in blocks of about that size. Each must be released.
func (f *File) Blocks(r io.Reader, size int, yield func(*Block) bool) error {
	text, err := newTextReader(r)
	if err != nil {
		return err
	}
	defer text.close()
	text.forCR = f.forCR
	if _, err := text.fill(nil, f.skipBytes); err != nil {
		return err
	}
	var row int64
	line := int64(f.skipLines) + 1
	var rest []byte
	for !text.ended {
		b := blockPool.Get().(*Block)
		*b = Block{Row: row, line: line, data: append(b.data[:0], rest...)}
		var end, innerLines int
		for want := len(rest) + size; end == 0 && !text.ended; want = min(2*want, maxRecordSize+1) {
			if len(b.data) > maxRecordSize {
				return fault.Data("line %d is over the limit of %d MiB, or has a quote that is never closed", line, maxRecordSize>>20)
			}
			b.data, err = text.fill(b.data, want)
			if err != nil {
				return err
			}
			end, innerLines, err = f.wholeRecords(b.data)
			if err != nil && (text.ended || !errors.Is(err, errOpenQuote)) {
				return lineError(line+int64(bytes.Count(b.data[:end], newline)), "%v", err)
			}
		}
		b.Last = text.ended
		if !b.Last {
			rest = append(rest[:0], b.data[end:]...)
			b.data = b.data[:end]
		}
		lines := bytes.Count(b.data, newline)
		line += int64(lines)
		row += int64(lines - innerLines)
		if !yield(b) {
			break
		}
	}
	return nil
}

// wholeRecords returns where the last record that has its newline ends, and counts the line breaks in cells up to there.
// An error is about the record that follows.
func (d dialect) wholeRecords(data []byte) (end, innerLines int, err error) {
	if d.delimiter == 0 || bytes.IndexByte(data, '"') < 0 {
		return bytes.LastIndexByte(data, '\n') + 1, 0, nil
	}
	for {
		size, err := d.recordEnd(data[end:])
		if err != nil || end+size == len(data) {
			return end, innerLines, err
		}
		innerLines += bytes.Count(data[end:end+size], newline)
		end += size + 1
	}
}

// recordEnd returns the index of the first newline outside quotes, or the length of the data.
// It visits only the quotes, as one goroutine does this for all that decode the file.
func (d dialect) recordEnd(data []byte) (int, error) {
	end := lineEnd(data, 0)
	for at := 0; ; {
		i := bytes.IndexByte(data[at:end], '"')
		if i < 0 {
			return end, nil
		}
		at += i
		if !d.endsBetweenCells(data[:at]) {
			at++
			continue
		}
		for at < len(data) && data[at] == '"' { // a doubled quote closes the cell and opens it again
			i = bytes.IndexByte(data[at+1:], '"')
			if i < 0 {
				return 0, errOpenQuote
			}
			at += i + 2
		}
		if at > end {
			end = lineEnd(data, at)
		}
		if at < end && data[at] != d.delimiter && string(data[at:end]) != "\r" {
			return 0, errAfterQuote
		}
	}
}

// endsBetweenCells reports whether a quote after that start of a record would open a cell.
func (d dialect) endsBetweenCells(start []byte) bool {
	if d.skipsSpace() {
		start = bytes.TrimRightFunc(start, unicode.IsSpace)
	}
	return len(start) == 0 || start[len(start)-1] == d.delimiter
}

// lineEnd returns the index of the first newline from at on, or the length of the data.
func lineEnd(data []byte, at int) int {
	i := bytes.IndexByte(data[at:], '\n')
	if i < 0 {
		return len(data)
	}
	return at + i
}
