package reader

import (
	"bytes"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/returns"
)

// transformRows is how many steps are gathered before formulas run over them.
const transformRows = 1 << 13

// Transform says what a Transformer makes of episodes.
type Transform struct {
	// Discounts defines the return of each metric.
	Discounts []returns.Discount
	// TableKey is the codec of keys with their labels.
	TableKey *keys.Codec
	// WholeEpisodes is for an estimator of the return per episode. Keys then go without their labels,
	// and rewards are replaced with what each adds to the episode's return, to be added up undiscounted.
	WholeEpisodes bool
}

// Transformer stands between an assembler and an estimator. It evaluates the deferred formulas over batches of whole episodes,
// and hands on each episode that is kept once for each metric and segment. Each goroutine has its own.
type Transformer struct {
	// Tally corrects the assembler's for the episodes that are removed or dropped here.
	Tally episode.Tally
	// Advice says, by cause, how to mend the first case of a finding.
	Advice [episode.Causes]string

	Transform
	to func(*episode.Episode) error
	// scanner has the formulas, and codes and weighs a deferred key as it does any other.
	scanner *Scanner
	parts   partReader

	// episodes holds the batch's episodes without their columns. ends has the row after each, a row for its cut included.
	episodes []episode.Episode
	ends     []int32
	rows     episode.Rows
	finals   finalRows

	values episodeValues
	out    emitter
}

// NewTransformer returns a transformer that gives its episodes to a function.
func (y *Layout) NewTransformer(transform Transform, to func(*episode.Episode) error) (*Transformer, error) {
	s, err := y.NewScanner()
	if err != nil {
		return nil, err
	}
	t := &Transformer{Transform: transform, to: to, scanner: s, parts: newPartReader(y, s.program)}
	t.finals.parts = newPartReader(y, s.program)
	t.out.labeller = keys.Labeller{From: y.Codec, To: transform.TableKey}
	t.values.rewards = make([][]float64, len(y.metrics))
	return t, nil
}

// Add takes an episode that an assembler has counted.
func (t *Transformer) Add(e *episode.Episode) error {
	if len(e.Keys) == 0 {
		return t.addEmpty(e)
	}
	words := &t.rows.Words
	words[episode.Key] = append(words[episode.Key], e.Keys...)
	words[episode.Reward] = append(words[episode.Reward], unsafecast.Slice[uint64](e.Rewards)...)
	words[episode.Ratio] = append(words[episode.Ratio], unsafecast.Slice[uint64](e.Ratios)...)
	words[episode.RowRef] = append(words[episode.RowRef], e.Refs...)
	words[episode.Step] = append(words[episode.Step], e.Steps...)
	if e.Cut {
		words[episode.Key] = append(words[episode.Key], e.CutKey)
		for _, c := range [...]int{episode.Reward, episode.Ratio, episode.RowRef, episode.Step} {
			if len(words[c]) > 0 {
				words[c] = append(words[c], 0)
			}
		}
	}
	extra := column.Grow(&t.rows.Extra, len(e.Extra))
	for c, words := range e.Extra {
		extra[c] = append(extra[c], words...)
	}
	if len(e.Final) > 0 && t.scanner.deferred.hasRowOutcome() {
		t.finals.add(e.Final)
	}
	t.episodes = append(t.episodes, *e)
	t.episodes[len(t.episodes)-1].End.OrderKey = bytes.Clone(e.End.OrderKey)
	t.ends = append(t.ends, int32(t.rows.Len()))
	if t.rows.Len()*(1+len(extra)/32) < transformRows { // wide rows come fewer at a time
		return nil
	}
	return t.Flush()
}

// addEmpty takes an episode of only a final state. No condition can hold in it.
func (t *Transformer) addEmpty(e *episode.Episode) error {
	if t.scanner.deferred.where != nil {
		t.Tally.Filter(e)
		return nil
	}
	e.Cut = false
	if !t.WholeEpisodes {
		return t.to(e)
	}
	return t.emitEmpty(e)
}

