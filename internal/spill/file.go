package spill

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// File is a temporary file in Dir, which is created at the first write. It is safe for concurrent use.
type File struct {
	Dir string

	once    sync.Once
	file    *os.File
	err     error
	written atomic.Int64
}

// Append writes data at the end, and returns where. A file takes either Append or WriteAt.
func (f *File) Append(data []byte) (offset int64, err error) {
	offset = f.written.Add(int64(len(data))) - int64(len(data))
	return offset, f.write(data, offset)
}

// WriteAt writes data at an offset.
func (f *File) WriteAt(data []byte, offset int64) error {
	f.written.Add(int64(len(data)))
	return f.write(data, offset)
}

func (f *File) write(data []byte, offset int64) error {
	f.once.Do(func() {
		f.file, f.err = os.CreateTemp(f.Dir, "mcbatch-spill-")
		if f.err == nil { // with no name, the file goes away however the process ends
			f.err = os.Remove(f.file.Name())
		}
	})
	if f.err != nil {
		return f.describe(f.err)
	}
	_, err := f.file.WriteAt(data, offset)
	return f.describe(err)
}

// ReadAt fills data with what was written at an offset.
func (f *File) ReadAt(data []byte, offset int64) error {
	_, err := f.file.ReadAt(data, offset)
	return f.describe(err)
}

// Written is the number of bytes written.
func (f *File) Written() int64 { return f.written.Load() }

// Close frees the disk space.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is needed
	}
}

func (f *File) describe(err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot spill to %s: %w; free some space, or change --spill-dir or --memory", f.Dir, err)
}
