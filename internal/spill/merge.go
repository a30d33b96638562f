package spill

import (
	"context"
	"slices"
)

const (
	// maxFanIn bounds the runs that are merged at once, and so the memory of a merge, which holds a block of each.
	maxFanIn = 1024
	// slabSamples makes a slab about as large as the processor's cache.
	slabSamples = 8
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
	var samples []string
	for _, r := range runs {
		m.cursors = append(m.cursors, cursor{blocks: r.blocks})
		samples = append(samples, r.samples...)
	}
	slices.Sort(samples)
	for i := slabSamples; i < len(samples); i += slabSamples {
		m.bounds = append(m.bounds, []byte(samples[i]))
	}
	m.bounds = append(m.bounds, nil)
	return m
}

// More reports whether Next may be called.
func (m *Merge) More() bool { return len(m.bounds) > 0 }

// Next fills an empty slab with the next records, which may be none.
func (m *Merge) Next(ctx context.Context, slab *Slab) error {
	bound := m.bounds[0]
	m.bounds = m.bounds[1:]
	for i := range m.cursors {
		if err := m.advance(&m.cursors[i], slab, bound); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// advance moves a run's records below bound to the slab.
func (m *Merge) advance(c *cursor, slab *Slab, bound []byte) (err error) {
	for {
		c.rest = slab.addBelow(c.rest, bound)
		if len(c.rest) > 0 || len(c.blocks) == 0 {
			return nil
		}
		c.rest, err = m.store.Get(c.blocks[0], &c.buffer)
		if err != nil {
			return err
		}
		c.blocks = c.blocks[1:]
	}
}

func (m *Merge) each(ctx context.Context, use func(key, value []byte) error) error {
	var slab Slab
	for m.More() {
		if err := m.Next(ctx, &slab); err != nil {
			return err
		}
		if err := slab.Drain(use); err != nil {
			return err
		}
	}
	return nil
}

// Each is a whole merge on one goroutine: it gives use every record in order. A record is valid only during that call.
func (s *Sorter) Each(ctx context.Context, use func(key, value []byte) error) error {
	m, err := s.Merge(ctx)
	if err != nil {
		return err
	}
	return m.each(ctx, use)
}
