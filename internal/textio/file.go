// Package textio reads CSV and JSON lines as vectors, and infers the types of their columns.
//
// A file is cut into blocks of whole records, which goroutines read on their own with encoding/csv or jsontext.
// Examine gathers what a block's values say about types, and Decode parses them by the schema that results.
package textio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

var newline, carriageReturn = []byte("\n"), []byte("\r")

// Extension returns the extension of a file of text, without that of its compression, or "" for any other file.
func Extension(name string) string {
	name = strings.ToLower(name)
	extension := path.Ext(strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".zst"))
	switch extension {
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
	// headerCells is the header as it is spelled.
	headerCells []string
	// forCR, if not nil, replaces each carriage return, as lines end in neither LF nor CRLF.
	forCR []byte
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
	for size := 16 << 10; !text.ended && size <= maxHeaderSize && bytes.Count(head, newline) < sniffedRecords; size *= 4 {
		head, err = text.fill(head, size)
		if err != nil {
			return nil, err
		}
	}
	f := new(File)
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, fault.Data("it is not UTF-8 text, as it holds zero bytes; save it as UTF-8")
	}
	f.forCR = replacementForCR(head)
	if f.forCR != nil {
		head = bytes.ReplaceAll(head, carriageReturn, f.forCR)
	}
	f.Empty = text.ended && len(bytes.TrimSpace(head)) == 0
	if f.Empty || strings.Contains(Extension(name), "json") {
		return f, nil
	}
	return f, f.readHeader(head, text.ended)
}

// replacementForCR returns what makes LF of a file's line ends, or nil if they are LF or CRLF.
func replacementForCR(head []byte) []byte {
	returns, newlines := bytes.Count(head, carriageReturn), bytes.Count(head, newline)
	switch {
	case 2*bytes.Count(head, []byte("\r\r\n")) > newlines: // CRLF that was written in text mode on Windows
		return []byte{}
	case returns > 2*newlines:
		return newline
	}
	return nil
}

// textReader gives a file's text as UTF-8, decompressed.
type textReader struct {
	io.Reader
	source       watchedReader
	forCR        []byte
	ended        bool
	decompressed io.ReadCloser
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
	t := &textReader{source: watchedReader{Reader: r}}
	var err error
	t.decompressed, err = decompress(bufio.NewReader(&t.source))
	if err != nil {
		return nil, t.explain(err)
	}
	text := bufio.NewReader(t.decompressed)
	t.Reader = text
	first, err := text.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		t.close()
		return nil, t.explain(err)
	}
	if len(first) > 0 && first[0] >= utf8Mark[0] { // only a file that may have a byte order mark pays for the copies
		t.Reader = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
	}
	return t, nil
}

// decompress goes by the first bytes, as some downloads undo the compression and keep the name.
func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	magic, err := r.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(r)
	case string(magic) == "\x28\xb5\x2f\xfd" || string(magic) == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return decoder.IOReadCloser(), err
	}
	return io.NopCloser(r), nil
}

func (t *textReader) close() { _ = t.decompressed.Close() } // it only repeats an error of Read

// fill appends to data until it has that size or the text ends.
// io.ReadFull would not do: its error for a short text is also gzip's for a file that is cut off.
func (t *textReader) fill(data []byte, size int) ([]byte, error) {
	data = column.Room(data, size-len(data))
	for len(data) < size && !t.ended {
		n, err := t.Read(data[len(data):size])
		if t.forCR != nil {
			read := data[len(data):][:n]
			n = copy(read, bytes.ReplaceAll(read, carriageReturn, t.forCR))
		}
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
