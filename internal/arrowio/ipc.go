package arrowio

import (
	"bufio"
	"bytes"
	"io"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// The starts of Arrow's file format (Feather 2) and of its stream format.
const (
	FileMagic   = "ARROW1"
	StreamMagic = "\xff\xff\xff\xff"
)

const endOfStream = StreamMagic + "\x00\x00\x00\x00"

// maxBuffer bounds a record batch, and so what a damaged length can allocate.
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
	if last := len(*free) - 1; last >= 0 {
		b := (*free)[last]
		if *free = (*free)[:last]; cap(b) >= size {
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

// File reads the records of an IPC file or stream.
type File struct {
	Schema  *Schema
	source  watchedSource
	section *io.SectionReader
	// A stream has no footer, and is read in turn whatever number is asked for.
	footer []byte
	read   func(number int) (arrow.Record, error)
}

// watchedSource tells a failure of storage from damage, which Arrow's errors do not.
type watchedSource struct {
	io.ReaderAt
	err error
}

func (s *watchedSource) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(p, offset)
	if err != nil {
		s.err = err
	}
	return n, err
}

// Open reads the schema of a file that starts with FileMagic or StreamMagic.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{source: watchedSource{ReaderAt: r}}
	f.section = io.NewSectionReader(&f.source, 0, size)
	return f, f.guard(func() error {
		tail := make([]byte, len(endOfStream))
		if _, err := f.section.ReadAt(tail, size-int64(len(tail))); err != nil {
			return err
		}
		allocator, isFile := ipc.WithAllocator(&recycler{fileSize: size}), bytes.HasSuffix(tail, []byte(FileMagic))
		// Arrow's reader takes a stream that was cut short for a whole one.
		if !isFile && string(tail) != endOfStream {
			return io.ErrUnexpectedEOF
		}
		footer, err := checkSchema(f.section, isFile)
		if err != nil {
			return err
		}
		if isFile {
			file, err := ipc.NewFileReader(f.section, allocator)
			if err != nil {
				return err
			}
			f.Schema, f.footer, f.read = Flatten(file.Schema()), footer, func(number int) (arrow.Record, error) {
				if number == file.NumRecords() {
					return nil, io.EOF
				}
				return file.Record(number)
			}
			return nil
		}
		stream, err := ipc.NewReader(bufio.NewReaderSize(f.section, 64<<10), allocator)
		if err == nil {
			f.Schema, f.read = Flatten(stream.Schema()), func(int) (arrow.Record, error) { return stream.Read() }
		}
		return err
	})
}

// Each gives use records [from, to), or as many as there are. Each is valid only during that call. A stream must be read from 0.
func (f *File) Each(from, to int, use func(arrow.Record) error) error {
	for number := from; number < to; number++ {
		var record arrow.Record
		err := f.guard(func() (err error) {
			if record, err = f.read(number); err == io.EOF { //nolint:errorlint // a wrapped EOF is damage
				record, err = nil, nil
			}
			return err
		})
		if err != nil || record == nil {
			return err
		}
		if err := use(record); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) guard(read func() error) (err error) {
	defer func() {
		if f.source.err != nil {
			err = f.source.err
		}
	}()
	defer recoverDamage(&err)
	if err := read(); err != nil {
		return damaged(err)
	}
	return nil
}
