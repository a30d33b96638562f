package nightly

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// chunkSize is about the size of a block of the annex.
const chunkSize = 1 << 20

// blob is compressed chunks of bytes in a spill store. Most pass from one result to the next as they are.
type blob []chunk

type chunk struct {
	store *spill.Store
	block spill.Block
	size  int64
}

func (b blob) size() (size int64) {
	for _, c := range b {
		size += c.size
	}
	return size
}

func (b *blob) add(store *spill.Store, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return b.addPacked(store, sink.Pack(data))
}

func (b *blob) addPacked(store *spill.Store, packed []byte) error {
	block, err := store.Put(packed)
	*b = append(*b, chunk{store, block, int64(len(packed))})
	return err
}

// each gives use the contents of every chunk, which are valid only during that call.
func (b blob) each(use func(data []byte) error) error {
	var buffer, data []byte
	for _, c := range b {
		packed, err := c.store.Get(c.block, &buffer)
		if err != nil {
			return err
		}
		data, err = sink.Unpack(data[:0], packed)
		if err != nil {
			return err
		}
		if err := use(data); err != nil {
			return err
		}
	}
	return nil
}

// eachRange is each for a blob of id ranges.
func (b blob) eachRange(use func(*episode.IDRange) error) error {
	return b.each(func(data []byte) error { return episode.EachIDRange(data, use) })
}

// store adds the blob to an annex.
func (b blob) store(annex *sink.Annex, kind string, bucket int) error {
	var buffer []byte
	for _, c := range b {
		packed, err := c.store.Get(c.block, &buffer)
		if err != nil {
			return err
		}
		if err := annex.AddPacked(kind, bucket, packed); err != nil {
			return err
		}
	}
	return nil
}

// joinRanges returns a blob of id ranges with its small chunks joined, so that they do not grow in number with every update.
func joinRanges(store *spill.Store, b blob) (blob, error) {
	const small = 16 << 10
	var joined rangeWriter
	var rest blob
	for _, c := range b {
		if c.size < small {
			rest = append(rest, c)
		} else {
			joined.blob = append(joined.blob, c)
		}
	}
	if err := rest.eachRange(func(r *episode.IDRange) error { return joined.add(store, r) }); err != nil {
		return nil, err
	}
	err := joined.flush(store)
	return joined.blob, err
}

// writeBlob returns what write writes.
func writeBlob(store *spill.Store, write func(io.Writer) error) (blob, error) {
	w := &blobWriter{store: store}
	buffered := bufio.NewWriterSize(w, chunkSize)
	if err := write(buffered); err != nil {
		return nil, err
	}
	err := buffered.Flush()
	return w.blob, err
}

type blobWriter struct {
	store *spill.Store
	blob  blob
}

func (w *blobWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), chunkSize)
		if err := w.blob.add(w.store, rest[:n]); err != nil {
			return 0, err
		}
		rest = rest[n:]
	}
	return len(data), nil
}

// rangeWriter adds id ranges to a blob, with none across two chunks.
type rangeWriter struct {
	blob blob
	data []byte
}

func (w *rangeWriter) add(store *spill.Store, r *episode.IDRange) error {
	w.data = r.AppendValue(r.AppendKey(w.data))
	if len(w.data) < chunkSize {
		return nil
	}
	return w.flush(store)
}

func (w *rangeWriter) flush(store *spill.Store) error {
	err := w.blob.add(store, w.data)
	w.data = w.data[:0]
	return err
}

// openResult opens a blob that holds a result.
func (b blob) openResult(ctx context.Context, location string) (*sink.Result, error) {
	file := &unpacked{store: b[0].store}
	err := b.each(func(data []byte) error {
		block, err := file.store.Put(data)
		file.size += int64(len(data))
		file.blocks = append(file.blocks, block)
		file.ends = append(file.ends, file.size)
		return err
	})
	if err != nil {
		return nil, err
	}
	table, err := parquetio.OpenTable(ctx, oneFile{file: file}, storage.Object{Size: file.size}, location)
	if err != nil {
		return nil, err
	}
	return sink.Of(table)
}

// oneFile is a store that can only open its one file.
type oneFile struct {
	storage.Store
	file storage.File
}

func (s oneFile) Open(context.Context, storage.Object) (storage.File, error) { return s.file, nil }

// unpacked is the contents of a blob as a storage.File.
type unpacked struct {
	store  *spill.Store
	blocks []spill.Block
	// ends holds the offset after each block.
	ends []int64
	size int64
}

func (f *unpacked) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > f.size {
		return 0, fault.Data("the table of a period is cut short")
	}
	var buffer []byte
	next, _ := slices.BinarySearch(f.ends, offset+1)
	for rest := p; len(rest) > 0; next++ {
		data, err := f.store.Get(f.blocks[next], &buffer)
		if err != nil {
			return 0, err
		}
		n := copy(rest, data[int64(len(data))-(f.ends[next]-offset):])
		rest = rest[n:]
		offset += int64(n)
	}
	return len(p), nil
}

func (*unpacked) Close() error { return nil }
