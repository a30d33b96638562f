package sink

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// migrate brings the header of a version 1 file up to date. Its annex is valid in version 2 as it is,
// and its table lacks only the intervals, which addIntervals computes as it is read.
func migrate(h *Header) {
	if h.Format > 1 || h.Kind != Values {
		return
	}
	h.Semantics = 1
	if h.Settings.HasUnits() { // by default, which version 1 did not know
		h.Settings.Unit = spec.None
	}
	// Version 1 did not list its optional columns; they followed from the settings.
	switch s := &h.Settings; {
	case s.Weighting != "":
		h.Columns = []string{"ess", "_scale", "_sum", "_residue", "_weight", "_mass", "_mass_squares", "_spread", "_cross", "_squares"}
	case s.Visit == spec.EveryVisit && s.Alpha == 0 && !s.Bootstraps():
		h.Columns = []string{"_cross", "_squares"}
	}
}

func (h *Header) lacksIntervals() bool { return h.Kind == Values && h.Format == 1 }

// storedFields is Fields as the file has them.
func (h *Header) storedFields() []column.Field {
	if h.lacksIntervals() {
		return slices.Delete(h.Fields(), h.Shown()-len(boundFields), h.Shown())
	}
	return h.Fields()
}

// addIntervals takes the scan of a table of version 1, and returns one that has the columns low and high too.
func (h *Header) addIntervals(scan scanFunc) scanFunc {
	return func(ctx context.Context, use func([]*column.Vector) error) error {
		if h.Ranges == nil {
			if err := h.inferRange(ctx, scan); err != nil {
				return err
			}
		}
		rows := h.newRowReader()
		bounds := column.New(column.Float64, column.Float64)
		var all []*column.Vector
		return scan(ctx, func(columns []*column.Vector) error {
			column.Clear(bounds)
			all = slices.Insert(append(all[:0], columns...), len(h.Key)+h.low(), bounds...)
			for i := range columns[0].Len() {
				if err := rows.read(all[len(h.Key):], i); err != nil {
					return err
				}
				estimate := rows.Estimate()
				low, high := estimate.Bounds()
				bounds[0].AppendFloat(low)
				bounds[1].AppendFloat(high)
			}
			return use(all)
		})
	}
}

// inferRange finds the widest range that a table of version 1 proves. That recorded only the returns of whole episodes,
// but a mean lies among its returns, and one of single visits is at least its standard error from either end.
func (h *Header) inferRange(ctx context.Context, scan scanFunc) error {
	s := &h.Settings
	returns := interval.Empty()
	if whole := &h.Summary.Returns; whole.Count > 0 {
		returns = interval.Range{Min: whole.Min, Max: whole.Max}
	}
	reach := 0.0
	if s.Visit == spec.FirstVisit && s.Weighting == "" {
		reach = 1 - 1e-9 // rounding must not take 0.25 - 0.25 below zero
	}
	if s.Weighting != spec.Ordinary && s.Alpha == 0 {
		err := scan(ctx, func(columns []*column.Vector) error {
			values := columns[len(h.Key)+Value]
			for i, stdErr := range columns[len(h.Key)+StdErr].Floats() { // which is zero for a null
				value := values.FloatOrNaN(i)
				returns = returns.With(value - reach*stdErr).With(value + reach*stdErr)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	h.Widen("", returns)
	return nil
}
