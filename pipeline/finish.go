package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	shell "al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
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
		Truncated: t.Findings[episode.WasTruncated].Count, Unfinished: t.Findings[episode.NeverEnded].Count}}
	for _, cause := range []episode.Cause{episode.Gap, episode.Conflict, episode.AfterEnd, episode.NullOrder, episode.NullKey, episode.NullReward, episode.RaggedLists} {
		s.Episodes.Invalid += t.Findings[cause].Count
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
