package estimate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/sink"
)

// bootstrap solves for values that rest on other values: batch TD(0), or Monte Carlo with episodes cut short.
// Its state is the means and a model, both of which add up.
type bootstrap struct {
	*means
	// models holds those of the folders, and loaded those of earlier results, largest first.
	models, loaded []*model
	loading        sync.Mutex
	// reserved is its part of Env.Reserved.
	reserved atomic.Int64
}

func newBootstrap(env *Env) *bootstrap {
	var columns []string
	if env.Annex != nil { // the main columns show the solution, so the means need columns of their own
		columns = []string{"_sum", "_residue", "_spread", "_cross", "_squares"}
	}
	return &bootstrap{means: newMeans(env, columns...)}
}

// reserve counts more bytes of a model, which has that size after that many steps, and refuses them if they do not fit.
func (b *bootstrap) reserve(more, size, steps int64) error {
	b.reserved.Add(more)
	if b.Reserved.Add(more) <= b.Memory {
		return nil
	}
	// New states get rarer as a log goes on, so the rate so far errs on the large side.
	whole := max(int64(float64(size)/float64(max(steps, 1))*float64(b.Steps)), b.Reserved.Load())
	return fault.Usage("the states and transitions of TD or bootstrap must fit in half of the memory, and are past %s; "+
		"raise --memory to %s, or use fewer states. That is an estimate for about %s at the rate so far, and less will do if later steps bring fewer new states",
		humanize.IBytes(uint64(b.Memory)), fault.Memory(b.OtherMemory+whole*21/10), fault.Count(b.Steps, "step"))
}

func (b *bootstrap) NewFolder() Folder {
	own := newModel(&b.Header.Settings)
	b.models = append(b.models, own)
	return &bootstrapFolder{estimator: b, means: b.newFolder(), model: own}
}

func (b *bootstrap) Load(ctx context.Context, result *sink.Result) error {
	if err := b.means.Load(ctx, result); err != nil {
		return err
	}
	// A result that met no episode that was cut may have no model.
	return result.ReadKind(ctx, modelBlock, func(data []byte) error {
		earlier := newModel(&b.Header.Settings)
		if err := earlier.decode(data, column.Types(result.Header.Key), b.Codec); err != nil {
			return result.Damaged(err)
		}
		return b.addLoaded(earlier, result.Header.Summary.Rows.Counted)
	})
}

// addLoaded takes the model of a result with that many steps.
// Results mostly share their states, so joining them bounds the memory. A far larger model waits, as a join copies it.
func (b *bootstrap) addLoaded(m *model, steps int64) error {
	b.loading.Lock()
	defer b.loading.Unlock()
	var freed int64
	size := m.size()
	for n := len(b.loaded); n > 0 && b.loaded[n-1].size() <= 2*m.size(); n-- {
		freed += b.loaded[n-1].size()
		m = joinModels([]*model{b.loaded[n-1], m})
		b.loaded = b.loaded[:n-1]
	}
	b.loaded = append(b.loaded, m)
	return b.reserve(m.size()-freed, size, steps)
}

func (b *bootstrap) Finish(ctx context.Context) (*sink.Table, error) {
	defer b.Reserved.Add(-b.reserved.Load())
	if err := b.combine(ctx); err != nil {
		return nil, err
	}
	empty := newModel(&b.Header.Settings) // so that there is one, even if no episode came
	whole := joinModels(slices.Concat(b.models, b.loaded, []*model{empty}))
	b.models, b.loaded = nil, nil
	if b.Annex != nil {
		if err := b.Annex.Add(modelBlock, 0, whole.encode(b.Codec)); err != nil {
			return nil, err
		}
	}
	solved, err := b.solve(ctx, whole)
	// The episodes that are still to come may lead to an end.
	if errors.Is(err, fault.ErrData) && (b.Header.Partial || len(b.Header.ShardSets) > 0) {
		b.Note("the values are null so far: %v", err)
		return b.tableOfNulls(), nil
	}
	if err != nil {
		return nil, err
	}
	if solved.unvisited > 0 {
		b.Note("returns were cut at %s that no step starts from; their value is taken for 0", fault.Count(int64(solved.unvisited), "state"))
	}
	return b.tableOf(solved, whole.bootstrapped), nil
}

func (b *bootstrap) solve(ctx context.Context, whole *model) (*solution, error) {
	coder := b.Codec.NewCoder()
	parts := len(b.Header.Key)
	solved, err := whole.solve(ctx, func(use func(codes []uint64, visits []int64, means []float64)) error {
		return b.scan(ctx, func(columns []*column.Vector) error {
			use(coder.Codes(columns[:parts]), columns[parts+sink.Count].Ints(), columns[parts+sink.Value].Floats())
			return nil
		})
	}, b.Workers)
	if endless, ok := errors.AsType[*endlessError](err); ok {
		return nil, fault.Data("the values have no solution: with gamma 1, no episode is seen to end from %s or from any state that it leads to; use a --gamma below 1",
			keys.Text(b.Codec.Types, b.Codec.AppendKey(nil, endless.code)))
	}
	return solved, err
}

// tableOf has no standard errors if values rest on others, as those of the means do not hold then.
func (b *bootstrap) tableOf(solved *solution, bootstrapped bool) *sink.Table {
	coder := b.Codec.NewCoder()
	return b.table(func(key, rest []*column.Vector) error {
		if bootstrapped {
			b.Header.ClearErrors(rest)
		}
		values, sums := rest[sink.Value].Floats(), rest[sink.Sum].Floats()
		solved.replace(values, coder.Codes(key))
		for i, count := range rest[sink.Count].Ints() {
			sums[i] = values[i] * float64(count)
		}
		return b.checkSums(key, rest)
	})
}

func (b *bootstrap) tableOfNulls() *sink.Table {
	table := b.table(func(_, rest []*column.Vector) error {
		b.Header.ClearErrors(rest)
		rest[sink.Value].SetAllNull()
		return nil
	})
	table.Fields[len(b.Header.Key)+sink.Value].Nullable = true
	return table
}

type bootstrapFolder struct {
	estimator *bootstrap
	means     *meansFolder
	model     *model
	// reserved is how much of the model's size is counted in Env.Reserved, and steps how many it has taken.
	reserved, steps int64
}

func (f *bootstrapFolder) Fold(e *episode.Episode) (float64, error) {
	f.model.add(e)
	if e.Metric == 0 && e.Segment == 0 {
		f.steps += int64(len(e.Keys))
	}
	// All workers share the count, so it goes up in large steps.
	if size := f.model.size(); size > f.reserved+1<<18 {
		if err := f.estimator.reserve(size-f.reserved, size, f.steps); err != nil {
			return 0, err
		}
		f.reserved = size
	}
	return f.means.Fold(e)
}

func (f *bootstrapFolder) Close() error {
	f.model.close()
	return f.means.Close()
}
