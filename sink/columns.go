package sink

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/spec"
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
	for _, v := range []*column.Vector{rest[StdErr], rest[h.low()], rest[h.low()+1]} {
		clear(v.Words)
		v.Nulls = column.Fill(v.Nulls, true, len(v.Words))
	}
}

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
	b.keys, b.rest = columns[:len(h.Key)], columns[len(h.Key):]
	b.bounds, b.stored = b.rest[h.low():], columns[h.Shown():]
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

// Row is one row of a table of values. A NaN stands for a null.
type Row struct {
	Key           []byte
	Stats         *reducer.Stats
	Value, StdErr float64
	Basis         *reducer.Basis
}

// Estimate returns the row's value, with all that its interval depends on.
func (r *Row) Estimate() (estimate interval.Estimate) {
	r.Stats.Estimate(&estimate, r.Basis)
	estimate.Value, estimate.StdErr = r.Value, r.StdErr
	return estimate
}

// rowReader undoes Builder.Add. The caller sets the row's Key.
type rowReader struct {
	Row
	bases
	optional []optionalColumn
	// stored is the place of the first optional column among those that follow the key.
	stored int
}

func (h *Header) newRowReader() *rowReader {
	return &rowReader{Row: Row{Stats: new(reducer.Stats)}, bases: bases{header: h}, optional: h.optional(), stored: h.Shown() - len(h.Key)}
}

// read reads row i of the columns that follow the key, which have no dictionaries.
func (r *rowReader) read(rest []*column.Vector, i int) error {
	r.Value = rest[Value].FloatOrNaN(i)
	r.StdErr = rest[StdErr].FloatOrNaN(i)
	r.Basis = r.of(r.Key)
	s := r.Stats
	s.Reset()
	s.Count = int64(rest[Count].Words[i])
	s.Episodes = int64(rest[EpisodeCount].Words[i])
	s.Sum = rest[Sum].FloatOrNaN(i)
	s.Weight, s.Squares = float64(s.Count), float64(s.Count)
	s.Weighted = r.header.Settings.Weighting == spec.Weighted
	s.SetStdErr(r.StdErr)
	for at, c := range r.optional {
		c.set(s, rest[r.stored+at].Words[i])
	}
	if r.header.Units == nil {
		return nil
	}
	return s.ReadGroups(rest[len(rest)-1].Bytes(i))
}

// Evidence is the number of episodes behind row i, or what they are worth if they are weighted.
func (h *Header) Evidence(columns []*column.Vector, i int) float64 {
	if h.weighted() {
		return columns[len(h.Key)+EffectiveSize].FloatOrNaN(i)
	}
	return float64(columns[len(h.Key)+EpisodeCount].Words[i])
}
