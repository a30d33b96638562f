package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	shell "al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// finish runs a job that is set up, and writes its result.
func (j *job) finish(ctx context.Context) (*Result, error) {
	p, err := j.execute(ctx)
	if err != nil {
		return nil, err
	}
	result, err := p.write(ctx)
	if err != nil {
		p.spill.Close()
		return nil, j.explain(ctx, err)
	}
	return result, nil
}

func (p *pass) write(ctx context.Context) (*Result, error) {
	p.report("writing", 0, 0)
	own := p.summarize()
	p.completeHeader(&own)
	table, err := p.table(ctx)
	if err != nil {
		return nil, err
	}
	if p.annex != nil {
		sources := make([]sink.Source, len(p.sources))
		for i := range sources {
			sources[i] = p.sources[i].Source
		}
		if err := p.annex.AddSources(sources); err != nil {
			return nil, err
		}
	}
	if p.output != nil {
		err = sink.WriteTable(ctx, p.output, table, p.annex)
	} else {
		err = table.Scan(ctx, func([]*column.Vector) error { return nil })
	}
	if err == nil && p.episodesOut != nil {
		err = sink.WriteTable(ctx, p.episodesOut, p.episodeTable(), nil)
	}
	// The table comes last, so that its presence means that the job is done.
	for _, out := range []*sink.Output{p.episodesOut, p.output} {
		if err = cmp.Or(err, ctx.Err()); err == nil && out != nil {
			err = out.Commit()
		}
	}
	if err != nil {
		return nil, err
	}
	p.addNotes()
	summary := p.summary(p.header.Summary)
	if p.mode == episode.Nightly {
		own.Keys = p.header.Summary.Keys
		summary.Summary, summary.Total = own, &p.header.Summary
	}
	summary.Shuffled, summary.BytesSpilled = !p.guess, p.spill.Spilled()
	return &Result{Summary: summary, Table: table, spill: p.spill}, nil
}

// summarize accounts for what this pass itself has seen.
func (p *pass) summarize() sink.Summary {
	t := &p.tally
	s := sink.Summary{Rows: t.Rows, Episodes: sink.EpisodeCounts{Counted: t.Counted, Dropped: t.Dropped,
		Truncated: t.Sightings[episode.WasTruncated].Count, Unfinished: t.Sightings[episode.NeverEnded].Count}}
	for _, cause := range []episode.Cause{episode.Gap, episode.Conflict, episode.AfterEnd, episode.NullPlace, episode.NullKey, episode.NullReward, episode.RaggedLists} {
		s.Episodes.Invalid += t.Sightings[cause].Count
	}
	for _, w := range p.workers {
		s.Returns.Merge(&w.returns)
		s.Lengths.Merge(&w.lengths)
	}
	for i := 0; p.log != nil && i < len(p.log.Objects); i++ {
		s.Objects += int(column.Bit(p.log.Objects[i].From < p.log.Objects[i].To))
	}
	return s
}

// completeHeader accounts for the earlier results too.
func (p *pass) completeHeader(own *sink.Summary) {
	h := &p.header
	total := &h.Summary
	total.Add(own)
	for _, prior := range p.priors {
		if prior.taken {
			total.Add(&prior.Header.Summary)
		}
	}
	for i := range p.sources {
		total.Objects += int(column.Bit(len(p.sources[i].Groups) > 0))
	}
	// Rows carried between the inputs cancel out. Only one stage of a merge trades rows with other results.
	rows := &total.Rows
	unsettled := rows.Read - rows.Counted - rows.Repeated - rows.Filtered - rows.Dropped
	rows.CarriedOut = max(unsettled, own.Rows.CarriedOut)
	rows.CarriedIn = rows.CarriedOut - unsettled

	h.Clock, h.Forgotten = p.clock(), later(h.Forgotten, p.forgotten)
	if h.Nightly != nil {
		h.Nightly.AwaitFinalRow = h.Nightly.AwaitFinalRow || p.tally.FlagBeforeFinalRow
		for _, w := range p.workers {
			if w.alpha != nil && w.alpha.Last != nil && (h.Nightly.Applied == nil || h.Nightly.Applied.Before(w.alpha.Last)) {
				h.Nightly.Applied = w.alpha.Last
			}
		}
	}
}

