package estimate

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
)

// Alpha takes one goroutine's episodes for the update V += alpha (G - V).
//
// Any number of updates is a map V → aV + b for each key. Episodes with no
// other between them are composed into one such record, and Apply applies the
// records of all goroutines in the order in which they end.
type Alpha struct {
	visitor
	alpha  float64
	sorted *spill.Buffer

	maps    []affine
	returns []float64
	touched []int32
	stretch int64
	// Last is when the latest episode ended. It is nil before the first.
	Last   *episode.Moment
	key    []byte
	record []uint64
}

type affine struct {
	a, b float64
	used bool
}

// maxAlphaKeys bounds the keys that an Alpha numbers before it starts again.
const maxAlphaKeys = 1 << 17

// NewAlpha returns an Alpha that writes its records to sorted.
func NewAlpha(alpha, gamma float64, everyVisit bool, sorted *spill.Buffer) *Alpha {
	return &Alpha{visitor: visitor{gamma: gamma, everyVisit: everyVisit}, alpha: alpha, sorted: sorted}
}

// Add takes an episode. Episodes that follow each other with none between them have the same stretch, if that is not zero.
func (a *Alpha) Add(e *episode.Episode, stretch int64) error {
	if stretch == 0 || stretch != a.stretch || len(a.maps) > maxAlphaKeys {
		if err := a.emit(); err != nil {
			return err
		}
	}
	a.stretch, a.key = stretch, e.End.AppendKey(a.key[:0])
	if a.Last == nil {
		a.Last = &episode.Moment{Order: math.MinInt64}
	}
	if a.Last.Before(&e.End) {
		*a.Last = episode.Moment{Order: e.End.Order, OrderKey: bytes.Clone(e.End.OrderKey), RowRef: e.End.RowRef}
	}
	a.numberAll(e.Keys)
	a.returns = reducer.Returns(a.returns, e.Rewards, a.gamma)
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

func (a *Alpha) emit() error {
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

// Close hands over the last records.
func (a *Alpha) Close() error {
	if err := a.emit(); err != nil {
		return err
	}
	return a.sorted.Flush()
}

// Apply applies the records of closed Alphas to the values.
func Apply(ctx context.Context, records *spill.Sorter, values *Values) error {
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
