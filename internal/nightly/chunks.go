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

// chunks is bytes that lie in a spill store, compressed as blocks of an annex are. Most pass from one result to the next as they are.
type chunks []chunk

type chunk struct {
	store *spill.Store
	block spill.Block
	size  int
}

func (b *chunks) add(store *spill.Store, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return b.addPacked(store, sink.Pack(data))
}

func (b *chunks) addPacked(store *spill.Store, packed []byte) error {
	block, err := store.Put(packed)
	*b = append(*b, chunk{store, block, len(packed)})
	return err
}

// each gives use the contents of every chunk, which are valid only during that call.
func (b chunks) each(use func(data []byte) error) error {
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

// eachRange is each for chunks of id ranges.
func (b chunks) eachRange(use func(*episode.IDRange) error) error {
	return b.each(func(data []byte) error { return episode.EachIDRange(data, use) })
}

// store adds the chunks to an annex.
func (b chunks) store(annex *sink.Annex, kind string, bucket int) error {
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

// compactRanges joins the small chunks of id ranges, so that they do not grow in number with every update.
func (b chunks) compactRanges(store *spill.Store) (chunks, error) {
	const smallSize = 16 << 10
	joined := rangeWriter{store: store}
	var small chunks
	for _, c := range b {
		if c.size < smallSize {
			small = append(small, c)
		} else {
			joined.chunks = append(joined.chunks, c)
		}
	}
	if err := small.each(joined.write); err != nil {
		return nil, err
	}
	return joined.close()
}

// writeChunks returns what write writes.
func writeChunks(store *spill.Store, write func(io.Writer) error) (chunks, error) {
	w := &chunkWriter{store: store}
	buffered := bufio.NewWriterSize(w, chunkSize)
	if err := write(buffered); err != nil {
		return nil, err
	}
	err := buffered.Flush()
	return w.chunks, err
}

type chunkWriter struct {
	store  *spill.Store
	chunks chunks
}

func (w *chunkWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, chunkSize) {
		if err := w.chunks.add(w.store, part); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// rangeWriter makes chunks of id ranges, with none across two chunks.
type rangeWriter struct {
	store  *spill.Store
	chunks chunks
	data   []byte
}

func (w *rangeWriter) add(r *episode.IDRange) error {
	w.data = r.AppendValue(r.AppendKey(w.data))
	return w.write(nil)
}

// write adds whole ranges that are already encoded.
func (w *rangeWriter) write(ranges []byte) error {
	w.data = append(w.data, ranges...)
	if len(w.data) < chunkSize {
		return nil
	}
	err := w.chunks.add(w.store, w.data)
	w.data = w.data[:0]
	return err
}

func (w *rangeWriter) close() (chunks, error) {
	err := w.chunks.add(w.store, w.data)
	return w.chunks, err
}

// openResult opens chunks that hold a result.
func (b chunks) openResult(ctx context.Context, location string) (*sink.Result, error) {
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

// unpacked is the contents of chunks as a storage.File.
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
