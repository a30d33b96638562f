package reader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// OwnKey is in the footer of every file that batch writes, other than simulated logs.
const OwnKey = "mcbatch"

// Object is a file of a log, opened.
type Object struct {
	Entry
	// Number goes into the places of its rows. Numbers must follow input order.
	Number int
	// From and To bound the row groups to read. An Arrow file is one group.
	From, To int

	fields  []column.Field
	parquet *parquetio.File
	// batchRows has the size of each record of a local Arrow file, so that workers can share it.
	batchRows []int64
	// Records in memory have a schema, in place of a file.
	records []arrow.Record
	schema  *arrowio.Schema
	// tail is the end of a remote file, while that is being opened or if it is all of the file.
	tail []byte
}

// tailSize lets one request bring a footer, and often all of a small file.
const tailSize = 64 << 10

// held serves reads from sorted ranges that are in memory, and the others from the file.
type held struct {
	io.ReaderAt
	ranges []*byteRange
}

type byteRange struct {
	offset int64
	data   []byte
}

func (h held) ReadAt(p []byte, offset int64) (int, error) {
	if i := sort.Search(len(h.ranges), func(i int) bool { return h.ranges[i].offset > offset }); i > 0 {
		if r := h.ranges[i-1]; offset+int64(len(p)) <= r.offset+int64(len(r.data)) {
			return copy(p, r.data[offset-r.offset:]), nil
		}
	}
	return h.ReaderAt.ReadAt(p, offset)
}

// read opens the object for the length of a call, and puts its path before an error in its data.
func (o *Object) read(ctx context.Context, store storage.Store, ranges []*byteRange, use func(io.ReaderAt) error) error {
	return storage.Read(ctx, store, o.Object, func(file storage.File) error {
		if o.tail != nil {
			ranges = []*byteRange{{o.Size - int64(len(o.tail)), o.tail}}
		}
		return o.blame(use(held{file, ranges}))
	})
}

func (o *Object) blame(err error) error {
	if errors.Is(err, fault.ErrData) {
		return fmt.Errorf("%s: %w", o.Path, err)
	}
	return err
}

// errNotData is for a file in a folder that makes no claim to be data.
var errNotData = errors.New("not data")

// open reads the schema, and sets the range of groups to all of them. Workers share an Arrow file if each can hold a record in that many bytes.
func (o *Object) open(ctx context.Context, store storage.Store, share int64) error {
	if o.Size == 0 {
		return nil
	}
	if storage.Remote(o.URL) {
		tail := make([]byte, min(o.Size, tailSize))
		err := o.read(ctx, store, nil, func(r io.ReaderAt) error { _, err := r.ReadAt(tail, o.Size-int64(len(tail))); return err })
		if err != nil {
			return err
		}
		o.tail = tail
	}
	return o.read(ctx, store, nil, func(r io.ReaderAt) error {
		file, err := parquetio.ReadFooter(r, o.Size)
		if err == nil {
			return o.setParquet(file)
		}
		if !errors.Is(err, fault.ErrData) {
			return err
		}
		head := make([]byte, min(o.Size, 512))
		if _, err := r.ReadAt(head, 0); err != nil {
			return err
		}
		switch {
		case bytes.HasPrefix(head, []byte("PAR")):
			return err
		case !bytes.HasPrefix(head, []byte(arrowio.FileMagic)) && !bytes.HasPrefix(head, []byte(arrowio.StreamMagic)):
			return o.foreign(head)
		}
		ipc, err := arrowio.Open(r, o.Size)
		if err != nil {
			return err
		}
		if o.fields, o.To = ipc.Schema.Fields, 1; !storage.Remote(o.URL) {
			o.batchRows, err = ipc.Sizes(share)
		}
		return err
	})
}

func (o *Object) setParquet(file *parquetio.File) error {
	_, own := file.Metadata[OwnKey]
	switch {
	case own && o.Below == "":
		return fault.Data("it is an output of batch, not a log; use batch show or batch merge")
	case own:
		return errNotData
	case file.Rows() > episode.MaxObjectRows:
		return fault.Data("it is over the limit of %d rows in one file", int64(episode.MaxObjectRows))
	case file.Rows() > 0:
		file.Metadata = nil
		o.parquet, o.fields, o.To = file, file.Fields, len(file.Groups)
	}
	return nil
}

var dataExtensions = strings.Fields(".parquet .parq .pq .pqt .arrow .arrows .feather .ipc")

// foreign says what a file is that is neither Parquet nor Arrow.
func (o *Object) foreign(head []byte) error {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	text := !bytes.Contains(head, []byte{0}) && utf8.Valid(head[:max(len(head)-utf8.UTFMax, 0)]) || starts("\xff\xfe")
	extension := strings.ToLower(path.Ext(o.Path))
	switch {
	case starts("version https://git-lfs"):
		return fault.Data("it is a Git LFS pointer, not the data; run git lfs pull")
	case starts("FEA1"):
		return fault.Data("it is a Feather version 1 file; save it again as version 2")
	case starts("\x1f\x8b") && strings.Contains(o.Path, ".parquet"):
		return fault.Data("it is compressed as a whole with gzip; run gunzip on it")
	// A nameless part that is neither text nor data is more likely damaged than foreign.
	case o.Below != "" && !slices.Contains(dataExtensions, extension) && (text || extension != ""):
		return errNotData
	case text:
		return fault.Data(`it is text, such as CSV or JSON, not Parquet; convert it, for example with duckdb -c "copy (from 'log.csv') to 'log.parquet'"`)
	}
	return fault.Data("it is neither Parquet nor Arrow: it is damaged, or of another format")
}

// Within narrows the groups to those whose middle lies in bytes [from, to) of the file.
func (o *Object) Within(from, to int64) {
	before := func(limit int64) (n int) {
		for n < o.To && o.middle(n) < limit {
			n++
		}
		return n
	}
	o.From, o.To = before(from), before(to)
}

func (o *Object) middle(group int) int64 {
	if o.parquet == nil || len(o.fields) == 0 {
		return o.Size / 2
	}
	chunks := o.parquet.Groups[group].Chunks
	last := chunks[len(chunks)-1]
	return min(max((chunks[0].Offset+last.Offset+last.Size)/2, 0), o.Size-1)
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
		if values, at := v.At(i); !values.IsNull(at) {
			b := values.Bytes(at)
			// RLlib packs a pickle in an LZ4 frame, and that in base64.
			if pickled = len(b) > 3 && b[0] == 0x80 && b[1] >= 2 && b[1] <= 5 && b[len(b)-1] == '.' ||
				len(b) > 24 && bytes.HasPrefix(b, []byte("BCJNG")); !pickled {
				break
			}
		}
	}
	if pickled {
		return fault.Data("column %s holds pickled Python objects; write it as numbers or lists of numbers (in RLlib, set output_compress_columns=[])", name)
	}
	return nil
}
