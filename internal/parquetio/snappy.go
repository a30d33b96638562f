package parquetio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"
)

// Google's Snappy compresses each fragment of this size on its own, to at most maxStoredFragment bytes.
const (
	snappyFragment    = 64 << 10
	maxStoredFragment = 32 + snappyFragment + snappyFragment/6
)

// snappyReader decompresses a Snappy block a fragment at a time, which the library does not offer.
// The format lets a copy reach into an earlier fragment. A block that does so is decompressed whole.
type snappyReader struct {
	stored *bufio.Reader
	page   *io.SectionReader
	// The block decompresses to size bytes. decoded of them are done, and end with those in unread.
	size, decoded int
	unread        []byte

	block, buffer []byte
}

// newSnappyReader reads a page through stored, whose buffer must hold a fragment.
func newSnappyReader(stored *bufio.Reader, page *io.SectionReader, size int) (*snappyReader, error) {
	stated, err := binary.ReadUvarint(stored)
	if err == nil && stated != uint64(size) {
		err = errWrongSize
	}
	return &snappyReader{stored: stored, page: page, size: size}, err
}

func (r *snappyReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.decoded == r.size {
			return 0, r.end()
		}
		if err := r.decodeNext(); err != nil {
			return 0, err
		}
		r.decoded += len(r.unread)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// end returns io.EOF unless the block has bytes left over.
func (r *snappyReader) end() error {
	if _, err := r.stored.Peek(1); err != nil {
		return err
	}
	return snappy.ErrCorrupt
}

func (r *snappyReader) decodeNext() error {
	data, err := r.stored.Peek(maxStoredFragment)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	size := min(snappyFragment, r.size-r.decoded)
	data = data[:storedLength(data, size)]
	r.block = binary.AppendUvarint(r.block[:0], uint64(size))
	r.block = append(r.block, data...)
	r.buffer, err = snappy.Decode(r.buffer, r.block)
	if err != nil {
		return r.decodeRest()
	}
	r.unread = r.buffer
	_, err = r.stored.Discard(len(data))
	return err
}

func (r *snappyReader) decodeRest() error {
	block := make([]byte, r.page.Size())
	if _, err := r.page.ReadAt(block, 0); err != nil {
		return err
	}
	whole, err := snappy.Decode(nil, block)
	if err != nil {
		return err
	}
	r.unread = whole[r.decoded:]
	_, err = io.Copy(io.Discard, r.stored) // it feeds the page's checksum
	return err
}

// storedLength returns how many bytes of data hold the elements that decompress to size bytes, or to a few more.
// The low two bits of an element's first byte are 0 for a literal, and otherwise say how long a copy's offset is.
func storedLength(data []byte, size int) int {
	const longestInTag = 60
	at := 0
	for size > 0 && at < len(data) {
		tag := data[at]
		at++
		length := int(tag>>2) + 1
		switch tag & 3 {
		case 0:
			if length > longestInTag {
				var number [8]byte
				at += copy(number[:length-longestInTag], data[at:])
				length = int(binary.LittleEndian.Uint64(number[:])) + 1
			}
			at += length
		case 1:
			length = int(tag>>2&7) + 4
			at++
		case 2:
			at += 2
		case 3:
			at += 4
		}
		size -= length
	}
	return min(at, len(data))
}
