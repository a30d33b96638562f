package sink

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/reducer"
)

// Builder gathers rows into columns.
type Builder struct {
	// Doubts counts the rows by the reason for which they have no interval.
	// Widened counts those whose interval allows for weight that the log lacks.
	Doubts  [interval.Doubts]int64
	Widened int64

	columns                    []*column.Vector
	keys, rest, bounds, stored []*column.Vector
	// unbounded holds the last rows, until addBounds gives them their intervals.
	unbounded []interval.Estimate
	// groups is nil without units.
	groups   *column.Vector
	optional []optionalColumn
	bases    bases
}

// NewBuilder returns a builder of the header's fields.
func NewBuilder(h *Header) *Builder {
	columns := column.New(column.Types(h.Fields())...)
	b := &Builder{columns: columns, unbounded: make([]interval.Estimate, 0, 128), optional: h.optional(), bases: bases{header: h}}
	b.keys = columns[:len(h.Key)]
	b.rest = columns[len(h.Key):]
	b.bounds = b.rest[h.low():]
	b.stored = columns[h.Shown():]
	if h.Units != nil {
		b.groups = columns[len(columns)-1]
	}
	return b
}

// Len is the number of rows.
func (b *Builder) Len() int { return len(b.rest[Count].Words) }

// Add adds the row of a key.
func (b *Builder) Add(key []byte, s *reducer.Stats) error {
	basis := b.bases.of(key)
	if len(b.unbounded) == cap(b.unbounded) {
		b.addBounds()
	}
	b.unbounded = b.unbounded[:len(b.unbounded)+1]
	estimate := &b.unbounded[len(b.unbounded)-1]
	s.Estimate(estimate, basis)
	b.rest[Value].AppendFloat(estimate.Value)
	b.rest[Count].AppendWord(uint64(s.Count))
	b.rest[Sum].AppendWord(math.Float64bits(s.Total()))
	b.rest[EpisodeCount].AppendWord(uint64(s.Episodes))
	b.rest[StdErr].AppendFloat(estimate.StdErr)
	if basis.OffPolicy {
		b.rest[EffectiveSize].AppendWord(math.Float64bits(s.EffectiveSize()))
		b.countDoubt(estimate)
	}
	for i, c := range b.optional {
		b.stored[i].AppendWord(c.get(s))
	}
	if v := b.groups; v != nil {
		start := len(v.Data)
		v.Data = s.AppendGroups(v.Data)
		v.AppendWord(column.Span(start, len(v.Data)))
	}
	_, err := column.AppendFromKey(b.keys, key)
	return err
}

// addBounds takes many rows at once, so that their divisions and square roots overlap in the processor.
func (b *Builder) addBounds() {
	for i := range b.unbounded {
		low, high := b.unbounded[i].Bounds()
		b.bounds[0].AppendFloat(low)
		b.bounds[1].AppendFloat(high)
	}
	b.unbounded = b.unbounded[:0]
}

// Columns returns the rows so far. Clearing them empties the builder.
func (b *Builder) Columns() []*column.Vector {
	b.addBounds()
	return b.columns
}

func (b *Builder) countDoubt(estimate *interval.Estimate) {
	doubt := estimate.Doubt()
	b.Doubts[doubt]++
	if doubt == interval.None && estimate.Weights.Lacking() {
		b.Widened++
	}
}
