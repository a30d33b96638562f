package reader

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// lists has the buffers for turning rows that hold episodes into steps.
type lists struct {
	// rewards holds the list columns that the reward reads, and the other fields of their struct.
	rewards []int
	// states holds the list columns that the state reads, and all those that any role reads.
	states, all []int
	// finals holds those of states that must have an element for a final state. The rest may be as long as the rewards,
	// as the actions in lag(action) or in a feature are.
	finals []int
	// rowFlags holds the end flags that a whole row has.
	rowFlags uint64
	// sorted holds the order that sorts the steps.
	sorted episode.Rows

	columns, computed []*column.Vector
	flat, taken       []column.Vector
	places            []int32
	steps             []uint64
}

// listsOf returns the list columns that the formulas read.
func (y *Layout) listsOf(formulas ...*formula.Formula) (lists []int) {
	for _, f := range formulas {
		lists = append(lists, f.Inputs...)
	}
	return slices.DeleteFunc(lists, func(c int) bool { return y.log.Fields[c].Type.Depth == 0 })
}

// prepareLists finds the list columns, and makes the buffers for a log of that many fields.
func (s *Scanner) prepareLists(fields int) {
	l := &s.lists
	y := s.layout
	l.states = y.listsOf(slices.Concat(s.state, s.features)...)
	l.finals = y.listsOf(slices.DeleteFunc(slices.Clone(s.state), isOverEpisodes)...)
	l.all = y.listsOf(&formula.Formula{Inputs: s.stepInputs})
	l.rewards = y.listsOf(s.byRole["reward"]...)
	list := y.stepListColumn()
	if list >= 0 {
		l.rewards = []int{list}
	}
	for _, c := range y.rewardSiblings() {
		if slices.Contains(l.all, c) {
			l.rewards = append(l.rewards, c)
		}
	}
	l.columns = make([]*column.Vector, fields)
	l.flat = make([]column.Vector, fields)
	l.taken = make([]column.Vector, fields)
}

// explode sets the batch's runs, steps, row references and flags, and gives s.in a row for each step.
func (s *Scanner) explode() {
	l := &s.lists
	rows := s.withStepList(s.in)
	if l.columns == nil {
		s.prepareLists(len(rows.columns))
	}
	for _, c := range l.all {
		l.columns[c] = rows.columns[c].Flat(&l.flat[c])
	}
	s.findSteps()
	s.identify()
	if len(s.id) == 0 { // the row's location is its id
		object := xxh3.HashString(rows.object.URL)
		for i, row := range s.IDRows {
			s.batch.IDs[i] = episode.ID{High: object, Low: uint64(rows.first) + uint64(row)}
		}
	}
	for _, c := range s.stepInputs {
		if slices.Contains(l.all, c) {
			l.columns[c] = s.elements(l.columns[c], &l.taken[c])
		} else {
			l.columns[c] = s.repeated(rows.columns[c], &l.taken[c])
		}
	}
	s.in.rows = len(l.steps)
	s.in.columns = l.columns
}

// withStepList returns the rows with a computed list of --steps in its column. A row in which that fails has a null list, and so is a finding.
func (s *Scanner) withStepList(rows chunk) chunk {
	if s.stepsFormula != nil {
		s.lists.computed = append(s.lists.computed[:0], rows.columns...)
		s.lists.computed[s.layout.stepListColumn()] = rows.eval(s.stepsFormula)
		rows.columns = s.lists.computed
	}
	return rows
}

// findSteps makes a run of each row that has steps.
func (s *Scanner) findSteps() {
	l := &s.lists
	b := &s.batch
	s.IDRows = s.IDRows[:0]
	s.flags = s.flags[:0]
	b.Ends = b.Ends[:0]
	steps := l.steps[:0]
	refs := b.Words[episode.RowRef][:0]
	for row := range s.in.rows {
		length, last := l.measure(row)
		if length == 0 {
			continue
		}
		start := len(steps)
		steps = appendSequence(steps, 0, length)
		refs = slices.Grow(refs, length)[:len(steps)]
		column.Fill(refs[start:], episode.NewRowRef(s.in.object.Number, s.in.first+int64(row)), length)
		column.Grow(&s.flags, len(steps))[len(steps)-1] = last
		s.IDRows = append(s.IDRows, int32(row))
		b.Ends = append(b.Ends, int32(len(steps)))
	}
	l.steps = steps
	b.Words[episode.Step] = steps
	b.Words[episode.RowRef] = refs
}

// repeated returns the value of each run's row at each of its steps.
func (s *Scanner) repeated(values, scratch *column.Vector) *column.Vector {
	l := &s.lists
	b := &s.batch
	l.places = column.Resize(l.places, len(l.steps))
	for run, row := range s.IDRows {
		column.Fill(l.places[b.Start(run):], row, b.Start(run+1)-b.Start(run))
	}
	scratch.Take(values, l.places)
	return scratch
}

// measure returns the number of steps in a row, a final state included, and the flags of the last.
func (l *lists) measure(row int) (length int, last uint64) {
	size := func(c int) int { return l.columns[c].ListLen(row) }
	present := slices.IndexFunc(l.rewards, func(c int) bool { return !l.columns[c].IsNull(row) })
	rewards := 0
	if present >= 0 {
		rewards = size(l.rewards[present])
	}
	length = rewards
	if slices.ContainsFunc(l.states, func(c int) bool { return size(c) == rewards+1 }) {
		length++
		last = episode.Final
	}
	for _, c := range l.all {
		// A null list stands for nulls, which each role has its rule for.
		n := size(c)
		if !l.columns[c].IsNull(row) && n != length && (n != rewards || slices.Contains(l.finals, c)) {
			return max(length, 1), episode.Ragged
		}
	}
	if present < 0 {
		return 1, 0
	}
	return length, last
}

// elements returns the elements of each run's list, with nulls where that is too short.
func (s *Scanner) elements(list, scratch *column.Vector) *column.Vector {
	b := &s.batch
	aligned := true
	for run, row := range s.IDRows {
		aligned = aligned && list.Words[row] == column.Span(b.Start(run), b.Start(run+1))
	}
	if aligned && list.Elems.Len() == len(s.lists.steps) {
		return list.Elems
	}
	places := column.Fill(s.lists.places, -1, len(s.lists.steps))
	for run, row := range s.IDRows {
		from, to := list.Bounds(int(row))
		steps := places[b.Start(run):b.Start(run+1)]
		for step := range min(len(steps), to-from) {
			steps[step] = int32(from + step)
		}
	}
	s.lists.places = places
	scratch.Take(list.Elems, places)
	return scratch
}
