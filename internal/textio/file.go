// Package textio reads CSV and JSON lines as vectors, and infers the types of their columns.
//
// A file is cut into blocks of whole records, which goroutines decode on their own. A tokenizer
// finds the cells of a batch of rows without copying them, and each column is then parsed in one loop.
package textio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// The limits of a record, and of a CSV file's header with the lines above it.
const (
	maxRecordSize = 64 << 20
	maxHeaderSize = 1 << 20
	maxDepth      = 64
)

// maxZstdWindow is what the zstd tool itself accepts by default.
const maxZstdWindow = 128 << 20

const utf8Mark = "\xef\xbb\xbf"

// Extension returns the extension of a file of text, without that of its compression, or "" for any other file.
func Extension(name string) string {
	name = strings.ToLower(name)
	switch extension := path.Ext(strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".zst")); extension {
	case ".csv", ".tsv", ".jsonl", ".ndjson", ".json":
		return extension
	}
	return ""
}

// File says how a file is laid out.
type File struct {
	// Header has the names of a CSV file's columns. It is nil for JSON lines.
	Header []string
	// Empty says that the file has no rows.
	Empty bool

	dialect
	// headerText is the header as it is spelled, which files that were joined have again further down.
	headerText string
	// The rows start after skipBytes of the decompressed text, which hold skipLines.
	skipBytes, skipLines int
}

// Open finds the layout of a file with that name from its start.
func Open(r io.Reader, name string) (*File, error) {
	text, err := newTextReader(r)
	if err != nil {
		return nil, err
	}
	defer text.close()
	var head []byte
	for size := 16 << 10; !text.ended && size <= maxHeaderSize && bytes.Count(head, []byte{'\n'}) < sniffedRecords; size *= 4 {
		head, err = text.fill(head, size)
		if err != nil {
			return nil, err
		}
	}
	f := &File{dialect: dialect{newline: '\n'}}
	if bytes.HasPrefix(head, []byte(utf8Mark)) {
		f.skipBytes = len(utf8Mark)
		head = head[len(utf8Mark):]
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, fault.Data("it is not UTF-8 text, as it holds zero bytes; save it as UTF-8")
	}
	if bytes.Count(head, []byte{'\r'}) > 2*bytes.Count(head, []byte{'\n'})+1 || bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		f.newline = '\r'
	}
	f.Empty = text.ended && len(bytes.TrimSpace(head)) == 0
	if f.Empty || strings.Contains(Extension(name), "json") {
		return f, nil
	}
	return f, f.readHeader(head, text.ended)
}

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
	if _, err := text.fill(nil, f.skipBytes); err != nil {
		return err
	}
	var row int64
	line := int64(f.skipLines) + 1
	var rest []byte
	for !text.ended {
		b := blockPool.Get().(*Block)
		*b = Block{Row: row, line: line, data: append(b.data[:0], rest...)}
		var end, records, lines int
		for want := len(rest) + size; end == 0 && !text.ended; want = min(2*want, maxRecordSize+1) {
			if len(b.data) > maxRecordSize {
				return fault.Data("line %d is over the limit of %d MiB, or has a quote that is never closed", line, maxRecordSize>>20)
			}
			b.data, err = text.fill(b.data, want)
			if err != nil {
				return err
			}
			end, records, lines = f.wholeRecords(b.data)
		}
		b.Last = text.ended
		if !b.Last {
			rest = append(rest[:0], b.data[end:]...)
			b.data = b.data[:end]
		}
		row += int64(records)
		line += int64(lines)
		if !yield(b) {
			break
		}
	}
	return nil
}

// textReader gives a file's text as UTF-8, decompressed.
type textReader struct {
	io.Reader
	source watchedReader
	ended  bool
	close  func()
}

// watchedReader tells a failure of storage from damage, which a decompressor's errors do not.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func newTextReader(r io.Reader) (*textReader, error) {
	t := &textReader{source: watchedReader{Reader: r}, close: func() {}}
	text := bufio.NewReader(&t.source)
	magic, err := text.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		unzipped, err := gzip.NewReader(text)
		if err != nil {
			return nil, t.explain(err)
		}
		text = bufio.NewReader(unzipped)
	case string(magic) == "\x28\xb5\x2f\xfd" || string(magic) == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		unzipped, err := zstd.NewReader(text, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, t.explain(err)
		}
		t.close = unzipped.Close
		text = bufio.NewReader(unzipped)
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	}
	t.Reader = text
	mark, err := text.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		t.close()
		return nil, t.explain(err)
	}
	if string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff" {
		t.Reader = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(text)
	}
	return t, nil
}

// fill appends to data until it has that size or the text ends.
// io.ReadFull would not do: its error for a short text is also gzip's for a file that is cut off.
func (t *textReader) fill(data []byte, size int) ([]byte, error) {
	data = column.Room(data, size-len(data))
	for len(data) < size && !t.ended {
		n, err := t.Read(data[len(data):size])
		data = data[:len(data)+n]
		t.ended = errors.Is(err, io.EOF)
		if err != nil && !t.ended {
			return nil, t.explain(err)
		}
	}
	return data, nil
}

func (t *textReader) explain(err error) error {
	if t.source.err != nil {
		return t.source.err
	}
	return fault.Data("it does not decompress, so it is damaged, cut short or still being written: %s", err.Error())
}

func lineError(line int64, format string, args ...any) error {
	return fault.Data("line %d: %s", line, fmt.Sprintf(format, args...))
}
