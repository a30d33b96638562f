package estimate

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// constantAlpha applies V += alpha (G - V), to episodes in the order in which they end.
//
// Any number of updates is a map V → aV + b for each key. A folder composes
// consecutive episodes into one such record, and Finish applies the records in order.
type constantAlpha struct {
	*means
	records *spill.Sorter
	maps    affineTable
}

func newConstantAlpha(env *Env) *constantAlpha {
	return &constantAlpha{means: newMeans(env), records: spill.NewSorter(env.Spill), maps: affineTable{env: env, sorted: spill.NewSorter(env.Spill)}}
}

func (c *constantAlpha) NewFolder() Folder {
	s := &c.Header.Settings
	return &alphaFolder{means: c.newFolder(), visitor: newVisitor(s), alpha: s.Alpha, sorted: c.records.Buffer(c.SortMemory)}
}

// Load applies the episodes of an earlier result after those of the results before it, so calls must come in order.
// The result's values are what its map has made of the initial value.
func (c *constantAlpha) Load(ctx context.Context, result *sink.Result) error {
	s := &c.Header.Settings
	run := c.maps.sorted.Run()
	earlier := c.maps.newGeneration(run.Add)
	err := c.load(ctx, result, func(row *sink.Row) error {
		a := math.Pow(1-s.Alpha, float64(row.Stats.Count))
		return earlier.add(row.Key, affine{a, row.Value - a*s.Initial})
	})
	if err != nil {
		return err
	}
	return run.Close()
}

func (c *constantAlpha) Finish(ctx context.Context) (*sink.Table, error) {
	if err := c.combine(ctx); err != nil {
		return nil, err
	}
	var record []uint64
	err := c.records.Each(ctx, func(_, data []byte) error {
		record = column.Resize(record, len(data)/8)
		copy(unsafecast.Slice[byte](record), data) // which aligns it
		return c.maps.add(splitRecord(record))
	})
	if err != nil {
		return nil, err
	}
	table := c.table(nil)
	table.Scan = c.scanValues
	return table, c.maps.close()
}

// scanValues scans the table of means, with the values of alpha in their place.
func (c *constantAlpha) scanValues(ctx context.Context, use func([]*column.Vector) error) error {
	next, stop := iter.Pull2(c.maps.values(ctx, c.Header.Settings.Initial))
	defer stop()
	return c.table(func(_, rest []*column.Vector) error {
		c.Header.ClearErrors(rest)
		values := rest[sink.Value].Floats()
		for i := range values {
			value, err, _ := next() // both tables have the same keys
			if err != nil {
				return err
			}
			values[i] = value
		}
		return nil
	}).Scan(ctx, use)
}

type alphaFolder struct {
	means *meansFolder
	visitor
	alpha  float64
	sorted *spill.Buffer

	maps    []usedAffine
	returns []float64
	touched []int32
	stretch int64
	key     []byte
	record  []uint64
}

type usedAffine struct {
	affine
	used bool
}

// maxAlphaKeys bounds the keys that a folder numbers before it starts again.
const maxAlphaKeys = 1 << 17

func (a *alphaFolder) Fold(e *episode.Episode) (float64, error) {
	if err := a.compose(e); err != nil {
		return 0, err
	}
	return a.means.Fold(e)
}

// compose adds an episode to the current record, or to a new one unless it directly follows the last.
func (a *alphaFolder) compose(e *episode.Episode) error {
	if e.Stretch == 0 || e.Stretch != a.stretch || len(a.maps) > maxAlphaKeys {
		if err := a.emit(); err != nil {
			return err
		}
	}
	a.stretch = e.Stretch
	a.key = e.End.AppendKey(a.key[:0])
	a.numberAll(e.Keys)
	rewards, gamma := e.Series(a.gamma)
	a.returns = reducer.Returns(a.returns, rewards, gamma)
	column.Grow(&a.maps, len(a.seen))
	for _, t := range slices.Backward(a.counted()) {
		m := &a.maps[a.numbers[t]]
		if !m.used {
			*m = usedAffine{identity, true}
			a.touched = append(a.touched, a.numbers[t])
		}
		m.affine = m.then(affine{1 - a.alpha, a.alpha * a.returns[t]})
	}
	return nil
}

// recordKeys keeps a record small, as a merge holds one of each run.
const recordKeys = 256

func (a *alphaFolder) emit() error {
	for touched := range slices.Chunk(a.touched, recordKeys) {
		a.record = column.Resize(a.record, 3*len(touched))
		codes, maps := splitRecord(a.record)
		for i, key := range touched {
			codes[i] = a.keys.Keys[key]
			maps[i] = a.maps[key].affine
			a.maps[key].used = false
		}
		if err := a.sorted.Add(a.key, unsafecast.Slice[byte](a.record)); err != nil {
			return err
		}
	}
	a.touched = a.touched[:0]
	if len(a.maps) > maxAlphaKeys {
		a.keys.Reset()
		a.seen = a.seen[:0]
		a.maps = a.maps[:0]
	}
	return nil
}

func (a *alphaFolder) Close() error {
	if err := a.emit(); err != nil {
		return err
	}
	if err := a.sorted.Flush(); err != nil {
		return err
	}
	err := a.means.Close()
	*a = alphaFolder{} // frees the buffers
	return err
}

// splitRecord returns each key's code and map.
func splitRecord(record []uint64) (codes []uint64, maps []affine) {
	n := len(record) / 3
	return record[:n], unsafecast.Slice[affine](record[n:])
}
