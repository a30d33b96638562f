package reader

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// Scanner turns tasks into batches of steps. Each goroutine has its own.
type Scanner struct {
	// Rows counts the steps read.
	Rows int64
	// IDParts holds the id columns of the current batch, and IDRows the row there of each run.
	IDParts []*column.Vector
	IDRows  []int32

	*program
	layout  *Layout
	source  *columnReader
	batch   episode.Batch
	lists   lists
	ids     identifier
	ratios  ratios
	coder   *keys.Coder
	casters *column.Casters
	// failures has the first failure of each role.
	failures map[string]error

	parts                         []*column.Vector
	flat                          [episode.Ratio + 1]column.Vector
	featureWriters                []featureWriter
	extraWriter                   extraWriter
	rewards, orders, flags, zeros []uint64
	tail                          []byte
}

// NewScanner returns a scanner for one goroutine.
func (y *Layout) NewScanner() (*Scanner, error) {
	p, err := y.compile()
	if err != nil {
		return nil, err
	}
	s := &Scanner{
		program: p, layout: y, source: newColumnReader(y), failures: map[string]error{},
		coder: y.Codec.NewCoder(), casters: column.NewCasters(y.Codec.Types),
	}
	s.ratios.finder.Policy = y.Policy
	return s, nil
}

// Scan gives use the batches of a task in turn. A batch is valid only during that call.
func (s *Scanner) Scan(ctx context.Context, t *Task, use func(*episode.Batch) error) error {
	return s.source.scanTask(ctx, t, func(o *Object, first int64, rows int, columns []*column.Vector) error {
		if err := s.build(o, first, rows, columns); err != nil || s.batch.Len() == 0 {
			return err
		}
		s.Rows += int64(s.batch.Len())
		return use(&s.batch)
	})
}

// rowsFunc takes the log's columns for consecutive rows of an object, and the number there of the first.
type rowsFunc func(o *Object, first int64, rows int, columns []*column.Vector) error

