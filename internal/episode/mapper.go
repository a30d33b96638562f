package episode

import "errors"

// ErrScattered says that an id which was taken for a whole episode has turned up again.
var ErrScattered = errors.New("the rows of an episode are not next to each other")

const recentIDs = 1 << 12

// Mapper takes consecutive batches of a log. It assembles at once the episodes
// that seem whole, and sends the rest to the shuffle. That they were whole is
// a guess, which holds only if no id is recorded twice in the end.
type Mapper struct {
	Assembler *Assembler
	Shuffler  *Shuffler

	// pending is the last run so far. If it is partial, some of its episode may lie elsewhere, so it must be shuffled.
	pending Batch
	partial bool
	// recent catches an interleaved log in its first batches.
	recent [recentIDs]ID
	pieces streamPieces
}

// NewMapper returns a mapper for one goroutine.
func NewMapper(assembler *Assembler, shuffler *Shuffler) *Mapper {
	m := &Mapper{Assembler: assembler, Shuffler: shuffler, partial: true}
	m.newStretch()
	m.pending.Reset()
	for i := range m.recent {
		m.recent[i] = NullID
	}
	return m
}

// Add takes the batch that follows the last one.
func (m *Mapper) Add(b *Batch) error {
	if m.Assembler.Stream {
		return m.addStreams(b)
	}
	if m.Assembler.Lists {
		return m.assemble(b, 0, len(b.IDs))
	}
	first, last := 0, len(b.IDs)-1
	if m.continues(b) {
		if err := m.hold(b, 0); err != nil {
			return err
		}
		if last == 0 {
			return nil
		}
		first = 1
	}
	if err := m.release(); err != nil {
		return err
	}
	if err := m.assemble(b, first, last); err != nil {
		return err
	}
	return m.hold(b, last)
}

// End says that the next batch, if any, does not follow the last one.
func (m *Mapper) End() error {
	m.partial = true
	m.newStretch()
	err := m.release()
	m.partial = true
	m.pending.IDs = m.pending.IDs[:0]
	return err
}

// newStretch marks a gap in the episodes that the mapper assembles. With an order, input position says nothing of their sequence.
func (m *Mapper) newStretch() {
	if !m.Assembler.HasOrder {
		m.Assembler.episode.Stretch++
	}
}

// Close says that the assembler's next episodes do not come from the mapper.
func (m *Mapper) Close() { m.Assembler.episode.Stretch = 0 }

func (m *Mapper) continues(b *Batch) bool {
	return len(m.pending.IDs) == 0 || m.pending.IDs[0] == b.IDs[0]
}

// hold adds a run to the pending one, and shuffles that if it gets too long.
func (m *Mapper) hold(b *Batch, run int) error {
	p := &m.pending
	p.IDs = p.IDs[:0]
	p.Ends = p.Ends[:0]
	p.addRun(b.IDs[run], &b.Rows, b.Start(run), b.Start(run+1))
	if p.Len() < m.Shuffler.limit {
		return nil
	}
	m.partial = true
	defer p.Rows.Reset()
	return m.shuffle(p, 0, 1)
}

// release passes on the pending run, which has ended.
func (m *Mapper) release() error {
	p := &m.pending
	partial := m.partial
	defer p.Rows.Reset()
	m.partial = false
	switch {
	case p.Len() == 0:
		return nil
	case partial:
		return m.shuffle(p, 0, 1)
	}
	return m.assemble(p, 0, 1)
}

func (m *Mapper) shuffle(b *Batch, from, to int) error {
	m.newStretch()
	return m.Shuffler.AddRuns(b, from, to)
}

func (m *Mapper) assemble(b *Batch, from, to int) error {
	if m.Assembler.Stream {
		return m.Assembler.runs(b, from, to, true)
	}
	for _, id := range b.IDs[from:to] {
		slot := &m.recent[(id.Low^id.High)%recentIDs]
		if *slot == id && id != NullID {
			return ErrScattered
		}
		*slot = id
	}
	return m.Assembler.Runs(b, from, to)
}
