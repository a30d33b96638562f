package arrowio

import (
	"bytes"
	"encoding/binary"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/mcbatch/mcbatch/internal/column"
)

// The places of fields in Arrow's tables Footer and RecordBatch, and the sizes of its structs Block and Buffer.
const (
	footerBatches                               = 10
	batchLength, batchBuffers, batchCompression = 4, 8, 10
	blockSize, bufferSize                       = 24, 16
)

// Sizes returns the rows of each record, without reading it. It returns nil where workers cannot share the file:
// for a stream, a single record, or one that takes over maxBytes of memory.
func (f *File) Sizes(maxBytes int64) (rows []int64, err error) {
	if f.footer == nil {
		return nil, nil
	}
	err = f.guard(func() error {
		footer, message := root(f.footer), []byte(nil)
		blocks := structs(footer, footerBatches, blockSize)
		for i := 0; i < len(blocks) && len(blocks) > 1; i++ {
			start, length, size := footer.GetInt64(blocks[i]), int64(footer.GetUint32(blocks[i]+8)), footer.GetInt64(blocks[i]+16)
			message = column.Resize(message, int(min(length, f.section.Size())))
			if _, err := f.section.ReadAt(message, start); err != nil {
				return err
			}
			batch := member(root(bytes.TrimPrefix(message, []byte(StreamMagic))[4:]), messageHeader) // before Arrow 0.15, there was no marker
			if rows = append(rows, batch.GetInt64Slot(batchLength, 0)); uint64(rows[i]) > 8*maxBuffer {
				panic("a record batch has an impossible number of rows")
			}
			if expanded, err := expandedSize(batch, io.NewSectionReader(f.section, start+length, size)); err != nil || size+expanded > maxBytes {
				rows = nil
				return err
			}
		}
		return nil
	})
	return rows, err
}

// expandedSize adds up the sizes that the compressed buffers of a record say they have.
func expandedSize(batch flatbuffers.Table, body io.ReaderAt) (total int64, err error) {
	if batch.Offset(batchCompression) == 0 {
		return 0, nil
	}
	var prefix [8]byte
	for _, buffer := range structs(batch, batchBuffers, bufferSize) {
		if stored := batch.GetInt64(buffer + 8); stored > 0 {
			if _, err := body.ReadAt(prefix[:], batch.GetInt64(buffer)); err != nil {
				return 0, err
			}
			total += max(int64(binary.LittleEndian.Uint64(prefix[:])), stored) // it is -1 for one that stayed as it was
		}
	}
	return total, nil
}

// structs returns where each entry of a list of structs lies. It panics at damage.
func structs(table flatbuffers.Table, field flatbuffers.VOffsetT, size int) (places []flatbuffers.UOffsetT) {
	at := flatbuffers.UOffsetT(table.Offset(field))
	for i := 0; at != 0 && i < table.VectorLen(at); i++ {
		if size*i > len(table.Bytes) {
			panic("a list has more entries than bytes for them")
		}
		places = append(places, table.Vector(at)+flatbuffers.UOffsetT(size*i))
	}
	return places
}