// scanTask waits until a task has been fetched, and gives use its batches in turn.
func (r *columnReader) scanTask(ctx context.Context, t *Task, use rowsFunc) error {
	if t.streamed != nil {
		defer t.streamed.Release()
	}
	if t.fetched != nil {
		select {
		case <-t.fetched:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if t.err != nil {
		return t.err
	}
	for i := range t.splits {
		o := t.splits[i].object
		err := r.scan(ctx, &t.splits[i], func(first int64, rows int, columns []*column.Vector) error {
			return use(o, first, rows, columns)
		})
		if err != nil {
			return err
		}
	}
	t.release()
	return nil
}

func evalAll(dst []*column.Vector, formulas []*formula.Formula, n int, columns []*column.Vector) []*column.Vector {
	for _, f := range formulas {
		dst = append(dst, f.Eval(n, columns))
	}
	return dst
}

// build sets the batch from n rows of the log's columns.
func (s *Scanner) build(o *Object, first int64, n int, columns []*column.Vector) error {
	b := &s.batch
	s.IDParts = evalAll(s.IDParts[:0], s.id, n, columns)
	if s.layout.Lists {
		n, columns = s.explode(o, first, n, columns)
	} else {
		s.findRuns(n)
		b.Words[episode.RowRef] = count(b.Words[episode.RowRef][:0], episode.NewRowRef(o.Number, first), n)
		s.flags = column.Resize(s.flags, n)
		if s.terminated == nil { // otherwise addEndFlag overwrites them all
			clear(s.flags)
		}
	}
	b.Words[episode.Flags] = s.flags
	b.Words[episode.Key] = nil
	if n == 0 {
		return nil
	}
	if err := s.setConditions(o, n, columns); err != nil {
		return err
	}
	s.setRewards(n, columns)
	if err := s.setSequence(o, n, columns); err != nil {
		return err
	}
	if err := s.setKeys(o, n, columns); err != nil {
		return err
	}
	if s.propensity != nil {
		var targets *column.Vector
		if s.target != nil {
			targets = s.target.Eval(n, columns)
		}
		s.weigh(s.propensity.Eval(n, columns), targets)
	}
	s.setExtras(n, columns)
	if err := s.setFeatures(n, columns); err != nil {
		return err
	}
	s.noteFailures(o, first)
	return nil
}

// setConditions sets the end flags and Filtered.
func (s *Scanner) setConditions(o *Object, n int, columns []*column.Vector) error {
	for i := range s.inferredFlags {
		if err := s.inferredFlags[i].check(o, s.batch.Words[episode.RowRef], columns); err != nil {
			return err
		}
	}
	if err := s.addEndFlag(o, "terminated", s.terminated, episode.Terminated, n, columns); err != nil {
		return err
	}
	if err := s.addEndFlag(o, "truncated", s.truncated, episode.Truncated, n, columns); err != nil {
		return err
	}
	if s.where == nil {
		return nil
	}
	kept, err := s.holds(o, "where", s.where, n, columns)
	for i, keep := range kept {
		s.flags[i] |= (keep ^ 1) * episode.Filtered
	}
	return err
}

// setSequence sets the steps and the order.
func (s *Scanner) setSequence(o *Object, n int, columns []*column.Vector) error {
	if s.step != nil {
		steps := s.step.Eval(n, columns).Flat(&s.flat[episode.Step])
		s.batch.Words[episode.Step] = steps.Words
		s.mark(steps.Nulls, episode.NoStep)
		if s.layout.Lists && steps.Nulls != nil {
			s.numberFinalStates()
		}
	}
	if len(s.listOrder) > 0 {
		if err := s.sortSteps(o, n, columns); err != nil {
			return err
		}
	}
	if s.lists.rowFlags != 0 && (s.step != nil || len(s.listOrder) > 0) {
		s.flagLastSteps()
	}
	if len(s.order) > 0 {
		s.parts = evalAll(s.parts[:0], s.order, n, columns)
		s.setOrder(s.parts)
	}
	return nil
}

// setKeys codes the state and the action, and leaves their parts in s.parts.
func (s *Scanner) setKeys(o *Object, n int, columns []*column.Vector) error {
	if s.deferred.key != nil {
		s.batch.Words[episode.Key] = column.Grow(&s.zeros, n)[:n]
		return nil
	}
	s.parts = evalAll(s.parts[:0], s.state, n, columns)
	s.parts = evalAll(s.parts, s.action, n, columns)
	return s.codeKey(o.Path)
}

// codeKey codes s.parts, which come from that source.
func (s *Scanner) codeKey(source string) error {
	for _, part := range s.parts {
		s.mark(part.Missing(), episode.NoKey)
	}
	parts, err := s.casters.Cast(s.parts)
	if err != nil {
		return fault.Data("%s: the key %w, which earlier results gave it", source, err)
	}
	copy(s.parts, parts)
	if !s.layout.needs.Pairs {
		s.batch.Words[episode.Key] = s.coder.Codes(parts)
	}
	return nil
}

// count appends first, first+1 ... to words, n in all.
func count(words []uint64, first uint64, n int) []uint64 {
	start := len(words)
	words = slices.Grow(words, n)[:start+n]
	blocks, rest := column.Blocks(words[start:])
	for i := range blocks {
		b := &blocks[i]
		b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7] = first, first+1, first+2, first+3, first+4, first+5, first+6, first+7
		first += 8
	}
	for i := range rest {
		rest[i] = first + uint64(i)
	}
	return words
}

func (s *Scanner) mark(marks []bool, flag uint64) {
	for i, marked := range marks {
		s.flags[i] |= column.Bit(marked) * flag
	}
}

// addEndFlag takes a null for false. A flag that a whole episode has belongs to its last step.
func (s *Scanner) addEndFlag(o *Object, role string, f *formula.Formula, flag uint64, n int, columns []*column.Vector) error {
	if f == nil {
		return nil
	}
	set, err := s.holds(o, role, f, n, columns)
	switch {
	case err != nil:
		return err
	case s.layout.Lists && len(s.layout.listsOf(f)) == 0:
		for _, end := range s.batch.Ends {
			s.flags[end-1] |= set[end-1] * flag
		}
		s.lists.rowFlags |= flag
	case !s.layout.Lists && flag == episode.Terminated: // it is set first, and Terminated is 1
		copy(s.flags, set)
	default:
		flags := s.flags[:len(set)]
		for i, word := range set {
			flags[i] |= word * flag
		}
	}
	return nil
}

// setRewards sets the rows' own reward, which is zero if the first metric is absent or deferred.
func (s *Scanner) setRewards(n int, columns []*column.Vector) {
	if s.reward == nil {
		s.batch.Words[episode.Reward] = column.Grow(&s.zeros, n)[:n]
		return
	}
	s.batch.Words[episode.Reward] = nullsAsNaN(s.reward.Eval(n, columns).Flat(&s.flat[episode.Reward]), &s.rewards)
}

func (s *Scanner) setOrder(parts []*column.Vector) {
	for _, part := range parts {
		if s.layout.HasOrder {
			s.mark(part.Missing(), episode.NoOrder)
		}
	}
	s.encodeOrder(&s.batch.Rows, parts)
}

// encodeOrder sets the order and the tails of rows, which are valid until the next call.
func (s *Scanner) encodeOrder(rows *episode.Rows, parts []*column.Vector) {
	lead := parts[0].Flat(&s.flat[episode.Order])
	rows.Words[episode.Order] = lead.Words
	kind := lead.Type.Kind
	if !lead.Type.IsWord() {
		s.orders = column.Fill(s.orders, 0, lead.Len())
		rows.Words[episode.Order] = s.orders
	} else if kind == column.Float || kind == column.Uint {
		s.orders = column.Resize(s.orders, lead.Len())
		for i, word := range lead.Words {
			s.orders[i] = column.Sortable(kind, word) ^ 1<<63
		}
		rows.Words[episode.Order] = s.orders
	}
	rows.OrderKeys.Reset(column.Type{Kind: column.Binary})
	if len(parts) > 1 || !lead.Type.IsWord() {
		for i := range lead.Words {
			s.tail = column.AppendRowKey(s.tail[:0], parts, i)
			rows.OrderKeys.AppendBytes(s.tail)
		}
	}
}
