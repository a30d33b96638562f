package reader

import (
	"fmt"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
)

// finalRows holds the final rows of a Transformer's batch. They are no steps, but are where many logs put the outcome.
type finalRows struct {
	parts partReader
	extra [][]uint64
	// ends makes each row an episode of its own.
	ends []int32
	// outcomes has an entry, NaN for null, for each row whose episode is yet to be handed on.
	outcomes, buffer []float64
}

func (f *finalRows) add(words []uint64) {
	for c := range column.Grow(&f.extra, len(words)) {
		f.extra[c] = append(f.extra[c], words[c])
	}
	f.ends = append(f.ends, int32(len(f.ends)+1))
}

// evaluateFinalRows must come before the outcome is evaluated for the steps, as a formula reuses its buffers.
func (t *Transformer) evaluateFinalRows() {
	f := &t.finals
	if len(f.ends) == 0 {
		return
	}
	values := t.scanner.deferred.outcome.EvalEpisodes(f.parts.read(f.extra), f.ends)
	f.buffer = t.values.copyFloats(f.buffer, values)
	f.outcomes = f.buffer
	f.ends = f.ends[:0]
	for c := range f.extra {
		f.extra[c] = f.extra[c][:0]
	}
}

// takeFinalOutcome returns the outcome in the final row of the batch's next episode, or NaN.
func (t *Transformer) takeFinalOutcome(e *episode.Episode) float64 {
	if len(e.Final) == 0 || !t.scanner.deferred.hasRowOutcome() {
		return math.NaN()
	}
	outcome := t.finals.outcomes[0]
	t.finals.outcomes = t.finals.outcomes[1:]
	return outcome
}

// outcomeOf returns the one outcome that an episode's steps and its final row give.
func (t *Transformer) outcomeOf(e *episode.Episode, rows span, final float64) (float64, *rejection) {
	row, rejected := t.oneValue(t.scanner.deferred.outcome, t.values.outcome, rows)
	if rejected != nil {
		return 0, rejected
	}
	outcome := final
	if row >= 0 {
		outcome = floatAt(t.values.outcome, row)
	}
	switch {
	case !isFinite(outcome) && len(e.Final) > 0:
		return 0, &rejection{episode.NullReward, "functions of the episode do not see a final row; if the outcome is there and a null means no reward, use --outcome 'IS_FINAL ? (EXPR ?? 0) : nil'"}
	case !isFinite(outcome):
		return 0, &rejection{episode.NullReward, "if a null outcome means no reward, use --outcome 'episode_last(EXPR) ?? 0'"}
	case !math.IsNaN(final) && final != outcome:
		advice := "--outcome is %v in the steps and %v in the final row; for the first use 'episode_last(EXPR)', and for the second 'IS_FINAL ? EXPR : nil'"
		return 0, &rejection{episode.VaryingValue, fmt.Sprintf(advice, outcome, final)}
	}
	return outcome, nil
}
