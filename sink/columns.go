package sink

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spec"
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

// optionalColumn stores a field of the stats, for people or for merging.
type optionalColumn struct {
	column.Field
	get func(*reducer.Stats) uint64
	// set is nil for a figure that follows from the others.
	set func(*reducer.Stats, uint64)
}

var mainFields = []column.Field{
	{Name: "value", Type: column.Float64},
	{Name: "count", Type: column.Int64, Repetitive: true},
	{Name: "sum", Type: column.Float64},
	{Name: "episodes", Type: column.Int64, Repetitive: true},
	{Name: "stderr", Type: column.Float64, Nullable: true},
}

// optionalColumns are those that an estimator may name in Header.Columns.
var optionalColumns = []optionalColumn{
	{column.Field{Name: "ess", Type: column.Float64}, func(s *reducer.Stats) uint64 { return math.Float64bits(s.EffectiveSize()) }, nil},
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

// Reserved lists the names that key columns must not have, in a result, a policy or what show prints.
func Reserved() []string {
	names := append(column.Names(mainFields), "probability", "low", "high")
	for _, c := range optionalColumns {
		names = append(names, c.Name)
	}
	return names
}

func (h *Header) weighted() bool { return slices.Contains(h.Columns, "ess") }

// optional returns the header's optional columns, in the order in which they lie.
func (h *Header) optional() []optionalColumn {
	return slices.DeleteFunc(slices.Clone(optionalColumns), func(c optionalColumn) bool { return !slices.Contains(h.Columns, c.Name) })
}

// Fields lists the columns of a table of values.
func (h *Header) Fields() []column.Field {
	fields := slices.Concat(h.Key, mainFields)
	for _, c := range h.optional() {
		fields = append(fields, c.Field)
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

	keys, rest []*column.Vector
	optional   []optionalColumn
}

// NewBuilder returns a builder of the header's fields.
func NewBuilder(h *Header) *Builder {
	columns := column.New(column.Types(h.Fields())...)
	return &Builder{Columns: columns, keys: columns[:len(h.Key)], rest: columns[len(h.Key):], optional: h.optional()}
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
	for i, c := range b.optional {
		b.rest[len(mainFields)+i].AppendWord(c.get(s))
	}
	_, err := column.AppendFromKey(b.keys, key)
	return err
}

// readStats undoes Add for row i of the columns after the key, which have no dictionaries.
func (h *Header) readStats(s *reducer.Stats, rest []*column.Vector, optional []optionalColumn, i int) {
	count := int64(rest[Count].Words[i])
	*s = reducer.Stats{Count: count, Episodes: int64(rest[EpisodeCount].Words[i]), Sum: rest[Sum].FloatOrNaN(i), Weight: float64(count), Squares: float64(count)}
	s.Weighted = h.Settings.Weighting == spec.Weighted
	s.SetStdErr(rest[StdErr].FloatOrNaN(i))
	for at, c := range optional {
		if c.set != nil {
			c.set(s, rest[len(mainFields)+at].Words[i])
		}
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
