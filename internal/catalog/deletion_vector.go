package catalog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mcbatch/mcbatch/internal/storage"
)

// deletionVector is a bitmap of deleted rows, which Delta and Iceberg store alike.
type deletionVector struct {
	store storage.Store
	table *Table
	// path, offset and size say where it lies, with its length before it and its checksum after it.
	path         string
	offset, size int64
	// inline holds it instead, without those two.
	inline      []byte
	cardinality int64
}

// frameSize is that of the length and the checksum together.
const frameSize = 8

func (v *deletionVector) String() string { return fmt.Sprintf("%s@%d %x", v.path, v.offset, v.inline) }

func (v *deletionVector) rows(ctx context.Context) (*roaring64.Bitmap, error) {
	data := v.inline
	where := "the log of " + v.table.Root
	if data == nil {
		file, err := v.table.stat(ctx, v.store, v.path)
		if err != nil {
			return nil, err
		}
		where = file.Path
		framed, err := storage.ReadRange(ctx, v.store, file.Object, v.offset, v.size)
		if err != nil {
			return nil, err
		}
		data = unframe(framed)
	}
	rows, err := decodeDeletionVector(data)
	if err == nil && rows.GetCardinality() != uint64(v.cardinality) {
		err = fmt.Errorf("it holds %d rows, and should hold %d", rows.GetCardinality(), v.cardinality)
	}
	if err != nil {
		return nil, damaged("a deletion vector in "+where, err)
	}
	return rows, nil
}

// unframe returns nil if the length or the checksum is wrong.
func unframe(framed []byte) []byte {
	if len(framed) < frameSize {
		return nil
	}
	data := framed[4 : len(framed)-4]
	if int(binary.BigEndian.Uint32(framed)) != len(data) || binary.BigEndian.Uint32(framed[len(framed)-4:]) != crc32.ChecksumIEEE(data) {
		return nil
	}
	return data
}

const deletionVectorMagic = "\xd1\xd3\x39\x64"

func decodeDeletionVector(data []byte) (*roaring64.Bitmap, error) {
	bitmap, ok := bytes.CutPrefix(data, []byte(deletionVectorMagic))
	if !ok {
		return nil, errors.New("its length, checksum or magic number is wrong")
	}
	rows := roaring64.New()
	if _, err := rows.ReadPortableFrom(bytes.NewReader(bitmap)); err != nil {
		return nil, err
	}
	return rows, rows.Validate()
}

// decodeZ85 undoes ZeroMQ's base 85, in which Delta's log holds bytes. It returns nil for any other text.
func decodeZ85(text string) []byte {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	if len(text)%5 != 0 {
		return nil
	}
	var data []byte
	for ; text != ""; text = text[5:] {
		var word uint32
		for i := range 5 {
			digit := strings.IndexByte(alphabet, text[i])
			if digit < 0 {
				return nil
			}
			word = word*85 + uint32(digit)
		}
		data = binary.BigEndian.AppendUint32(data, word)
	}
	return data
}
