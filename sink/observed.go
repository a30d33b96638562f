package sink

import (
	"bytes"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/overlap"
	"github.com/mcbatch/mcbatch/reducer"
)

// Observed is what a result records of its episodes as a whole.
type Observed struct {
	// Ranges holds the range of the returns at all steps, by metric. The name is empty where the key has no metric.
	Ranges map[string]interval.Range `json:"ranges,omitempty"`
	// Units is nil for a result without units.
	Units *reducer.UnitCount `json:"units,omitempty"`
	// Sample is kept for action values and what is made from them, to tell whether a policy has seen a log.
	Sample overlap.Sample `json:"sample,omitempty"`
}

// ByUnit reports whether the unit is the sample for standard errors and intervals, and not the episode.
func (o *Observed) ByUnit() bool { return o.Units != nil && o.Units.Enough }

// Range returns the range of a metric's returns.
func (o *Observed) Range(metric string) interval.Range {
	if returns, found := o.Ranges[metric]; found {
		return returns
	}
	return interval.Empty()
}

// Widen has a metric's range hold some more returns.
func (o *Observed) Widen(metric string, returns interval.Range) {
	if returns.IsEmpty() {
		return
	}
	if o.Ranges == nil {
		o.Ranges = map[string]interval.Range{}
	}
	both := o.Range(metric).Union(returns)
	const limit = math.MaxFloat64 // JSON has no infinity
	o.Ranges[metric] = interval.Range{Min: max(min(both.Min, limit), -limit), Max: max(min(both.Max, limit), -limit)}
}

// AddObserved adds what another result has observed. It counts units only if both have them.
func (o *Observed) AddObserved(other *Observed) {
	for metric, returns := range other.Ranges {
		o.Widen(metric, returns)
	}
	if o.Units != nil && other.Units != nil {
		o.Units.Merge(other.Units)
	}
	o.Sample = o.Sample.Union(other.Sample)
}

// HasMetric reports whether the key starts with the column metric. The other labels, by and segment, come as a pair.
func (h *Header) HasMetric() bool { return h.Labels%2 == 1 }

// bases finds the reducer.Basis of the rows of a table, which is the same for all of a metric.
type bases struct {
	header *Header
	// basis is that of the keys that start with prefix. It is nil before the first.
	basis  *reducer.Basis
	prefix []byte
}

func (b *bases) of(key []byte) *reducer.Basis {
	if b.basis != nil && bytes.HasPrefix(key, b.prefix) {
		return b.basis
	}
	h := b.header
	metric := ""
	if h.HasMetric() {
		name := column.New(column.String)
		rest, _ := column.AppendFromKey(name, key) // text always fits
		metric = name[0].Text(0)
		b.prefix = slices.Clone(key[:len(key)-len(rest)])
	}
	b.basis = &reducer.Basis{Returns: h.Range(metric), OffPolicy: h.weighted(), ByUnit: h.ByUnit()}
	return b.basis
}
