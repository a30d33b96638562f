package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// DefaultMinEpisodes is the Improvement.MinEpisodes that zero stands for.
const DefaultMinEpisodes = 30

// Improvement says how to make a policy from action values.
type Improvement struct {
	// Q names a result with actions, and Output, if set, where the policy goes.
	Q, Output string
	// Epsilon is the probability that is shared among all actions tried in a state.
	Epsilon float64
	// MinEpisodes is the evidence that an action needs to gain or lose its logged share. 1 is the plain greedy step.
	MinEpisodes int64
	// Metric names the reward to improve, where Q has several.
	Metric string
	Resources
}

// Improve makes a policy from action values. In each state, an action with too few episodes keeps its logged share,
// and the best of the others gets the rest. A state in which no action has enough is left out, and so stays as logged.
func Improve(ctx context.Context, opts Improvement) (*Result, error) {
	if !(opts.Epsilon >= 0 && opts.Epsilon <= 1) {
		return nil, fault.Usage("--epsilon is %v; it must be from 0 to 1", opts.Epsilon)
	}
	if opts.MinEpisodes < 0 {
		return nil, fault.Usage("--min-episodes cannot be negative")
	}
	store := opts.Store()
	q, err := sink.OpenValues(ctx, store, opts.Q)
	if err != nil {
		return nil, err
	}
	if q.Header.ActionParts == 0 {
		return nil, fault.Usage("%s holds state values; a policy needs action values, from batch run --action COLUMN", opts.Q)
	}
	labels, err := chooseLabels(ctx, q, opts.Metric)
	if err != nil {
		return nil, err
	}
	key := q.Header.Key[q.Header.Labels:]
	header := &sink.Header{Kind: sink.Policy, Schema: spec.Schema{Key: key, ActionParts: q.Header.ActionParts, Ticks: q.Header.Ticks}}
	header.Sample = q.Header.Sample
	header.Settings.State = q.Header.Settings.State
	header.Settings.Action = q.Header.Settings.Action
	improver := policy.Improver{MinEpisodes: cmp.Or(opts.MinEpisodes, DefaultMinEpisodes), Epsilon: opts.Epsilon}
	table := &sink.Table{Header: header, Fields: append(slices.Clone(key), column.Field{Name: policy.Probability, Type: column.Float64})}
	var builder *policyBuilder
	table.Scan = func(ctx context.Context, use func([]*column.Vector) error) error {
		builder = &policyBuilder{improver: improver, labels: labels, out: column.New(column.Types(table.Fields)...)}
		return builder.scan(ctx, q, use)
	}
	if opts.Output == "" {
		err = table.Scan(ctx, func([]*column.Vector) error { return nil })
	} else {
		err = sink.Save(ctx, store, opts.Output, table)
	}
	if err != nil {
		return nil, err
	}
	summary := Summary{Output: opts.Output, Settings: q.Header.Settings, Summary: sink.Summary{Keys: builder.states}}
	if builder.leftOut > 0 {
		summary.Notes = []string{fmt.Sprintf("left out %s in which no action has %s; there the policy is the logged one. --min-episodes 1 takes the best value on any evidence",
			Count(builder.leftOut, "state"), Count(improver.MinEpisodes, "episode"))}
	}
	return &Result{Summary: summary, Table: table}, nil
}

// policyBuilder gathers the actions of one state at a time, as a result is sorted by state.
type policyBuilder struct {
	improver policy.Improver
	// labels is the prefix of the keys to use.
	labels []byte
	out    []*column.Vector

	state  []byte
	trials []policy.Trial
	// keys holds the key of each trial, one after the other, and keyEnds says where each ends.
	keys          []byte
	keyEnds       []int
	probabilities []float64

	states, leftOut int64
}

func (b *policyBuilder) scan(ctx context.Context, q *sink.Result, use func([]*column.Vector) error) error {
	parts := len(q.Header.Key)
	stateParts := parts - q.Header.ActionParts
	var labels, state []byte
	err := q.Scan(ctx, func(columns []*column.Vector) error {
		values, counts := columns[parts+sink.Value], columns[parts+sink.Count].Ints()
		for i, count := range counts {
			labels = column.AppendRowKey(labels[:0], columns[:q.Header.Labels], i)
			if !bytes.Equal(labels, b.labels) {
				continue
			}
			state = column.AppendRowKey(state[:0], columns[q.Header.Labels:stateParts], i)
			if !bytes.Equal(state, b.state) {
				if err := b.endState(); err != nil {
					return err
				}
				b.state = append(b.state[:0], state...)
			}
			b.trials = append(b.trials, policy.Trial{Value: values.FloatOrNaN(i), Visits: float64(count), Evidence: q.Header.Evidence(columns, i)})
			b.keys = append(b.keys, state...)
			b.keys = column.AppendRowKey(b.keys, columns[stateParts:parts], i)
			b.keyEnds = append(b.keyEnds, len(b.keys))
		}
		defer column.Clear(b.out)
		return use(b.out)
	})
	if err != nil {
		return err
	}
	if err := b.endState(); err != nil {
		return err
	}
	return use(b.out)
}

// endState adds the rows of the state whose actions have been gathered, and forgets those.
func (b *policyBuilder) endState() error {
	if len(b.trials) == 0 {
		return nil
	}
	var improved bool
	b.probabilities, improved = b.improver.Improve(b.probabilities[:0], b.trials)
	if improved {
		b.states++
	} else {
		b.leftOut++
	}
	key, probabilities := b.out[:len(b.out)-1], b.out[len(b.out)-1]
	start := 0
	for i, probability := range b.probabilities {
		if probability > 0 {
			if _, err := column.AppendFromKey(key, b.keys[start:b.keyEnds[i]]); err != nil {
				return err
			}
			probabilities.AppendWord(math.Float64bits(probability))
		}
		start = b.keyEnds[i]
	}
	b.trials = b.trials[:0]
	b.keys = b.keys[:0]
	b.keyEnds = b.keyEnds[:0]
	return nil
}
