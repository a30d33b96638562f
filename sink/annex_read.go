package sink

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

var errAnnex = fault.Data("its annex fails its checksum: the file is damaged, or another tool rewrote it; restore it from a copy, or compute it again")

// Blocks returns the index of the annex. It is safe for concurrent use after its first call.
func (r *Result) Blocks(ctx context.Context) (blocks []Block, err error) {
	if r.blocks != nil {
		return r.blocks, nil
	}
	extent := r.Header.Annex
	end := r.file.FooterOffset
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
		blocks[i].offset = offset
		offset += blocks[i].Size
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
	if len(blocks) == 0 {
		return nil
	}
	return r.file.Read(ctx, func(file storage.File) error {
		var packed []byte
		for len(blocks) > 0 && ctx.Err() == nil {
			n, size := adjacent(blocks)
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

// adjacent returns how many of the first blocks one read takes, and their size.
func adjacent(blocks []Block) (n int, size int64) {
	const readSize = 2 << 20
	for n < len(blocks) && size < readSize && blocks[n].offset == blocks[0].offset+size {
		size += blocks[n].Size
		n++
	}
	return n, size
}
