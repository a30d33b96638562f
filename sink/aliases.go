package sink

import "github.com/mcbatch/mcbatch/internal/spec"

// Settings has moved to package spec.
type Settings = spec.Settings

// These have moved to package spec.
const (
	FirstVisit = spec.FirstVisit
	EveryVisit = spec.EveryVisit
	MonteCarlo = spec.MonteCarlo
	TD         = spec.TD
	Weighted   = spec.Weighted
	Ordinary   = spec.Ordinary
)
