package estimate

import (
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/overlap"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// observations gathers the header's sink.Observed, from the observers of folders and from earlier results.
type observations struct {
	env       *Env
	observers []*observer
	mutex     sync.Mutex
}

func newObservations(env *Env) *observations {
	env.Header.Observed = sink.Observed{}
	if env.Header.Settings.HasUnits() {
		env.Header.Units = new(reducer.UnitCount)
	}
	return &observations{env: env}
}

// observer sees the episodes of one folder.
type observer struct {
	// hasUnits and samples say what to record. cuts says that an id has several episodes, and ordered that an order tells them apart.
	hasUnits, samples, cuts, ordered bool

	units   reducer.UnitCount
	sampler overlap.Sampler
	// ranges goes by metric.
	ranges []interval.Range
}

func (o *observations) newObserver() *observer {
	h := o.env.Header
	one := &observer{
		hasUnits: h.Units != nil,
		samples:  h.ActionParts > 0,
		cuts:     h.Shape.Stream || h.Settings.Idle > 0,
		ordered:  h.Shape.HasOrder,
		ranges:   slices.Repeat([]interval.Range{interval.Empty()}, max(len(o.env.Metrics), 1)),
	}
	o.observers = append(o.observers, one)
	return one
}

func (o *observer) see(e *episode.Episode) {
	if o.hasUnits {
		o.units.Add(e.Unit)
	}
	if o.samples && len(e.Keys) > 0 {
		o.sampler.Add(o.hashOf(e), e.Keys[0], e.Rewards)
	}
}

// hashOf returns a hash that is the same for an episode in any job that reads it.
func (o *observer) hashOf(e *episode.Episode) uint64 {
	switch {
	case !o.cuts:
		return e.ID.Hash()
	case o.ordered:
		return index.Mix(e.ID.Hash() ^ uint64(e.End.Order))
	}
	_, row := episode.SplitRowRef(e.End.RowRef)
	return index.Mix(e.ID.Hash() ^ uint64(row))
}

func (o *observer) widen(metric int, returns interval.Range) {
	o.ranges[metric] = o.ranges[metric].Union(returns)
}

// load adds what an earlier result observed. It is safe for concurrent use.
func (o *observations) load(result *sink.Result) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	h := o.env.Header
	if h.Units != nil && result.Header.Units == nil {
		return fault.Usage("%s was computed without units, so it can be added to only with --unit none", result.Location)
	}
	h.AddObserved(&result.Header.Observed)
	return nil
}

// finish adds what the observers have seen. appendKey encodes the state and action of a code.
func (o *observations) finish(appendKey func(dst []byte, code uint64) []byte) {
	h := o.env.Header
	for _, one := range o.observers {
		h.AddObserved(&sink.Observed{Units: &one.units, Sample: one.sampler.Sample(appendKey)})
		for metric, returns := range one.ranges {
			h.Widen(o.metricName(metric), returns)
		}
	}
	o.observers = nil
	if h.Units != nil && !h.Units.Enough && len(h.Units.Hashes) > 0 {
		o.env.Note("the episodes come from only %s, and it takes %d to sample by unit; stderr and the intervals take episodes to be independent",
			fault.Count(int64(len(h.Units.Hashes)), "unit"), reducer.MinUnits)
	}
}

func (o *observations) metricName(metric int) string {
	if len(o.env.Metrics) == 0 {
		return ""
	}
	return o.env.Metrics[metric]
}

// appendUnlabelled adds the key of a code of the table, without its metric and segment.
func (e *Env) appendUnlabelled(dst []byte, code uint64) []byte {
	labels := column.New(column.Types(e.Header.Key[:e.Header.Labels])...)
	rest, _ := column.AppendFromKey(labels, e.Codec.AppendKey(nil, code)) // text always fits
	return append(dst, rest...)
}
