package reader

import (
	"io"

	"github.com/mcbatch/mcbatch/internal/column"
)

// formats are tried in turn on each file. One returns a nil Source and no error for a file that is not its own.
var formats = []func(*candidate) (Source, error){openParquet, openArrow, openText}

// Source is a file of one format, with its schema read. It holds no open file, and is safe for concurrent use.
type Source interface {
	// Fields lists the columns. Requests and reads name a column by its index here.
	Fields() []column.Field
	// Groups returns an offset in the middle of each row group, which is the least that a shard takes.
	// A file without rows has none, and a format without row groups has one.
	Groups() []int64
	// Bounds returns the range of a column of integers or times in a group, if the file records it.
	Bounds(group, field int) (column.Range, bool)
	// Splits divides the requested groups among workers, in row order.
	Splits(Request) []Split
	// NewDecoder returns a decoder for one goroutine. It serves every Source of the same Go type, so that small files share its buffers.
	NewDecoder() Decoder
}

// Request says what will be read from a Source.
type Request struct {
	Columns []int
	// From and To bound the groups.
	From, To int
	// Workers is how many goroutines will decode, and TaskRows about how many rows each should get at a time.
	Workers  int
	TaskRows int64
}

// Split is consecutive rows of a Source that can be decoded on their own.
type Split struct {
	Group int
	// FirstRow is the number of its first row in the file, from zero.
	FirstRow int64
	// From, To and Data say which rows, in terms that only the format knows.
	From, To int64
	Data     any
	// Values and Bytes estimate the work: the rows, or the elements of the longest list column, and the bytes to read.
	Values, Bytes int64
	// Extents, if known, are all the bytes that decoding reads. They are fetched ahead, and joined where they are close.
	Extents []Extent

	// Stream, if set, makes this a placeholder for splits that can be found only by reading in order.
	// It yields them with their rows in Data.
	Stream func(file io.Reader, yield func(Split) bool) error
	// Release is called once a streamed split has been decoded or given up.
	Release func()
}

// Extent is a range of a file's bytes.
type Extent struct{ Offset, Size int64 }

// Decoder turns splits into batches of vectors.
type Decoder interface {
	// Decode gives use each batch in row order, and returns the first error of use as it is.
	Decode(r Read, use BatchFunc) error
}

// Read is consecutive splits of one Source, with its file open.
type Read struct {
	Source Source
	// Columns is that of the Request that gave the Splits.
	Columns []int
	Splits  []Split
	File    io.ReaderAt
	// ReadAhead is the least number of bytes that is worth a read of File.
	ReadAhead int
}

// BatchFunc takes the requested columns of consecutive rows, and the number of the first in its file.
// The vectors are valid only during the call, and must not be changed.
type BatchFunc func(firstRow int64, rows int, columns []*column.Vector) error

// numbered adapts use to a decoder that does not count its rows.
func (use BatchFunc) numbered(firstRow int64) func(int, []*column.Vector) error {
	return func(rows int, columns []*column.Vector) error {
		err := use(firstRow, rows, columns)
		firstRow += int64(rows)
		return err
	}
}

// oneGroup gives a Source without row groups or statistics its Groups and Bounds.
type oneGroup struct{ size int64 }

func (g oneGroup) Groups() []int64 { return []int64{g.size / 2} }

func (oneGroup) Bounds(int, int) (column.Range, bool) { return column.Range{}, false }

// candidate is an open file whose format is not yet known.
type candidate struct {
	io.ReaderAt
	Entry
	// memory is how many bytes of the file one worker may hold at a time.
	memory int64
	pages  *pageBudget
	// previous, if not nil, is a Source that was opened just before, and likely has the same schema.
	previous Source
	start    []byte
}

// head returns the first bytes of the file, where formats have their signatures.
func (c *candidate) head() ([]byte, error) {
	if c.start != nil {
		return c.start, nil
	}
	c.start = make([]byte, min(c.Size, 512))
	_, err := c.ReadAt(c.start, 0)
	return c.start, err
}
