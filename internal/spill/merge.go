package spill

import (
	"context"
	"slices"
)

const (
	// maxFanIn bounds the runs that are merged at once, and so the memory of a merge, which holds a block of each.
	maxFanIn = 1024
	// slabMarks makes a slab about as large as the processor's cache.
	slabMarks = 8
)

// Merge cuts all runs at the same keys, into slabs that can be sorted at the same time. Equal keys share a slab.
type Merge struct {
	store   *Store
	cursors []cursor
	// bounds holds the key before which each slab that is left ends.
	bounds [][]byte
}

type cursor struct {
	blocks       []Block
	rest, buffer []byte
}

// Merge starts a merge. All buffers must have been flushed. It may be called again, once the last merge is no longer used.
func (s *Sorter) Merge(ctx context.Context) (*Merge, error) {
	for len(s.runs) > maxFanIn {
		longer := s.Run()
		count := min(maxFanIn, len(s.runs)-maxFanIn+1)
		if err := s.merge(s.runs[:count]).each(ctx, longer.Add); err != nil {
			return nil, err
		}
		s.runs = s.runs[count:]
		if err := longer.Close(); err != nil {
			return nil, err
		}
	}
	return s.merge(s.runs), nil
}

func (s *Sorter) merge(runs []run) *Merge {
	m := &Merge{store: s.store}
	var marks []string
	for _, r := range runs {
		m.cursors = append(m.cursors, cursor{blocks: r.blocks})
		marks = append(marks, r.marks...)
	}
	slices.Sort(marks)
	for i := slabMarks; i < len(marks); i += slabMarks {
		m.bounds = append(m.bounds, []byte(marks[i]))
	}
	m.bounds = append(m.bounds, nil)
	return m
}

// More reports whether Next may be called.
func (m *Merge) More() bool { return len(m.bounds) > 0 }

// Next fills an empty slab with the next records, which may be none.
func (m *Merge) Next(ctx context.Context, slab *Slab) (err error) {
	bound := m.bounds[0]
	m.bounds = m.bounds[1:]
	for i := range m.cursors {
		c := &m.cursors[i]
		for c.rest = slab.addBelow(c.rest, bound); len(c.rest) == 0 && len(c.blocks) > 0; c.rest = slab.addBelow(c.rest, bound) {
			c.rest, err = m.store.Get(c.blocks[0], &c.buffer)
			if err != nil {
				return err
			}
			c.blocks = c.blocks[1:]
		}
	}
	return ctx.Err()
}

func (m *Merge) each(ctx context.Context, use func(key, value []byte) error) (err error) {
	var slab Slab
	for err == nil && m.More() {
		err = m.Next(ctx, &slab)
		if err == nil {
			err = slab.Drain(use)
		}
	}
	return err
}

// Each is a whole merge on one goroutine: it gives use every record in order. A record is valid only during that call.
func (s *Sorter) Each(ctx context.Context, use func(key, value []byte) error) error {
	m, err := s.Merge(ctx)
	if err != nil {
		return err
	}
	return m.each(ctx, use)
}
