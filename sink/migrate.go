package sink

import "github.com/mcbatch/mcbatch/internal/spec"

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
