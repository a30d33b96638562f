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
	layout *Layout
	source *columnReader
	// in is what the batch is made of. Where rows hold lists, it has a row for each step.
	in      chunk
	batch   episode.Batch
	lists   lists
	ids     idBuffers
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
	orderKey                      []byte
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
	return s.source.scanTask(ctx, t, func(c chunk) error {
		err := s.build(c)
		if err != nil || s.batch.Len() == 0 {
			return err
		}
		s.Rows += int64(s.batch.Len())
		return use(&s.batch)
	})
}

// build sets the batch from a chunk.
func (s *Scanner) build(c chunk) error {
	s.setRuns(c)
	s.batch.Words[episode.Flags] = s.flags
	s.batch.Words[episode.Key] = nil
	if s.in.rows == 0 {
		return nil
	}
	if err := s.setConditions(); err != nil {
		return err
	}
	s.setRewards()
	if err := s.setSequence(); err != nil {
		return err
	}
	if s.deferred.key {
		s.batch.Words[episode.Key] = s.zeroColumn()
	} else if err := s.setKeys(c.object.Path, s.in.eval); err != nil {
		return err
	}
	s.setExtras()
	var err error
	s.batch.Extra, err = s.appendFeatures(s.batch.Extra, false, s.in.eval)
	s.noteFailures()
	return err
}

// setRuns sets s.in, the batch's runs and row references, and the flags that need no formula.
func (s *Scanner) setRuns(c chunk) {
	s.in = c
	s.IDParts = appendValues(s.IDParts[:0], s.id, c.eval)
	if s.layout.Lists {
		s.explode()
		return
	}
	s.findRuns(c.rows)
	refs := &s.batch.Words[episode.RowRef]
	*refs = appendSequence((*refs)[:0], episode.NewRowRef(c.object.Number, c.first), c.rows)
	s.flags = column.Resize(s.flags, c.rows)
	if s.terminated == nil { // otherwise addEndFlag overwrites them all
		clear(s.flags)
	}
}

func (s *Scanner) zeroColumn() []uint64 { return column.Grow(&s.zeros, s.in.rows)[:s.in.rows] }

// setConditions sets the end flags and Filtered.
func (s *Scanner) setConditions() error {
	for i := range s.inferredFlags {
		if err := s.inferredFlags[i].check(s); err != nil {
			return err
		}
	}
	if err := s.addEndFlag("terminated", s.terminated, episode.Terminated); err != nil {
		return err
	}
	if err := s.addEndFlag("truncated", s.truncated, episode.Truncated); err != nil {
		return err
	}
	if s.where == nil {
		return nil
	}
	kept, err := s.holds("where", s.where)
	for i, keep := range kept {
		s.flags[i] |= (keep ^ 1) * episode.Filtered
	}
	return err
}

// setSequence sets the steps and the order.
func (s *Scanner) setSequence() error {
	if s.step != nil {
		steps := s.in.eval(s.step).Flat(&s.flat[episode.Step])
		s.batch.Words[episode.Step] = steps.Words
		s.mark(steps.Nulls, episode.NoStep)
		if s.layout.Lists && steps.Nulls != nil {
			s.numberFinalStates()
		}
	}
	if len(s.listOrder) > 0 {
		if err := s.sortSteps(); err != nil {
			return err
		}
	}
	if s.lists.rowFlags != 0 && (s.step != nil || len(s.listOrder) > 0) {
		s.flagLastSteps()
	}
	if len(s.order) > 0 {
		s.setOrder()
	}
	return nil
}

// setKeys codes the state and the action, and sets the ratios if steps get any. The source of the rows is for a message.
func (s *Scanner) setKeys(source string, eval evaluator) error {
	s.parts = appendValues(s.parts[:0], s.state, eval)
	s.parts = appendValues(s.parts, s.action, eval)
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
	if s.propensity != nil {
		s.weigh(eval)
	}
	return nil
}

// appendSequence appends first, first+1 ... to words, n in all.
func appendSequence(words []uint64, first uint64, n int) []uint64 {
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
func (s *Scanner) addEndFlag(role string, f *formula.Formula, flag uint64) error {
	if f == nil {
		return nil
	}
	set, err := s.holds(role, f)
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
func (s *Scanner) setRewards() {
	if s.reward == nil {
		s.batch.Words[episode.Reward] = s.zeroColumn()
		return
	}
	s.batch.Words[episode.Reward] = nullsAsNaN(s.in.eval(s.reward).Flat(&s.flat[episode.Reward]), &s.rewards)
}

func (s *Scanner) setOrder() {
	s.parts = appendValues(s.parts[:0], s.order, s.in.eval)
	for _, part := range s.parts {
		if s.layout.HasOrder {
			s.mark(part.Missing(), episode.NoOrder)
		}
	}
	s.encodeOrder(&s.batch.Rows, s.parts)
}

// encodeOrder sets the order and the order keys of rows, which are valid until the next call.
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
			s.orderKey = column.AppendRowKey(s.orderKey[:0], parts, i)
			rows.OrderKeys.AppendBytes(s.orderKey)
		}
	}
}
