package ledger

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// IDSorter sorts id ranges by their first id, on disk if need be.
type IDSorter struct{ sorter *spill.Sorter }

// NewIDSorter returns a sorter that keeps its ranges in store.
func NewIDSorter(store *spill.Store) IDSorter { return IDSorter{spill.NewSorter(store)} }

// Buffer returns a buffer that takes about that many bytes.
func (s IDSorter) Buffer(size int) *IDBuffer { return &IDBuffer{sorted: s.sorter.Buffer(size)} }

// Each gives use the ranges in order. All buffers must have been flushed.
func (s IDSorter) Each(ctx context.Context, use func(*episode.IDRange) error) error {
	var next episode.IDRange
	return s.sorter.Each(ctx, func(key, value []byte) error {
		if _, err := next.Read(key, value); err != nil {
			return err
		}
		return use(&next)
	})
}

// Sweep is Each, but before it visits a range it has it meet every earlier one that holds its first id.
func (s IDSorter) Sweep(ctx context.Context, meet func(earlier, next *episode.IDRange) error, visit func(*episode.IDRange) error) error {
	var active []episode.IDRange
	return s.Each(ctx, func(next *episode.IDRange) error {
		active = slices.DeleteFunc(active, func(earlier episode.IDRange) bool { return earlier.End().Compare(next.ID) < 0 })
		for i := range active {
			if err := meet(&active[i], next); err != nil {
				return err
			}
		}
		active = append(active, *next)
		return visit(next)
	})
}

// IDBuffer takes the ranges of one goroutine.
type IDBuffer struct {
	sorted *spill.Buffer
	// last is held back, so that the next range may extend it.
	last       episode.IDRange
	hasLast    bool
	key, value []byte
}

// Add adds a copy of a range.
func (b *IDBuffer) Add(r *episode.IDRange) error {
	err := b.release()
	b.last = *r
	b.hasLast = true
	return err
}

// Extend is Add, but makes one range of consecutive ids that are alike.
func (b *IDBuffer) Extend(r *episode.IDRange) error {
	if b.hasLast && b.last.Absorb(r) {
		return nil
	}
	return b.Add(r)
}

// Last returns the range that was added last, or nil. The caller may change it.
func (b *IDBuffer) Last() *episode.IDRange {
	if !b.hasLast {
		return nil
	}
	return &b.last
}

func (b *IDBuffer) release() error {
	if !b.hasLast {
		return nil
	}
	b.hasLast = false
	b.key = b.last.AppendKey(b.key[:0])
	b.value = b.last.AppendValue(b.value[:0])
	return b.sorted.Add(b.key, b.value)
}

// Flush hands over all that the buffer holds.
func (b *IDBuffer) Flush() error {
	if err := b.release(); err != nil {
		return err
	}
	return b.sorted.Flush()
}

// Cover widens the ids and orders of a range to hold those of the next, which starts within it.
func Cover(r, next *episode.IDRange) {
	r.More = max(r.More, next.End().Low-r.ID.Low)
	r.From = min(r.From, next.From)
	r.Last = max(r.Last, next.Last)
	r.Until = max(r.Until, next.Until)
}
