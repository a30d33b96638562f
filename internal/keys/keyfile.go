package keys

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/spill"
)

const (
	pageSize = 4 << 10
	// writeSize is how many bytes of keys wait for one write.
	writeSize   = 16 * pageSize
	cachedPages = 256
)

// keyFile holds keys one after the other, each after its length. It is safe for concurrent use.
type keyFile struct {
	file spill.File
	// tail follows the bytes that are written, which are whole pages.
	mutex   sync.Mutex
	written int64
	tail    []byte
	// cache is direct-mapped. It spares most reads, as keys are mostly read in the order in which they came.
	cache [cachedPages]cachedPage
}

type cachedPage struct {
	sync.Mutex
	number int64
	data   []byte
}

// add returns the offset of the key.
func (f *keyFile) add(key []byte) (offset int64, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	offset = f.written + int64(len(f.tail))
	f.tail = binary.LittleEndian.AppendUint32(f.tail, uint32(len(key)))
	f.tail = append(f.tail, key...)
	if len(f.tail) < writeSize {
		return offset, nil
	}
	whole := len(f.tail) / pageSize * pageSize
	err = f.file.WriteAt(f.tail[:whole], f.written)
	f.written += int64(whole)
	f.tail = slices.Delete(f.tail, 0, whole)
	return offset, err
}

// appendKey adds the key at an offset to dst.
func (f *keyFile) appendKey(dst []byte, offset int64) ([]byte, error) {
	var length [4]byte
	if err := f.read(length[:], offset); err != nil {
		return dst, err
	}
	start := len(dst)
	dst = append(dst, make([]byte, binary.LittleEndian.Uint32(length[:]))...)
	return dst, f.read(dst[start:], offset+int64(len(length)))
}

func (f *keyFile) read(dst []byte, offset int64) error {
	for len(dst) > 0 && !f.readTail(dst, offset) {
		n, err := f.readPage(dst, offset)
		if err != nil {
			return err
		}
		dst = dst[n:]
		offset += int64(n)
	}
	return nil
}

// readTail fills dst and reports true, unless the offset lies in the file.
func (f *keyFile) readTail(dst []byte, offset int64) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if offset < f.written {
		return false
	}
	copy(dst, f.tail[offset-f.written:])
	return true
}

// readPage copies from the offset up to the end of its page, and returns how many bytes that are.
func (f *keyFile) readPage(dst []byte, offset int64) (int, error) {
	number := offset / pageSize
	page := &f.cache[number%cachedPages]
	page.Lock()
	defer page.Unlock()
	if len(page.data) == 0 || page.number != number {
		page.number = number
		page.data = slices.Grow(page.data[:0], pageSize)
		if err := f.file.ReadAt(page.data[:pageSize], number*pageSize); err != nil {
			return 0, err
		}
		page.data = page.data[:pageSize]
	}
	return copy(dst, page.data[offset%pageSize:]), nil
}