// labelsKeys reports whether keys are handed on with their labels in front.
func (t *Transformer) labelsKeys() bool { return len(t.scanner.layout.Labels) > 0 && !t.WholeEpisodes }

// Flush hands on the episodes that are waiting.
func (t *Transformer) Flush() error {
	if len(t.episodes) == 0 {
		return nil
	}
	if err := t.evaluate(); err != nil {
		return err
	}
	start := 0
	for i, end := range t.ends {
		if err := t.emit(&t.episodes[i], span{start, int(end)}); err != nil {
			return err
		}
		start = int(end)
	}
	t.episodes = t.episodes[:0]
	t.ends = t.ends[:0]
	t.rows.Reset()
	return nil
}

// span is rows [from, to) of a batch.
type span struct{ from, to int }

// episodeValues holds what the deferred formulas give for a batch. A vector is nil if its formula is.
type episodeValues struct {
	parts                []formula.Result
	where, outcome, unit *column.Vector
	by                   []*column.Vector
	keys, flags          []uint64
	ratios, signs        []float64
	// rewards has a column for each metric, with NaN for null.
	rewards  [][]float64
	features [][]uint64
	times    []int64

	flat    column.Vector
	numbers []uint64
}

// evaluate sets t.values.
func (t *Transformer) evaluate() error {
	v := &t.values
	d := &t.scanner.deferred
	t.evaluateFinalRows()
	v.parts = t.parts.read(t.rows.Extra)
	v.where = t.eval(d.where)
	v.outcome = t.eval(d.outcome)
	v.unit = t.eval(d.unit)
	v.by = appendValues(v.by[:0], d.by, t.eval)
	if d.sign != nil {
		v.signs = v.copyFloats(v.signs, t.eval(d.sign))
	}
	for m, f := range d.rewards {
		switch {
		case f != nil:
			v.rewards[m] = v.copyFloats(v.rewards[m], t.eval(f))
		case m == 0:
			v.rewards[m] = t.rows.Floats(episode.Reward)
		default:
			v.rewards[m] = unsafecast.Slice[float64](t.extraNamed(rewardColumn(t.scanner.layout.metrics[m].Name)))
		}
	}
	v.times = unsafecast.Slice[int64](t.extraNamed(timeColumn))
	if err := t.evaluateKeys(); err != nil {
		return err
	}
	if t.labelsKeys() {
		t.out.labeller.SetKeys(v.keys)
	}
	return nil
}

// eval returns nil for a formula that is nil.
func (t *Transformer) eval(f *formula.Formula) *column.Vector {
	if f == nil {
		return nil
	}
	return f.EvalEpisodes(t.values.parts, t.ends)
}

// copyFloats sets dst to the values, with NaN for null.
func (v *episodeValues) copyFloats(dst []float64, values *column.Vector) []float64 {
	return append(dst[:0], unsafecast.Slice[float64](nullsAsNaN(values.Flat(&v.flat), &v.numbers))...)
}

func (t *Transformer) extraNamed(name string) []uint64 {
	c := slices.IndexFunc(t.scanner.extraFields, func(f column.Field) bool { return f.Name == name })
	if c < 0 {
		return nil
	}
	return t.rows.Extra[c]
}

// evaluateKeys sets the keys, the ratios and the features. If any of those are deferred, it flags the steps that lack one.
func (t *Transformer) evaluateKeys() (err error) {
	s := t.scanner
	v := &t.values
	keyed := &t.rows
	if s.deferred.key || len(s.layout.LateCodecs) > 0 {
		s.flags = column.Fill(s.flags, 0, t.rows.Len())
		v.flags = s.flags
	}
	if s.deferred.key {
		if err := s.setKeys("the log", t.eval); err != nil {
			return err
		}
		keyed = &s.batch.Rows
	}
	v.keys = keyed.Words[episode.Key]
	v.ratios = keyed.Floats(episode.Ratio)
	v.features, err = s.appendFeatures(v.features[:0], true, t.eval)
	return err
}
