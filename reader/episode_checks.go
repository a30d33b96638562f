package reader

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// rejection is why a Transformer drops an episode, and how to mend that.
type rejection struct {
	cause  episode.Cause
	advice string
}

// failureIn returns the rejection of a formula that has failed in one of the rows, or nil.
func (t *Transformer) failureIn(f *formula.Formula, rows span, cause episode.Cause) *rejection {
	if f == nil || f.Failures() == nil {
		return nil
	}
	for _, failure := range f.Failures()[rows.from:rows.to] {
		if failure != nil {
			return &rejection{cause, fmt.Sprintf("mend --%s, which fails on a value (%.200s)", t.scanner.roleOf(f), failure)}
		}
	}
	return nil
}

// oneValue returns a row that has the episode's value of a formula, or -1 if that is null. All rows that are not null must agree.
func (t *Transformer) oneValue(f *formula.Formula, v *column.Vector, rows span) (row int, _ *rejection) {
	failed := t.failureIn(f, rows, episode.BadEpisodeValue)
	if failed != nil {
		return -1, failed
	}
	row = rows.from
	for row < rows.to && v.IsNull(row) {
		row++
	}
	if row == rows.to {
		return -1, nil
	}
	for other := row + 1; other < rows.to; other++ {
		if !v.IsNull(other) && !sameValue(v, row, other) {
			advice := "--%s takes one value for an episode, and has both %.60s and %.60s; put its expression in episode_first(), episode_last() or episode_any()"
			return -1, &rejection{episode.VaryingValue, fmt.Sprintf(advice, t.scanner.roleOf(f), v.Text(row), v.Text(other))}
		}
	}
	return row, nil
}

func sameValue(v *column.Vector, a, b int) bool {
	values, i := v.At(a)
	_, j := v.At(b)
	switch {
	case i == j || values.Words[i] == values.Words[j]:
		return true
	case values.Type.IsBytes():
		return bytes.Equal(values.Bytes(i), values.Bytes(j))
	}
	return bytes.Equal(v.AppendKey(nil, a), v.AppendKey(nil, b))
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

const edgeAdvice = "lag() and lead() are null past the edge of an episode; give them a default with ??"

// checkSteps finds what is wrong with the values of single steps. Rows is steps and the row of a cut.
func (t *Transformer) checkSteps(steps, rows span) *rejection {
	v := &t.values
	d := &t.scanner.deferred
	if v.flags != nil && slices.ContainsFunc(v.flags[rows.from:rows.to], func(flags uint64) bool { return flags&episode.NoKey != 0 }) {
		formulas := t.scanner.lateFeatures()
		if d.key {
			formulas = slices.Concat(t.scanner.state, t.scanner.action, formulas)
		}
		return t.explainNull(formulas, rows, episode.NullKey)
	}
	for m, rewards := range v.rewards {
		checked := m == 0 && d.rewards[m] == nil // by the assembler
		if !checked && slices.ContainsFunc(rewards[steps.from:steps.to], func(reward float64) bool { return !isFinite(reward) }) {
			return t.explainNull(d.rewards[m:m+1], steps, episode.NullReward)
		}
	}
	if d.sign != nil && slices.ContainsFunc(v.signs[rows.from:rows.to], func(sign float64) bool { return math.Abs(sign) != 1 }) {
		failed := t.failureIn(d.sign, rows, episode.BadEpisodeValue)
		if failed != nil {
			return failed
		}
		return &rejection{episode.BadEpisodeValue, "--sign must be 1 or -1 at every step, as in --sign \"player == 'white' ? 1 : -1\""}
	}
	if v.times != nil && !slices.IsSorted(v.times[rows.from:rows.to]) {
		return &rejection{episode.BadEpisodeValue, "the time goes back from one step to the next, so --per and --horizon cannot measure it; to go by time alone, use --step none"}
	}
	return nil
}

// explainNull blames a null on a failure of one of the formulas, or else on the edge of the episode.
func (t *Transformer) explainNull(formulas []*formula.Formula, rows span, cause episode.Cause) *rejection {
	null := &rejection{cause: cause}
	for _, f := range formulas {
		failed := t.failureIn(f, rows, cause)
		if failed != nil {
			return failed
		}
		if f != nil {
			null.advice = edgeAdvice
		}
	}
	return null
}

// checkRatios is for ratios that were deferred with the key.
func (t *Transformer) checkRatios(e *episode.Episode, steps span) error {
	v := &t.values
	for row := steps.from; row < steps.to && v.flags != nil && len(v.ratios) > 0; row++ {
		flags := v.flags[row]
		if flags&(episode.NoPolicy|episode.BadPropensity) != 0 {
			return &episode.PolicyError{RowRef: e.End.RowRef, Key: v.keys[row], Unknown: flags&episode.NoPolicy != 0, Probability: v.ratios[row]}
		}
	}
	return nil
}
