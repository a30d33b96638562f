package episode

// streamPieces is a batch of streams whose runs are cut after each end flag.
type streamPieces struct{ Batch }

// cut makes p a view of b's rows.
func (p *streamPieces) cut(b *Batch) {
	p.Rows = b.Rows
	p.IDs = p.IDs[:0]
	p.Ends = p.Ends[:0]
	run := 0
	for row, flags := range b.Words[Flags] {
		runEnds := row+1 == int(b.Ends[run])
		if runEnds || flags&ends != 0 {
			p.IDs = append(p.IDs, b.IDs[run])
			p.Ends = append(p.Ends, int32(row+1))
		}
		if runEnds {
			run++
		}
	}
}

func (p *streamPieces) endsAtFlag(piece int) bool { return p.Words[Flags][p.Ends[piece]-1]&ends != 0 }

// startsAfterFlag is for any piece but the first.
func (p *streamPieces) startsAfterFlag(piece int) bool {
	return p.endsAtFlag(piece-1) && p.IDs[piece] == p.IDs[piece-1]
}

// whole reports whether a piece is an episode, whatever the other rows of the log hold.
func (p *streamPieces) whole(piece int) bool { return p.startsAfterFlag(piece) && p.endsAtFlag(piece) }

// addStreams is Add for ids that run on from one episode to the next.
func (m *Mapper) addStreams(b *Batch) error {
	p := &m.pieces
	p.cut(b)
	if !m.continues(&p.Batch) {
		if err := m.End(); err != nil {
			return err
		}
	}
	if err := m.hold(&p.Batch, 0); err != nil {
		return err
	}
	last := len(p.IDs) - 1
	if last == 0 && !p.endsAtFlag(0) {
		return nil
	}
	m.partial = m.partial || !p.endsAtFlag(0)
	if err := m.release(); err != nil {
		return err
	}
	if p.endsAtFlag(last) {
		m.pending.IDs = append(m.pending.IDs[:0], p.IDs[last])
		return m.passPieces(1, last+1)
	}
	if err := m.passPieces(1, last); err != nil {
		return err
	}
	m.partial = !p.startsAfterFlag(last)
	return m.hold(&p.Batch, last)
}

// passPieces assembles those of pieces [from, end) that are whole, and shuffles the others. Neighbours of a kind go together.
func (m *Mapper) passPieces(from, end int) error {
	p := &m.pieces
	for from < end {
		to := from + 1
		for to < end && p.whole(to) == p.whole(from) {
			to++
		}
		pass := m.shuffle
		if p.whole(from) {
			pass = m.assemble
		}
		if err := pass(&p.Batch, from, to); err != nil {
			return err
		}
		from = to
	}
	return nil
}
