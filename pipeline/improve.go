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
	"github.com/mcbatch/mcbatch/sink"
)

// Improvement says how to make a policy from action values.
type Improvement struct {
	// Q names a result with actions, and Output, if set, where the policy goes.
	Q, Output string
	// Epsilon is the probability that is shared among all actions tried in a state.
	Epsilon float64
	// MinEpisodes is the least evidence that an action needs to be called best.
	MinEpisodes int64
	Resources
}

// Improve makes the greedy policy of action values. Ties go to the first action in order.
// A state in which no action has enough evidence is left out.
func Improve(ctx context.Context, opts Improvement) (*Result, error) {
	if err := cmp.Or(
		rule(!(opts.Epsilon >= 0 && opts.Epsilon <= 1), "--epsilon is %v; it must be from 0 to 1", opts.Epsilon),
		rule(opts.MinEpisodes < 0, "--min-episodes cannot be negative"),
	); err != nil {
		return nil, err
	}
	store := opts.Store()
	q, err := sink.OpenValues(ctx, store, opts.Q)
	if err != nil {
		return nil, err
	}
	if q.Header.ActionParts == 0 {
		return nil, fault.Usage("%s holds state values; a policy needs action values, from batch run --action COLUMN", opts.Q)
	}
	g := &greedy{opts: opts, q: q.Header}
	table := &sink.Table{
		Header: &sink.Header{Kind: sink.Policy, Key: q.Header.Key, ActionParts: q.Header.ActionParts, Ticks: q.Header.Ticks},
		Fields: append(slices.Clone(q.Header.Key), column.Field{Name: policy.Probability, Type: column.Float64}),
	}
	table.Scan = func(ctx context.Context, use func([]*column.Vector) error) error {
		g.out, g.states, g.thin = column.New(column.Types(table.Fields)...), 0, 0
		return g.scan(ctx, q, use)
	}
	if opts.Output == "" {
		err = table.Scan(ctx, func([]*column.Vector) error { return nil })
	} else {
		err = sink.Save(ctx, store, opts.Output, table)
	}
	if err != nil {
		return nil, err
	}
	summary := Summary{Output: opts.Output, Settings: q.Header.Settings, Summary: sink.Summary{Keys: g.states}}
	if g.thin > 0 {
		summary.Notes = []string{fmt.Sprintf("left out %s in which no action has enough episodes", Count(g.thin, "state"))}
	}
	return &Result{Summary: summary, Table: table}, nil
}

// greedy gathers the actions of one state at a time, as a result is sorted by state.
type greedy struct {
	opts Improvement
	q    *sink.Header
	out  []*column.Vector

	state []byte
	// keys holds the key of each action tried, and best is the place of the best among them, or -1.
	keys      [][]byte
	best      int
	bestValue float64

	states, thin int64
}

func (g *greedy) scan(ctx context.Context, q *sink.Result, use func([]*column.Vector) error) error {
	parts := len(g.q.Key)
	var state []byte
	err := q.Scan(ctx, func(columns []*column.Vector) error {
		for i := range columns[0].Len() {
			state = column.AppendRowKey(state[:0], columns[:parts-g.q.ActionParts], i)
			if len(g.keys) == 0 || !bytes.Equal(state, g.state) {
				if err := g.endState(); err != nil {
					return err
				}
				g.state, g.best, g.bestValue = append(g.state[:0], state...), -1, math.Inf(-1)
			}
			// Rounding can leave the effective size of n equal weights a hair below n.
			enough := g.q.Evidence(columns, i)+1e-6 >= float64(max(g.opts.MinEpisodes, 1))
			if value := columns[parts+sink.Value].FloatOrNaN(i); enough && value > g.bestValue {
				g.best, g.bestValue = len(g.keys), value
			}
			g.keys = append(g.keys, column.AppendRowKey(nil, columns[:parts], i))
		}
		defer column.Clear(g.out)
		return use(g.out)
	})
	if err = cmp.Or(err, g.endState()); err != nil {
		return err
	}
	return use(g.out)
}

func (g *greedy) endState() error {
	keys := g.keys
	if g.keys = g.keys[:0]; len(keys) == 0 {
		return nil
	}
	if g.best < 0 {
		g.thin++
		return nil
	}
	g.states++
	for i, key := range keys {
		probability := g.opts.Epsilon / float64(len(keys))
		if i == g.best {
			probability += 1 - g.opts.Epsilon
		}
		if probability == 0 {
			continue
		}
		if _, err := column.AppendFromKey(g.out[:len(g.out)-1], key); err != nil {
			return err
		}
		g.out[len(g.out)-1].AppendWord(math.Float64bits(probability))
	}
	return nil
}
