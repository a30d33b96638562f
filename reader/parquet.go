package reader

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// splitTasks is how many tasks' worth of rows a local row group must have to be shared among workers.
const splitTasks = 16

// parquetSource is a Parquet file. A split is rows [From, To) of a row group.
type parquetSource struct {
	file   *parquetio.File
	size   int64
	remote bool
	pages  *pageBudget
}

func openParquet(c *candidate) (Source, error) {
	file, err := parquetio.ReadFooter(c, c.Size)
	if errors.Is(err, fault.ErrData) {
		head, readErr := c.head()
		if readErr != nil || !bytes.HasPrefix(head, []byte("PAR")) {
			return nil, readErr
		}
	}
	if err != nil {
		return nil, err
	}
	_, own := file.Metadata[spec.FooterKey]
	switch {
	case own && c.Below == "":
		return nil, fault.Data("it is an output of batch, not a log; use batch show or batch merge")
	case own:
		return nil, errNotData
	case file.Rows() > episode.MaxObjectRows:
		return nil, errTooManyRows
	}
	file.Metadata = nil
	if previous, ok := c.previous.(*parquetSource); ok {
		file.ShareSchema(previous.file)
	}
	return &parquetSource{file: file, size: c.Size, remote: storage.Remote(c.URL), pages: c.pages}, nil
}

func (p *parquetSource) Fields() []column.Field { return p.file.Fields }

func (p *parquetSource) Groups() []int64 {
	if p.file.Rows() == 0 {
		return nil
	}
	middles := column.Fill(nil, p.size/2, len(p.file.Groups))
	for g, group := range p.file.Groups {
		if len(group.Chunks) > 0 {
			last := group.Chunks[len(group.Chunks)-1]
			middles[g] = min(max((group.Chunks[0].Offset+last.Offset+last.Size)/2, 0), p.size-1)
		}
	}
	return middles
}

func (p *parquetSource) Bounds(group, field int) (column.Range, bool) {
	return p.file.Bounds(group, field)
}

func (p *parquetSource) Splits(r Request) (splits []Split) {
	hasLists := slices.ContainsFunc(r.Columns, func(c int) bool { return p.file.Fields[c].Type.Depth > 0 })
	var firstRow int64
	for _, group := range p.file.Groups[:r.From] {
		firstRow += group.Rows
	}
	for g := r.From; g < r.To; g++ {
		group := p.file.Groups[g]
		if group.Rows == 0 {
			continue
		}
		var size int64
		values := group.Rows
		extents := make([]Extent, len(r.Columns))
		for i, c := range r.Columns {
			chunk := group.Chunks[c]
			extents[i] = Extent{chunk.Offset, chunk.Size}
			size += chunk.Size
			values = max(values, chunk.Values)
		}
		pieces := int64(1)
		if !hasLists && !p.remote {
			pieces = min(group.Rows/(splitTasks*r.TaskRows)+1, 4*int64(r.Workers))
		}
		for i := range pieces {
			from := group.Rows * i / pieces
			splits = append(splits, Split{Group: g, FirstRow: firstRow + from, From: from, To: group.Rows * (i + 1) / pieces,
				Values: values / pieces, Bytes: size / pieces, Extents: extents})
		}
		firstRow += group.Rows
	}
	return splits
}

func (*parquetSource) NewDecoder() Decoder { return new(parquetDecoder) }

type parquetDecoder struct{ parquetio.Decoder }

func (d *parquetDecoder) Decode(r Read, use BatchFunc) error {
	source := r.Source.(*parquetSource)
	for _, s := range r.Splits {
		slice := parquetio.Slice{File: source.file, Group: s.Group, Columns: r.Columns, From: s.From, To: s.To}
		decoder, release := source.pages.reserve(r.File, slice)
		err := cmp.Or(decoder, &d.Decoder).Scan(r.File, r.ReadAhead, slice, use.numbered(s.FirstRow))
		release()
		if err != nil {
			return err
		}
	}
	return nil
}

// pageBudget makes workers take turns where their pages would not fit in memory together.
// Large pages that cannot be streamed, such as dictionaries, are decompressed whole.
type pageBudget struct {
	free *semaphore.Weighted
	// A worker keeps up to share bytes of pages without asking.
	total, share int64
	// decoders hands the large buffers from one turn to the next.
	decoders chan *parquetio.Decoder
}

func newPageBudget(o Opener) *pageBudget {
	if o.PageMemory == 0 || o.Workers == 1 {
		return nil
	}
	return &pageBudget{free: semaphore.NewWeighted(o.PageMemory), total: o.PageMemory, share: o.PageMemory / int64(o.Workers),
		decoders: make(chan *parquetio.Decoder, o.Workers)}
}

// reserve waits until the pages of a slice fit, and returns a decoder for them. That is nil if they fit in the worker's own share.
func (b *pageBudget) reserve(file io.ReaderAt, s parquetio.Slice) (_ *parquetio.Decoder, release func()) {
	var size int64
	for _, c := range s.Columns {
		chunk := s.File.Groups[s.Group].Chunks[c]
		size += chunk.Size + chunk.Uncompressed
	}
	if b != nil && size > b.share {
		size, _ = parquetio.PageBytes(file, s) // the scan meets the same error
	}
	if b == nil || size <= b.share {
		return nil, func() {}
	}
	size = min(size, b.total)
	_ = b.free.Acquire(context.Background(), size) // those that hold the budget stop when the job does
	decoder := new(parquetio.Decoder)
	select {
	case decoder = <-b.decoders:
	default:
	}
	return decoder, func() {
		b.decoders <- decoder
		b.free.Release(size)
	}
}
