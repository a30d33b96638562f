package estimate

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// means is the mean of what the visits of each key saw. All estimators that have a row for each key build on it.
type means struct {
	*Env
	reducer      *reducer.Reducer
	observations *observations
	// mayOverflow allows sums that are not finite.
	mayOverflow bool
	// builders are those of the latest scan.
	builders []*sink.Builder
}

// newMeans takes the names of the table's optional columns.
func newMeans(env *Env, columns ...string) *means {
	// With units, stderr no longer tells the spread of the episodes.
	if env.Header.Settings.HasUnits() && !slices.Contains(columns, "_spread") {
		columns = append(columns, "_spread")
	}
	env.Header.Columns = columns
	return &means{Env: env, observations: newObservations(env), reducer: reducer.New(env.Spill, env.TableMemory, env.Codec.AppendKey)}
}

type meansFolder struct {
	table    *reducer.Table
	observer *observer
	// metric is that of the returns whose range the table holds.
	metric int
	gamma  float64
	visits reducer.Visits
	// ownReward has every visit see its reward in place of its return, as TD needs.
	ownReward bool
}

func (m *means) newFolder() *meansFolder {
	s := &m.Header.Settings
	f := &meansFolder{table: m.reducer.NewTable(), observer: m.observations.newObserver(), gamma: *s.Gamma, ownReward: s.Method == spec.TD}
	if s.Visit == spec.EveryVisit {
		f.visits = reducer.EveryVisit
	}
	return f
}

func (f *meansFolder) Fold(e *episode.Episode) (g float64, err error) {
	f.prepare(e)
	rewards, gamma := e.Series(f.gamma)
	if !f.ownReward {
		g = f.table.AddEpisode(e.Keys, rewards, gamma, f.visits)
		return g, f.table.Err()
	}
	f.table.AddEpisode(e.Keys, e.Rewards, 0, reducer.EveryVisit)
	for _, reward := range slices.Backward(rewards) {
		g = reward + gamma*g
	}
	return g, f.table.Err()
}

// prepare readies the table for an episode.
func (f *meansFolder) prepare(e *episode.Episode) {
	f.observer.see(e)
	if f.observer.hasUnits {
		f.table.SetUnit(e.Unit)
	}
	if e.Metric != f.metric {
		f.takeReturns()
		f.metric = e.Metric
	}
}

func (f *meansFolder) takeReturns() {
	returns := f.table.TakeReturns()
	if !f.ownReward {
		f.observer.widen(f.metric, returns)
	}
}

func (f *meansFolder) Close() error {
	f.takeReturns()
	return f.table.Close()
}

func (m *means) Load(ctx context.Context, result *sink.Result) error {
	return m.load(ctx, result, func(*sink.Row) error { return nil })
}

// load adds a result's table, and shows each row to see.
func (m *means) load(ctx context.Context, result *sink.Result, see func(*sink.Row) error) error {
	run := m.reducer.NewRun()
	err := result.EachRow(ctx, m.Codec.Types, func(row *sink.Row) error {
		if err := see(row); err != nil {
			return err
		}
		if m.Header.Units == nil {
			row.Stats.Groups = reducer.Groups{}
		}
		return run.Add(row.Key, row.Stats)
	})
	if err != nil {
		return err
	}
	// The range of a result of version 1 is known only once it has been read.
	if err := m.observations.load(result); err != nil {
		return err
	}
	return run.Close()
}

// combine adds up, bucket by bucket, what the folders have evicted.
func (m *means) combine(ctx context.Context) error {
	m.observations.finish(m.appendUnlabelled)
	return spill.EachBucket(ctx, m.Workers, func(_ int, buckets iter.Seq[int]) error {
		combiner := m.reducer.NewCombiner()
		for bucket := range buckets {
			if err := combiner.Combine(bucket); err != nil {
				return err
			}
		}
		return combiner.Close()
	})
}

// table returns the table of means. If adjust is not nil, it may change the figures of each batch.
func (m *means) table(adjust func(key, rest []*column.Vector) error) *sink.Table {
	parts := len(m.Header.Key)
	return &sink.Table{Header: m.Header, Fields: m.Header.Fields(), Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		return m.scan(ctx, func(columns []*column.Vector) error {
			if adjust != nil {
				if err := adjust(columns[:parts], columns[parts:]); err != nil {
					return err
				}
			}
			return use(columns)
		})
	}}
}

// scan merges the reducer's sorted runs into batches of rows.
func (m *means) scan(ctx context.Context, use func([]*column.Vector) error) error {
	const maxBuilders = 8 // two for each worker go on while a row group is written; more would only wait for that
	builders := make([]*sink.Builder, min(2*m.Workers, maxBuilders))
	for i := range builders {
		builders[i] = sink.NewBuilder(m.Header)
	}
	m.builders = builders
	parts := len(m.Header.Key)
	return reducer.Scan(ctx, m.reducer, builders, (*sink.Builder).Add, func(builder *sink.Builder) error {
		if builder.Len() == 0 {
			return nil
		}
		columns := builder.Columns()
		defer column.Clear(columns)
		if err := m.checkSums(columns[:parts], columns[parts:]); err != nil {
			return err
		}
		return use(columns)
	})
}

func (m *means) checkSums(key, rest []*column.Vector) error {
	if m.mayOverflow {
		return nil
	}
	row := slices.IndexFunc(rest[sink.Sum].Floats(), func(sum float64) bool { return !(math.Abs(sum) <= math.MaxFloat64) })
	if row < 0 {
		return nil
	}
	return fault.Data("the returns of %s add up to more than a float can hold; scale the reward down", column.RowText(key, row))
}
