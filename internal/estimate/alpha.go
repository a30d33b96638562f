package estimate

import (
	"context"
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
	values  Values
}

func newConstantAlpha(env *Env) *constantAlpha {
	return &constantAlpha{means: newMeans(env), records: spill.NewSorter(env.Spill), values: Values{Initial: env.Header.Settings.Initial}}
}

func (c *constantAlpha) NewFolder() Folder {
	s := &c.Header.Settings
	return &alphaFolder{means: c.newFolder(visitsOf(s)), visitor: newVisitor(s), alpha: s.Alpha, sorted: c.records.Buffer(c.SortMemory)}
}

// Load applies the episodes of an earlier result after those of the results before it, so calls must come in order.
// The result's values are what its map has made of the initial value.
func (c *constantAlpha) Load(ctx context.Context, result *sink.Result) error {
	s := &c.Header.Settings
	var codes []uint64
	var maps []affine
	err := c.load(ctx, result, func(row *sink.Row) {
		a := math.Pow(1-s.Alpha, float64(row.Stats.Count))
		codes = append(column.Room(codes, 1), c.Codec.Code(row.Key))
		maps = append(column.Room(maps, 1), affine{a: a, b: row.Value})
	})
	for i, place := range c.values.places(codes) {
		value := &c.values.values[place]
		*value = maps[i].a*(*value-s.Initial) + maps[i].b
	}
	return err
}

func (c *constantAlpha) Finish(ctx context.Context) (*sink.Table, error) {
	if err := c.combine(ctx); err != nil {
		return nil, err
	}
	if err := apply(ctx, c.records, &c.values); err != nil {
		return nil, err
	}
	coder := c.Codec.NewCoder()
	return c.table(func(key, rest []*column.Vector) error {
		c.values.Get(rest[sink.Value].Floats(), coder.Codes(key))
		c.Header.ClearErrors(rest)
		return nil
	}), nil
}

type alphaFolder struct {
	means *meansFolder
	visitor
	alpha  float64
	sorted *spill.Buffer

	maps    []affine
	returns []float64
	touched []int32
	stretch int64
	key     []byte
	record  []uint64
}

type affine struct {
	a, b float64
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
	stretch := e.Stretch
	if stretch == 0 || stretch != a.stretch || len(a.maps) > maxAlphaKeys {
		if err := a.emit(); err != nil {
			return err
		}
	}
	a.stretch, a.key = stretch, e.End.AppendKey(a.key[:0])
	a.numberAll(e.Keys)
	rewards, gamma := e.Series(a.gamma)
	a.returns = reducer.Returns(a.returns, rewards, gamma)
	column.Grow(&a.maps, len(a.seen))
	for _, t := range slices.Backward(a.counted()) {
		m := &a.maps[a.numbers[t]]
		if !m.used {
			*m = affine{a: 1, used: true}
			a.touched = append(a.touched, a.numbers[t])
		}
		// A factor too small to matter is cut off before it turns subnormal, and slow.
		m.a *= 1 - a.alpha
		if m.a < 0x1p-500 {
			m.a = 0
		}
		m.b += a.alpha * (a.returns[t] - m.b)
	}
	return nil
}

func (a *alphaFolder) emit() error {
	if len(a.touched) == 0 {
		return nil
	}
	a.record = column.Resize(a.record, 3*len(a.touched))
	codes, factors, terms := splitRecord(a.record)
	for i, key := range a.touched {
		m := &a.maps[key]
		codes[i] = a.keys.Keys[key]
		factors[i] = m.a
		terms[i] = m.b
		m.used = false
	}
	a.touched = a.touched[:0]
	if len(a.maps) > maxAlphaKeys {
		a.keys.Reset()
		a.seen, a.maps = a.seen[:0], a.maps[:0]
	}
	return a.sorted.Add(a.key, unsafecast.Slice[byte](a.record))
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

// apply applies sorted records to the values.
func apply(ctx context.Context, records *spill.Sorter, values *Values) error {
	var record []uint64
	return records.Each(ctx, func(_, data []byte) error {
		record = column.Resize(record, len(data)/8)
		copy(unsafecast.Slice[byte](record), data) // which aligns it
		codes, factors, terms := splitRecord(record)
		for i, place := range values.places(codes) {
			values.values[place] = factors[i]*values.values[place] + terms[i]
		}
		return nil
	})
}

// splitRecord returns each key's code, a and b.
func splitRecord(record []uint64) (codes []uint64, a, b []float64) {
	n := len(record) / 3
	floats := unsafecast.Slice[float64](record)
	return record[:n], floats[n : 2*n], floats[2*n:]
}
