package nightly

import (
	"bufio"
	"context"
	"io"
	"sort"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// chunkSize is about the size of a block of the annex.
const chunkSize = 1 << 20

// blob is bytes in a spill store, in the chunks in which they were added.
type blob []chunk

type chunk struct {
	store *spill.Store
	block spill.Block
	// end is the offset in the blob after the chunk.
	end int64
}

func (b blob) size() int64 {
	if len(b) == 0 {
		return 0
	}
	return b[len(b)-1].end
}

func (b *blob) add(store *spill.Store, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	block, err := store.Put(data)
	*b = append(*b, chunk{store, block, b.size() + int64(len(data))})
	return err
}

// extend adds the chunks of another blob.
func (b *blob) extend(other blob) {
	start := b.size()
	for _, c := range other {
		c.end += start
		*b = append(*b, c)
	}
}

// each gives use every chunk. It is valid only during that call.
func (b blob) each(use func(data []byte) error) error {
	var buffer []byte
	for _, c := range b {
		data, err := c.store.Get(c.block, &buffer)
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

// store adds the blob to an annex, and joins small chunks.
func (b blob) store(annex *sink.Annex, kind string, bucket int) error {
	var joined []byte
	err := b.each(func(data []byte) error {
		joined = append(joined, data...)
		if len(joined) < chunkSize/2 {
			return nil
		}
		block := joined
		joined = joined[:0]
		return annex.Add(kind, bucket, block)
	})
	if err != nil || len(joined) == 0 {
		return err
	}
	return annex.Add(kind, bucket, joined)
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
	file, err := parquetio.OpenTable(ctx, blobStore{blob: b}, storage.Object{Size: b.size()}, location)
	if err != nil {
		return nil, err
	}
	return sink.Of(file)
}

// blobStore is a store that can only open its one file.
type blobStore struct {
	storage.Store
	blob blob
}

func (s blobStore) Open(context.Context, storage.Object) (storage.File, error) { return s.blob, nil }

// ReadAt implements storage.File.
func (b blob) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > b.size() {
		return 0, fault.Data("the table of a period is cut short")
	}
	var buffer []byte
	next := sort.Search(len(b), func(i int) bool { return b[i].end > offset })
	for rest := p; len(rest) > 0; next++ {
		c := b[next]
		data, err := c.store.Get(c.block, &buffer)
		if err != nil {
			return 0, err
		}
		n := copy(rest, data[int64(len(data))-(c.end-offset):])
		rest = rest[n:]
		offset += int64(n)
	}
	return len(p), nil
}

// Close implements storage.File.
func (blob) Close() error { return nil }
