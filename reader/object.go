package reader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcbatch/mcbatch/internal/catalog"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Object is a file of a log, opened.
type Object struct {
	Entry
	// Number goes into the references of its rows. Numbers must follow input order.
	Number int
	// From and To bound the row groups to read.
	From, To int

	source Source
	fields []column.Field
	// tail is the end of a remote file, while that is being opened or if it is all of the file.
	tail []byte
}

// tailSize lets one request bring a footer, and often all of a small file.
const tailSize = 64 << 10

var (
	// errNotData is for a file in a folder that makes no claim to be data.
	errNotData     = errors.New("not data")
	errTooManyRows = fault.Data("it is over the limit of %d rows in one file", int64(episode.MaxObjectRows))
)

// read opens the object for the length of a call, and puts its path before an error in its data.
func (o *Object) read(ctx context.Context, store storage.Store, ranges []byteRange, use func(io.ReaderAt) error) error {
	if o.Size == 0 { // records in memory have no file
		return o.blame(use(nil))
	}
	if o.tail != nil {
		ranges = []byteRange{{o.Size - int64(len(o.tail)), o.tail}}
	}
	return storage.Read(ctx, store, o.Object, func(file storage.File) error {
		return o.blame(use(cachedFile{file, ranges}))
	})
}

// fill reads a range of the object.
func (o *Object) fill(ctx context.Context, store storage.Store, r byteRange) error {
	return o.read(ctx, store, nil, func(file io.ReaderAt) error {
		_, err := file.ReadAt(r.data, r.offset)
		return err
	})
}

func (o *Object) blame(err error) error {
	if errors.Is(err, fault.ErrData) {
		return fmt.Errorf("%s: %w", o.Path, err)
	}
	return err
}

// open finds the format and reads the schema. It adds the file to c.
func (o *Object) open(ctx context.Context, store storage.Store, c *candidate) error {
	if o.Size == 0 {
		return nil
	}
	if storage.Remote(o.URL) {
		tail := make([]byte, min(o.Size, tailSize))
		if err := o.fill(ctx, store, byteRange{o.Size - int64(len(tail)), tail}); err != nil {
			return err
		}
		o.tail = tail
	}
	return o.read(ctx, store, nil, func(file io.ReaderAt) error {
		c.ReaderAt = file
		c.Entry = o.Entry
		source, err := c.open(ctx)
		if err != nil {
			return err
		}
		o.setSource(source)
		return nil
	})
}

// setSource selects all of a source's groups.
func (o *Object) setSource(source Source) {
	o.source = source
	o.fields = source.Fields()
	o.To = len(source.Groups())
}

func (c *candidate) open(ctx context.Context) (Source, error) {
	if c.inTable != nil {
		return openInTable(ctx, c)
	}
	for _, open := range formats {
		source, err := open(c)
		if source != nil || err != nil {
			return source, err
		}
	}
	head, err := c.head()
	if err != nil {
		return nil, err
	}
	return nil, c.foreign(head)
}

func isLFSPointer(head []byte) bool { return bytes.HasPrefix(head, []byte("version https://git-lfs")) }

// foreign says what a file is that no format took.
func (c *candidate) foreign(head []byte) error {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	text := !bytes.Contains(head, []byte{0}) && utf8.Valid(head[:max(len(head)-utf8.UTFMax, 0)]) || starts("\xff\xfe")
	extension := strings.ToLower(path.Ext(c.Path))
	switch {
	case isLFSPointer(head):
		return fault.Data("it is a Git LFS pointer, not the data; run git lfs pull")
	case starts("FEA1"):
		return fault.Data("it is a Feather version 1 file; save it again as version 2")
	case starts("\x1f\x8b") && strings.Contains(c.Path, ".parquet"):
		return fault.Data("it is compressed as a whole with gzip; run gunzip on it")
	// A nameless part that is neither text nor data is more likely damaged than foreign.
	case c.Below != "" && !slices.Contains(catalog.ColumnarExtensions, extension) && (text || extension != ""):
		return errNotData
	case text || starts("\x1f\x8b"):
		return fault.Data("its name does not say what text it holds; CSV must end in .csv or .tsv, and JSON lines in .jsonl, .ndjson or .json, before any .gz or .zst")
	case starts("PK\x03\x04"):
		return fault.Data("it is a zip archive or a spreadsheet; unpack it, or save it as CSV")
	}
	return fault.Data("it is not Parquet, Arrow, CSV or JSON lines: it is damaged, or of another format")
}

// Within narrows the groups to those whose middle lies in bytes [from, to) of the file.
func (o *Object) Within(from, to int64) {
	middles := o.source.Groups()
	before := func(limit int64) (n int) {
		for n < o.To && middles[n] < limit {
			n++
		}
		return n
	}
	o.From, o.To = before(from), before(to)
}

// Bounds returns the range of a column of integers or times in a row group, if the file records it.
func (o *Object) Bounds(group int, name string) (column.Range, bool) {
	field := o.field(name)
	if field < 0 {
		return column.Range{}, false
	}
	return o.source.Bounds(group, field)
}

// checkNotPickled looks at the first values of a column.
func checkNotPickled(name string, v *column.Vector) error {
	for v.Type.Depth > 0 {
		v = v.Elems
	}
	if !v.Type.Is(column.Text, column.Binary) {
		return nil
	}
	pickled := false
	for i := range min(v.Len(), 16) {
		values, at := v.At(i)
		if values.IsNull(at) {
			continue
		}
		pickled = isPickle(values.Bytes(at))
		if !pickled {
			break
		}
	}
	if pickled {
		return fault.Data("column %s holds pickled Python objects; write it as numbers or lists of numbers (in RLlib, set output_compress_columns=[])", name)
	}
	return nil
}

// isPickle also knows RLlib's, which are packed in an LZ4 frame, and that in base64.
func isPickle(b []byte) bool {
	return len(b) > 3 && b[0] == 0x80 && b[1] >= 2 && b[1] <= 5 && b[len(b)-1] == '.' || len(b) > 24 && bytes.HasPrefix(b, []byte("BCJNG"))
}
