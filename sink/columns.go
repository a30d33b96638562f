package sink

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/reducer"
)

// The places of the columns that follow the key. Effective size is there only with a policy, and low and high come next.
const (
	Value = iota
	Count
	Sum
	EpisodeCount
	StdErr
	EffectiveSize
)

// optionalColumn stores a field of the stats for merging.
type optionalColumn struct {
	column.Field
	get func(*reducer.Stats) uint64
	set func(*reducer.Stats, uint64)
}

var mainFields = []column.Field{
	{Name: "value", Type: column.Float64},
	{Name: "count", Type: column.Int64, Repetitive: true},
	{Name: "sum", Type: column.Float64},
	{Name: "episodes", Type: column.Int64, Repetitive: true},
	{Name: "stderr", Type: column.Float64, Nullable: true},
}

var (
	effectiveSizeField = column.Field{Name: "ess", Type: column.Float64}
	boundFields        = []column.Field{{Name: "low", Type: column.Float64, Nullable: true}, {Name: "high", Type: column.Float64, Nullable: true}}
	// groupsField is the last column of a result with units.
	groupsField = column.Field{Name: "_units", Type: column.Type{Kind: column.Binary}}
)

// optionalColumns are those, beside ess, that an estimator may name in Header.Columns.
var optionalColumns = []optionalColumn{
	{column.Field{Name: "_scale", Type: column.Int32}, func(s *reducer.Stats) uint64 { return uint64(s.Scale) }, func(s *reducer.Stats, word uint64) { s.Scale = int32(word) }},
	floatColumn("_sum", func(s *reducer.Stats) *float64 { return &s.Sum }),
	floatColumn("_residue", func(s *reducer.Stats) *float64 { return &s.Residue }),
	floatColumn("_weight", func(s *reducer.Stats) *float64 { return &s.Weight }),
	floatColumn("_mass", func(s *reducer.Stats) *float64 { return &s.Mass }),
	floatColumn("_mass_squares", func(s *reducer.Stats) *float64 { return &s.MassSquares }),
	floatColumn("_spread", func(s *reducer.Stats) *float64 { return &s.Spread }),
	floatColumn("_cross", func(s *reducer.Stats) *float64 { return &s.Cross }),
	floatColumn("_squares", func(s *reducer.Stats) *float64 { return &s.Squares }),
}

func floatColumn(name string, field func(*reducer.Stats) *float64) optionalColumn {
	return optionalColumn{
		Field: column.Field{Name: name, Type: column.Float64},
		get:   func(s *reducer.Stats) uint64 { return math.Float64bits(*field(s)) },
		set:   func(s *reducer.Stats, word uint64) { *field(s) = math.Float64frombits(word) },
	}
}

// Reserved lists the names that key columns must not have, in a result or a policy.
func Reserved() []string {
	names := append(column.Names(slices.Concat(mainFields, boundFields)), "probability", effectiveSizeField.Name, groupsField.Name)
	for _, c := range optionalColumns {
		names = append(names, c.Name)
	}
	return names
}

func (h *Header) weighted() bool { return slices.Contains(h.Columns, effectiveSizeField.Name) }

// low is the place of that column among those that follow the key. high is the next.
func (h *Header) low() int { return len(mainFields) + int(column.Bit(h.weighted())) }

// optional returns the header's optional columns, in the order in which they lie.
func (h *Header) optional() []optionalColumn {
	return slices.DeleteFunc(slices.Clone(optionalColumns), func(c optionalColumn) bool { return !slices.Contains(h.Columns, c.Name) })
}

// Fields lists the columns of a table of values.
func (h *Header) Fields() []column.Field {
	fields := slices.Concat(h.Key, mainFields)
	if h.weighted() {
		fields = append(fields, effectiveSizeField)
	}
	fields = append(fields, boundFields...)
	for _, c := range h.optional() {
		fields = append(fields, c.Field)
	}
	if h.Units != nil {
		fields = append(fields, groupsField)
	}
	return fields
}

// Shown is how many of Fields are for people. The rest are for merging.
func (h *Header) Shown() int { return len(h.Key) + h.low() + len(boundFields) }

// ClearErrors makes stderr, low and high null in the columns that follow the key, for values that are not means.
func (h *Header) ClearErrors(rest []*column.Vector) {
	rest[StdErr].SetAllNull()
	rest[h.low()].SetAllNull()
	rest[h.low()+1].SetAllNull()
}

// Evidence is the number of episodes behind row i, or what they are worth if they are weighted.
func (h *Header) Evidence(columns []*column.Vector, i int) float64 {
	if h.weighted() {
		return columns[len(h.Key)+EffectiveSize].FloatOrNaN(i)
	}
	return float64(columns[len(h.Key)+EpisodeCount].Words[i])
}
