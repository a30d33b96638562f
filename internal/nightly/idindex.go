package nightly

import (
	"slices"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// idFilter is a Bloom filter with one hash. It is safe for concurrent use.
type idFilter [1 << 18]atomic.Uint64

func (f *idFilter) bitOf(id episode.ID) (*atomic.Uint64, uint64) {
	hash := id.Hash()
	return &f[hash%uint64(len(f))], 1 << (hash >> 58)
}

func (f *idFilter) add(id episode.ID) {
	word, bit := f.bitOf(id)
	word.Or(bit)
}

// mayHave is false only if the id was not added.
func (f *idFilter) mayHave(id episode.ID) bool {
	word, bit := f.bitOf(id)
	return word.Load()&bit != 0
}

// idIndex finds id ranges by id, in a spill store, so that there may be any number. The zero value is empty.
// Its ranges come in order of id, and two of them either start at the same id or share none.
type idIndex struct {
	store  *spill.Store
	blocks []spill.Block
	// ends holds the last id of each block.
	ends []episode.ID
	// filter spares most ids the search. It does not cover ranges of several ids, which hasWide tells of.
	filter  *idFilter
	hasWide bool

	// data is the block that is being filled, and last its last id.
	data []byte
	last episode.ID
}

func (x *idIndex) add(r *episode.IDRange) error {
	const blockSize = 1900 // just under a page of the store
	if len(x.data) >= blockSize && r.ID.Compare(x.last) > 0 {
		if err := x.flush(); err != nil {
			return err
		}
	}
	if x.filter == nil {
		x.filter = new(idFilter)
	}
	x.filter.add(r.ID)
	x.hasWide = x.hasWide || r.More > 0
	x.data = r.AppendValue(r.AppendKey(x.data))
	x.last = r.End()
	return nil
}

// flush must follow the last add.
func (x *idIndex) flush() error {
	if len(x.data) == 0 {
		return nil
	}
	block, err := x.store.Put(x.data)
	x.blocks = append(x.blocks, block)
	x.ends = append(x.ends, x.last)
	x.data = x.data[:0]
	return err
}

func (x *idIndex) each(use func(*episode.IDRange) error) error {
	var buffer []byte
	for _, block := range x.blocks {
		data, err := x.store.Get(block, &buffer)
		if err != nil {
			return err
		}
		if err := episode.EachIDRange(data, use); err != nil {
			return err
		}
	}
	return nil
}

// idFinder has one goroutine's buffers for looking up ids.
type idFinder struct {
	buffer []byte
	found  []episode.IDRange
	// err is the first failure of the store, after which ids may be missed.
	err error
}

// find returns the ranges that hold an id. They are valid until the next call.
func (f *idFinder) find(x *idIndex, id episode.ID) []episode.IDRange {
	if x.filter == nil || !x.hasWide && !x.filter.mayHave(id) || f.err != nil {
		return nil
	}
	at, _ := slices.BinarySearchFunc(x.ends, id, episode.ID.Compare)
	if at == len(x.ends) {
		return nil
	}
	f.found = f.found[:0]
	var data []byte
	data, f.err = x.store.Get(x.blocks[at], &f.buffer)
	var r episode.IDRange
	for len(data) > 0 && f.err == nil {
		data, f.err = r.Read(data[:episode.IDRangeKeySize], data[episode.IDRangeKeySize:])
		if r.ID.Compare(id) > 0 {
			break
		}
		if r.End().Compare(id) >= 0 {
			f.found = append(f.found, r)
		}
	}
	return f.found
}
