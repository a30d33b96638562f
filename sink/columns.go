package sink

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/reducer"
)

// The places of the columns that follow the key. Effective size is there only with a policy.
const (
	Value = iota
	Count
	Sum
	EpisodeCount
	StdErr
	EffectiveSize
)

// statsColumn stores one field of the stats, because merging needs it.
type statsColumn struct {
	name  string
	field func(*reducer.Stats) *float64
}

var (
	mainFields = []column.Field{
		{Name: "value", Type: column.Float64},
		{Name: "count", Type: column.Int64, Repetitive: true},
		{Name: "sum", Type: column.Float64},
		{Name: "episodes", Type: column.Int64, Repetitive: true},
		{Name: "stderr", Type: column.Float64, Nullable: true},
	}
	weightedFields = []column.Field{{Name: "ess", Type: column.Float64}, {Name: "_scale", Type: column.Int32}}

	everyVisitColumns = []statsColumn{
		{"_cross", func(s *reducer.Stats) *float64 { return &s.Cross }},
		{"_squares", func(s *reducer.Stats) *float64 { return &s.Squares }},
	}
	weightedColumns = append([]statsColumn{
		{"_sum", func(s *reducer.Stats) *float64 { return &s.Sum }},
		{"_residue", func(s *reducer.Stats) *float64 { return &s.Residue }},
		{"_weight", func(s *reducer.Stats) *float64 { return &s.Weight }},
		{"_mass", func(s *reducer.Stats) *float64 { return &s.Mass }},
		{"_mass_squares", func(s *reducer.Stats) *float64 { return &s.MassSquares }},
		{"_spread", func(s *reducer.Stats) *float64 { return &s.Spread }},
	}, everyVisitColumns...)
)

// Reserved lists the names that key columns must not have, in a result, a policy or what show prints.
func Reserved() []string {
	widest := Header{Settings: Settings{Weighting: Weighted}}
	return append(column.Names(widest.Fields()), "probability", "low", "high")
}

func (h *Header) weighted() bool { return h.Settings.Weighting != "" }

func (h *Header) statsColumns() []statsColumn {
	switch s := &h.Settings; {
	case h.weighted():
		return weightedColumns
	case s.Visit == EveryVisit && s.Alpha == 0 && !s.Bootstraps():
		return everyVisitColumns
	}
	return nil
}

// Fields lists the columns of a table of values.
func (h *Header) Fields() []column.Field {
	fields := slices.Concat(h.Key, mainFields)
	if h.weighted() {
		fields[len(h.Key)+Value].Nullable = true // when every weight is zero
		fields = append(fields, weightedFields...)
	}
	for _, c := range h.statsColumns() {
		fields = append(fields, column.Field{Name: c.name, Type: column.Float64})
	}
	return fields
}

// Shown is how many of Fields are for people. The rest are for merging.
func (h *Header) Shown() int { return len(h.Key) + len(mainFields) + int(column.Bit(h.weighted())) }

// Row is one row of a table of values. A NaN stands for a null.
type Row struct {
	Key           []byte
	Stats         *reducer.Stats
	Value, StdErr float64
}

// Builder gathers rows into columns.
type Builder struct {
	Columns []*column.Vector

	keys, rest, stored []*column.Vector
	columns            []statsColumn
	weighted           bool
}

// NewBuilder returns a builder of the header's fields.
func NewBuilder(h *Header) *Builder {
	b := &Builder{Columns: column.New(column.Types(h.Fields())...), columns: h.statsColumns(), weighted: h.weighted()}
	b.keys, b.rest, b.stored = b.Columns[:len(h.Key)], b.Columns[len(h.Key):], b.Columns[len(b.Columns)-len(b.columns):]
	return b
}

// Len is the number of rows.
func (b *Builder) Len() int { return len(b.rest[Count].Words) }

// Add adds the row of a key.
func (b *Builder) Add(key []byte, s *reducer.Stats) error {
	b.rest[Value].AppendFloat(s.Value())
	b.rest[Count].AppendWord(uint64(s.Count))
	b.rest[Sum].AppendWord(math.Float64bits(s.Total()))
	b.rest[EpisodeCount].AppendWord(uint64(s.Episodes))
	b.rest[StdErr].AppendFloat(s.StdErr())
	if b.weighted {
		b.rest[EffectiveSize].AppendWord(math.Float64bits(s.EffectiveSize()))
		b.rest[EffectiveSize+1].AppendWord(uint64(s.Scale))
	}
	for i, c := range b.columns {
		b.stored[i].AppendWord(math.Float64bits(*c.field(s)))
	}
	_, err := column.AppendFromKey(b.keys, key)
	return err
}

// readStats undoes Add for row i of the columns after the key, which have no dictionaries.
func (h *Header) readStats(s *reducer.Stats, rest []*column.Vector, stored []statsColumn, i int) {
	count := int64(rest[Count].Words[i])
	*s = reducer.Stats{Count: count, Episodes: int64(rest[EpisodeCount].Words[i]), Sum: rest[Sum].FloatOrNaN(i), Weight: float64(count), Squares: float64(count)}
	if h.weighted() {
		s.Scale, s.Weighted = int32(rest[EffectiveSize+1].Words[i]), h.Settings.Weighting == Weighted
	} else {
		s.SetStdErr(rest[StdErr].FloatOrNaN(i))
	}
	for c, stats := range stored {
		*stats.field(s) = rest[len(rest)-len(stored)+c].FloatOrNaN(i)
	}
}

// Margin is half the width of the 95% interval of row i of a table's columns, or NaN if it has none.
func (h *Header) Margin(columns []*column.Vector, i int) float64 {
	return reducer.Margin(columns[len(h.Key)+StdErr].FloatOrNaN(i), h.Evidence(columns, i))
}

// Evidence is the number of episodes behind row i, or what they are worth if they are weighted.
func (h *Header) Evidence(columns []*column.Vector, i int) float64 {
	if h.weighted() {
		return columns[len(h.Key)+EffectiveSize].FloatOrNaN(i)
	}
	return float64(columns[len(h.Key)+EpisodeCount].Words[i])
}
