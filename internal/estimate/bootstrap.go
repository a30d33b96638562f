package estimate

import (
	"context"
	"errors"
	"math"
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
// Its state is the means and a Model, both of which add up.
type bootstrap struct {
	*means
	mutex sync.Mutex
	// models holds those of the folders, and loaded those of earlier results, largest first.
	models, loaded []*Model
	// reserved is its part of Env.Reserved.
	reserved atomic.Int64
}

func newBootstrap(env *Env) *bootstrap {
	if env.Annex == nil {
		return &bootstrap{means: newMeans(env)}
	}
	// The main columns show the solution, so the means need columns of their own.
	return &bootstrap{means: newMeans(env, "_sum", "_residue", "_spread", "_cross", "_squares")}
}

func (b *bootstrap) addModel() *Model {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	model := newModel(&b.Header.Settings)
	b.models = append(b.models, model)
	return model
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
	return &bootstrapFolder{estimator: b, means: b.newFolder(), model: b.addModel()}
}

func (b *bootstrap) Load(ctx context.Context, result *sink.Result) error {
	model := newModel(&b.Header.Settings)
	if err := b.readModel(ctx, result, model); err != nil {
		return err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// Results mostly share their states, so joining them bounds the memory. A far larger model waits, as a join copies it.
	var freed int64
	size := model.size()
	for n := len(b.loaded); n > 0 && b.loaded[n-1].size() <= 2*model.size(); n-- {
		freed += b.loaded[n-1].size()
		model = joinModels([]*Model{b.loaded[n-1], model})
		b.loaded = b.loaded[:n-1]
	}
	b.loaded = append(b.loaded, model)
	return b.reserve(model.size()-freed, size, result.Header.Summary.Rows.Counted)
}

// readModel adds the means of a result, and fills an empty model from it.
func (b *bootstrap) readModel(ctx context.Context, result *sink.Result, model *Model) error {
	if !result.Header.Settings.Bootstraps() { // it met no episode that was cut, so all its returns reach an end
		return b.load(ctx, result, func(row *sink.Row) error {
			model.markEnd(b.Codec.Code(row.Key))
			return nil
		})
	}
	if err := b.means.Load(ctx, result); err != nil {
		return err
	}
	return result.ReadKind(ctx, modelBlock, func(data []byte) error {
		if err := model.decode(data, column.Types(result.Header.Key), b.Codec); err != nil {
			return result.Damaged(err)
		}
		return nil
	})
}

func (b *bootstrap) Finish(ctx context.Context) (*sink.Table, error) {
	defer b.Reserved.Add(-b.reserved.Load())
	if err := b.combine(ctx); err != nil {
		return nil, err
	}
	b.addModel() // so that there is one, even if no episode came
	model := joinModels(append(b.models, b.loaded...))
	b.models, b.loaded = nil, nil
	if b.Annex != nil {
		if err := b.Annex.Add(modelBlock, 0, model.encode(b.Codec)); err != nil {
			return nil, err
		}
	}
	solution, err := b.solve(ctx, model)
	// The episodes that are still to come may lead to an end.
	if errors.Is(err, fault.ErrData) && (b.Header.Partial || len(b.Header.ShardSets) > 0) {
		b.Note("the values are null so far: %v", err)
		solution, err = &Solution{Values: Values{Initial: math.NaN()}, Bootstrapped: true}, nil
	}
	if err != nil {
		return nil, err
	}
	if solution.Unvisited > 0 {
		b.Note("returns were cut at %s that no step starts from; their value is taken for 0", fault.Count(int64(solution.Unvisited), "state"))
	}
	return b.tableOf(solution), nil
}

func (b *bootstrap) solve(ctx context.Context, model *Model) (*Solution, error) {
	coder, parts := b.Codec.NewCoder(), len(b.Header.Key)
	solution, err := model.solve(ctx, func(use func(codes []uint64, visits []int64, means []float64)) error {
		return b.scan(ctx, func(columns []*column.Vector) error {
			use(coder.Codes(columns[:parts]), columns[parts+sink.Count].Ints(), columns[parts+sink.Value].Floats())
			return nil
		})
	}, b.Workers)
	if endless, ok := errors.AsType[*endlessError](err); ok {
		return nil, fault.Data("the values have no solution: with gamma 1, no episode is seen to end from %s or from any state that it leads to; use a --gamma below 1",
			keys.Text(b.Codec.Types, b.Codec.AppendKey(nil, endless.code)))
	}
	return solution, err
}

func (b *bootstrap) tableOf(solution *Solution) *sink.Table {
	coder, unsolved := b.Codec.NewCoder(), math.IsNaN(solution.Initial)
	table := b.table(func(key, rest []*column.Vector) error {
		if solution.Bootstrapped {
			b.Header.ClearErrors(rest)
		}
		if unsolved {
			setAllNull(rest[sink.Value])
			return nil
		}
		values, sums := rest[sink.Value].Floats(), rest[sink.Sum].Floats()
		solution.Get(values, coder.Codes(key))
		for i, count := range rest[sink.Count].Ints() {
			sums[i] = values[i] * float64(count)
		}
		return b.checkSums(key, rest)
	})
	table.Fields[len(b.Header.Key)+sink.Value].Nullable = unsolved
	return table
}

type bootstrapFolder struct {
	estimator *bootstrap
	means     *meansFolder
	model     *Model
	// reserved is how much of the model's size is counted in Env.Reserved, and steps how many it has taken.
	reserved, steps int64
}

func (f *bootstrapFolder) Fold(e *episode.Episode) (float64, error) {
	f.model.Add(e)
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
	f.model.Close()
	return f.means.Close()
}
