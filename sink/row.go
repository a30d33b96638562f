package sink

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reducer"
)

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
	estimate.Value = r.Value
	estimate.StdErr = r.StdErr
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
	s.Weight = float64(s.Count)
	s.Squares = float64(s.Count)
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