// solve sets the values of the estimators that are not means, and reports whether the means' standard errors still apply.
func (p *pass) solve(ctx context.Context) (honestErrors bool, err error) {
	s := &p.header.Settings
	if s.Alpha > 0 {
		return false, estimate.Apply(ctx, p.updates, p.values)
	}
	if !s.Bootstraps() {
		return true, nil
	}
	var models []*estimate.Model
	for _, w := range p.workers {
		models, w.model = append(models, w.model), nil
	}
	solution, err := estimate.Solve(ctx, models, func(use func(code uint64, visits, mean float64)) error {
		return p.reducer.Each(ctx, func(key []byte, stats *reducer.Stats) error {
			use(p.codec.Code(key), stats.Weight, stats.Value())
			return nil
		})
	})
	if err != nil {
		return false, err
	}
	if solution.Unvisited > 0 {
		p.note("returns were cut at %s that no step starts from; their value is taken for 0", Count(int64(solution.Unvisited), "state"))
	}
	p.values = &solution.Values
	return !solution.Bootstrapped, nil
}

// table returns the table, whose every scan merges the reducer's runs and counts the keys.
func (p *pass) table(ctx context.Context) (*sink.Table, error) {
	const maxBuilders = 8 // two for each worker go on while a row group is written; more would only wait for that
	honestErrors, err := p.solve(ctx)
	h, solved := &p.header, p.header.Settings.Bootstraps()
	weighted := h.Settings.Weighting != ""
	add := func(builder *sink.Builder, key []byte, stats *reducer.Stats) error {
		var row sink.Row // setting the fields in place is several times as fast as copying a literal
		row.Key, row.Stats, row.Value, row.Sum, row.StdErr = key, stats, stats.Value(), stats.Total(), math.NaN()
		if honestErrors {
			row.StdErr = stats.StdErr()
		}
		if p.values != nil {
			row.Value = p.values.Of(p.codec.Code(key))
		}
		if solved {
			row.Sum = row.Value * float64(stats.Count)
		}
		if !weighted && !(math.Abs(row.Sum) <= math.MaxFloat64) {
			return fault.Data("the returns of %s add up to more than a float can hold; scale the reward down", keys.Text(p.codec.Types, key))
		}
		return builder.Add(&row)
	}
	return &sink.Table{Header: h, Fields: h.Fields(), Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		builders, count := make([]*sink.Builder, min(2*len(p.workers), maxBuilders)), int64(0)
		for i := range builders {
			builders[i] = sink.NewBuilder(h)
		}
		err := reducer.Scan(ctx, p.reducer, builders, add, func(builder *sink.Builder) error {
			if count += int64(builder.Len()); builder.Len() == 0 {
				return nil
			}
			defer column.Clear(builder.Columns)
			return use(builder.Columns)
		})
		h.Summary.Keys = count
		return err
	}}, err
}

func (j *job) note(format string, args ...any) {
	j.notes = append(j.notes, fmt.Sprintf(format, args...))
}

func (p *pass) addNotes() {
	s := &p.header.Summary
	if p.listing != nil && len(p.listing.Passed) > 0 {
		p.note("passed by %s of another kind, such as %s", Count(int64(len(p.listing.Passed)), "file"), slices.Min(p.listing.Passed))
	}
	if s.Rows.Counted >= 100 && s.Keys*10 >= s.Rows.Counted*9 {
		p.note("nearly every state is distinct (%s in %s), so most values rest on one return; group them, such as with --state %s",
			humanize.Comma(s.Keys), Count(s.Rows.Counted, "step"), shell.Quote("bin("+p.header.Key[0].Name+", 0.1)"))
	}
	if t := &p.tally; t.Awaiting > t.Counted && p.rules.FinalFlag == "" {
		p.note("%s with an end flag stayed open, in case a final row follows; if the flag is on the final row, use --final-flag last", Count(t.Awaiting, "episode"))
	}
	if t := &p.tally; t.Headless > max(t.Counted, 1) {
		p.note("%s with an end flag stayed open for lack of step %d; if steps start at %d, use --first-step %[3]d",
			Count(t.Headless, "episode"), p.rules.FirstStep, t.LeastStep)
	}
}
