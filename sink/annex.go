package sink

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spill"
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
	index  []byte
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

// seal orders the blocks and makes their index, which completes the annex.
func (a *Annex) seal() (*Extent, error) {
	slices.SortStableFunc(a.blocks, func(x, y Block) int { return cmp.Or(cmp.Compare(x.Kind, y.Kind), x.Bucket-y.Bucket) })
	index, err := json.Marshal(a.blocks)
	if err != nil {
		return nil, err
	}
	a.index = Pack(index)
	extent := &Extent{Size: int64(len(a.index)), IndexSize: int64(len(a.index)), IndexChecksum: Checksum(a.index)}
	for _, block := range a.blocks {
		extent.Size += block.Size
	}
	return extent, nil
}

// write writes a sealed annex, and frees its blocks.
func (a *Annex) write(out io.Writer) error {
	var buffer []byte
	for i := range a.blocks {
		data, err := a.Store.Take(&a.blocks[i].data, &buffer)
		if err != nil {
			return err
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	_, err := out.Write(a.index)
	return err
}
