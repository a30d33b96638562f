package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// The kinds of block in every annex. An estimator may add its own.
const (
	SourcesBlock = "sources"
	IDsBlock     = "ids"
	StepsBlock   = "steps"
)

// Extent locates an annex, which ends with its index where the footer starts.
type Extent struct {
	Size          int64  `json:"size"`
	IndexSize     int64  `json:"index_size"`
	IndexChecksum string `json:"index_checksum"`
}

// Block is an entry of an annex's index. Blocks lie one after the other, each compressed with zstd.
type Block struct {
	Kind string `json:"kind"`
	// Bucket is the top byte of the hash of the ids in a block of steps.
	Bucket   int    `json:"bucket,omitempty"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`

	offset int64
	data   spill.Block
}

// Source is an object that went into a result.
type Source struct {
	// Name is the absolute path as it was listed. URL is given if symbolic links lead elsewhere.
	Name    string `json:"name"`
	URL     string `json:"url,omitempty"`
	Size    int64  `json:"size"`
	Version string `json:"version"`
	// Groups holds the ranges [from, to) of the row groups that were read.
	Groups [][2]int `json:"groups,omitempty"`
}

// Location is the canonical URL.
func (s *Source) Location() string { return cmp.Or(s.URL, s.Name) }

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(4<<30)) // only options can make it fail
	return d
})

// Annex gathers the blocks of an annex before the table is written. Add is safe for concurrent use.
type Annex struct {
	Store  *spill.Store
	mutex  sync.Mutex
	blocks []Block
}

// Add adds a block.
func (a *Annex) Add(kind string, bucket int, data []byte) error {
	return a.AddPacked(kind, bucket, Pack(data))
}

// Pack compresses the contents of a block.
func Pack(data []byte) []byte { return parquetio.Zstd().EncodeAll(data, make([]byte, 0, len(data)+64)) }

// Unpack undoes Pack, and adds to dst.
func Unpack(dst, packed []byte) ([]byte, error) {
	data, err := decoder().DecodeAll(packed, dst)
	if err != nil {
		return nil, errAnnex
	}
	return data, nil
}

// AddPacked adds a block that is compressed already.
func (a *Annex) AddPacked(kind string, bucket int, packed []byte) error {
	stored, err := a.Store.Put(packed)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.blocks = append(a.blocks, Block{Kind: kind, Bucket: bucket, Size: int64(len(packed)), Checksum: Checksum(packed), data: stored})
	return err
}

// AddSources adds the list of sources, whose numbers are those in the places of open steps.
func (a *Annex) AddSources(sources []Source) error {
	encoded, err := json.Marshal(sources)
	if err != nil {
		return err
	}
	return a.Add(SourcesBlock, 0, encoded)
}

// seal orders the blocks, and returns the annex's extent and a function that writes it.
func (a *Annex) seal() (*Extent, func(io.Writer) error, error) {
	slices.SortStableFunc(a.blocks, func(x, y Block) int { return cmp.Or(cmp.Compare(x.Kind, y.Kind), x.Bucket-y.Bucket) })
	index, err := json.Marshal(a.blocks)
	index = parquetio.Zstd().EncodeAll(index, nil)
	extent := &Extent{Size: int64(len(index)), IndexSize: int64(len(index)), IndexChecksum: Checksum(index)}
	for _, block := range a.blocks {
		extent.Size += block.Size
	}
	return extent, func(out io.Writer) error {
		var buffer []byte
		for i := range a.blocks {
			data, err := a.Store.Take(&a.blocks[i].data, &buffer)
			if err == nil {
				_, err = out.Write(data)
			}
			if err != nil {
				return err
			}
		}
		_, err := out.Write(index)
		return err
	}, err
}

var errAnnex = fault.Data("its annex fails its checksum: the file is damaged, or another tool rewrote it; restore it from a copy, or compute it again")

// Blocks returns the index of the annex. It is safe for concurrent use after its first call.
func (r *Result) Blocks(ctx context.Context) (blocks []Block, err error) {
	if r.blocks != nil {
		return r.blocks, nil
	}
	extent, end := r.Header.Annex, r.file.FooterOffset
	if extent == nil {
		return nil, fault.Data("%s has no annex, so nothing can be added to it; compute it again without --no-annex, and for --method td or bootstrap with --partial", r.Location)
	}
	if extent.IndexSize < 0 || extent.IndexSize > extent.Size || extent.Size > end {
		return nil, r.file.Blame(errAnnex)
	}
	index := []Block{{offset: end - extent.IndexSize, Size: extent.IndexSize, Checksum: extent.IndexChecksum}}
	if err := r.ReadBlocks(ctx, index, func(data []byte) error { return r.decode(data, &blocks) }); err != nil {
		return nil, err
	}
	offset := end - extent.Size
	for i := range blocks {
		blocks[i].offset, offset = offset, offset+blocks[i].Size
		if blocks[i].Size < 0 || offset > end {
			return nil, r.file.Blame(errAnnex)
		}
	}
	r.blocks = blocks
	return blocks, nil
}

func (r *Result) decode(data []byte, into any) error {
	if json.Unmarshal(data, into) != nil {
		return r.file.Blame(errAnnex)
	}
	return nil
}

// OfKind returns the blocks of one kind.
func OfKind(blocks []Block, kind string) []Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b Block) bool { return b.Kind != kind })
}

// ReadKind gives use the checked contents of each block of one kind.
func (r *Result) ReadKind(ctx context.Context, kind string, use func(data []byte) error) error {
	blocks, err := r.Blocks(ctx)
	if err != nil {
		return err
	}
	return r.ReadBlocks(ctx, OfKind(blocks, kind), use)
}

// Damaged returns the error for a part of the file that cannot be decoded.
func (r *Result) Damaged(err error) error { return fault.Data("%s is damaged: %w", r.Location, err) }

// Sources reads the list of sources.
func (r *Result) Sources(ctx context.Context, blocks []Block) (sources []Source, err error) {
	err = r.ReadBlocks(ctx, OfKind(blocks, SourcesBlock), func(data []byte) error { return r.decode(data, &sources) })
	return sources, err
}

// ReadBlocks gives use the checked contents of each block. Neighbours share a read.
func (r *Result) ReadBlocks(ctx context.Context, blocks []Block, use func(data []byte) error) error {
	var data []byte
	return r.ReadPacked(ctx, blocks, func(_ Block, packed []byte) (err error) {
		data, err = Unpack(data[:0], packed)
		if err != nil {
			return r.file.Blame(err)
		}
		return use(data)
	})
}

// ReadPacked is ReadBlocks, without decompressing them.
func (r *Result) ReadPacked(ctx context.Context, blocks []Block, use func(block Block, packed []byte) error) error {
	const readSize = 2 << 20
	if len(blocks) == 0 {
		return nil
	}
	return r.file.Read(ctx, func(file storage.File) error {
		var packed []byte
		for len(blocks) > 0 && ctx.Err() == nil {
			n, size := 1, blocks[0].Size
			for ; n < len(blocks) && size < readSize && blocks[n].offset == blocks[0].offset+size; n++ {
				size += blocks[n].Size
			}
			packed = slices.Grow(packed[:0], int(size))[:size]
			if _, err := file.ReadAt(packed, blocks[0].offset); err != nil {
				return err
			}
			for _, block := range blocks[:n] {
				stored := packed[block.offset-blocks[0].offset:][:block.Size]
				if Checksum(stored) != block.Checksum {
					return r.file.Blame(errAnnex)
				}
				if err := use(block, stored); err != nil {
					return err
				}
			}
			blocks = blocks[n:]
		}
		return ctx.Err()
	})
}
