package arrowio

import (
	"bytes"
	"io"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// The starts of Arrow's file format (Feather 2) and of its stream format.
const (
	FileMagic   = "ARROW1"
	StreamMagic = "\xff\xff\xff\xff"
)

// HasMagic reports whether the first bytes of a file are those of either format.
func HasMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(FileMagic)) || bytes.HasPrefix(head, []byte(StreamMagic))
}

const endOfStream = StreamMagic + "\x00\x00\x00\x00"

// maxBuffer bounds a record batch that is read whole, and so what a damaged length can allocate.
const maxBuffer = 4 << 30

// maxRatio is the most that compression can gain: zstd takes 4 bytes for a block of 128 KiB.
const maxRatio = 1 << 15

// recycler hands the buffers of one record to the next. Fresh, zeroed memory costs several times the reading.
type recycler struct {
	fileSize int64
	free     [64][][]byte
}

func (r *recycler) Allocate(size int) []byte {
	if int64(size)/maxRatio > r.fileSize {
		panic("a buffer is larger than the file could hold")
	}
	if size > maxBuffer {
		panic("a record batch is over the limit of 4 GiB")
	}
	free := &r.free[bits.Len(uint(size))]
	last := len(*free) - 1
	if last >= 0 {
		b := (*free)[last]
		*free = (*free)[:last]
		if cap(b) >= size {
			return b[:size]
		}
	}
	return make([]byte, size)
}

func (r *recycler) Reallocate(size int, b []byte) []byte {
	larger := r.Allocate(size)
	copy(larger, b)
	return larger
}

func (r *recycler) Free(b []byte) {
	free := &r.free[bits.Len(uint(cap(b)))]
	*free = append(*free, b)
}

func damaged(cause any) error {
	return fault.Data("the Arrow data is damaged, or has a column of a type that Arrow 17 lacks, such as Int128 or decimal32: %v", cause)
}

// recoverDamage is needed because Arrow's reader panics at most damage.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}

// File reads the record batches of an IPC file or stream.
type File struct {
	Schema   *Schema
	source   fault.WatchedFile
	messages messages
	records  *ipc.Reader
}

// Open reads the schema of a file that starts with FileMagic or StreamMagic.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{source: fault.WatchedFile{ReaderAt: r}}
	return f, f.guard(func() (err error) {
		if err := f.messages.open(io.NewSectionReader(&f.source, 0, size)); err != nil {
			return err
		}
		f.records, err = ipc.NewReaderFromMessageReader(&f.messages, ipc.WithAllocator(&recycler{fileSize: size}))
		if err != nil {
			return err
		}
		f.Schema = Flatten(f.records.Schema())
		return nil
	})
}

// Sizes returns the rows of each record batch of a file, without reading it. For a stream it returns nil.
func (f *File) Sizes() (rows []int64, err error) {
	err = f.guard(func() error {
		for _, block := range f.messages.batches {
			m, err := f.messages.read(block)
			if err != nil {
				return err
			}
			rows = append(rows, m.rows())
		}
		return nil
	})
	return rows, err
}

// Batches is some record batches and fields of a File.
type Batches struct {
	// From and To bound the batches; To may lie past the last. A stream must be read from 0.
	From, To int
	Fields   []int
	// MaxBytes is the size over which a batch is read a few rows at a time, with reads of ReadAhead bytes.
	MaxBytes  int64
	ReadAhead int
}

// Scan gives use the rows of the batches, in vectors that are valid only during the call. A File can be scanned once.
func (f *File) Scan(d *Decoder, b Batches, use func(rows int, columns []*column.Vector) error) error {
	f.messages.want(b, f.Schema)
	for {
		var record arrow.Record
		err := f.guard(func() error {
			if f.records.Next() {
				record = f.records.Record()
			}
			return f.records.Err()
		})
		if err != nil || record == nil {
			return err
		}
		if f.messages.large != nil {
			err = f.scanLarge(d, f.messages.large, record, b.Fields, use)
		} else {
			err = d.Scan(f.Schema, record.Columns(), 0, int(record.NumRows()), b.Fields, use)
		}
		if err != nil {
			return err
		}
	}
}

// scanLarge takes the dictionaries and types of a large batch from an empty copy of it.
func (f *File) scanLarge(d *Decoder, large *largeBatch, empty arrow.Record, fields []int, use func(int, []*column.Vector) error) error {
	for left := large.rows; left > 0; {
		rows := int(min(left, large.windowRows))
		left -= int64(rows)
		var columns []arrow.Array
		err := f.guard(func() error {
			columns = large.next(empty, rows)
			return nil
		})
		if err != nil {
			return err
		}
		if err := d.Scan(f.Schema, columns, 0, rows, fields, use); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) guard(read func() error) (err error) {
	defer func() {
		if f.source.Err != nil {
			err = f.source.Err
		}
	}()
	defer recoverDamage(&err)
	if err := read(); err != nil {
		return damaged(err)
	}
	return nil
}
