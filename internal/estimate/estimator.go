// Package estimate turns whole episodes into a table. Each estimator is one type behind Estimator, and New chooses among them.
package estimate

import (
	"context"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// Estimator makes a table from episodes, and from the stored state of earlier results.
// Up to rounding, the table does not depend on how the episodes are divided among folders and results.
type Estimator interface {
	// NewFolder returns the folder of one worker. Calls must not be concurrent.
	NewFolder() Folder
	// Load adds an earlier result. It is safe for concurrent use.
	Load(context.Context, *sink.Result) error
	// Finish is called once all folders are closed. It adds to Env.Annex, if there is one, what Load will need.
	Finish(context.Context) (*sink.Table, error)
}

// Folder takes the episodes of one goroutine.
type Folder interface {
	// Fold adds an episode, and returns its return from the first step.
	Fold(*episode.Episode) (float64, error)
	Close() error
}

// Env is what an estimator is given to work with.
type Env struct {
	// Header becomes that of the table. The estimator sets its Columns, Observed and Details.
	Header *sink.Header
	// Codec encodes the keys of episodes.
	Codec *keys.Codec
	// ExtraCodecs encodes the values in Episode.Extra.
	ExtraCodecs []*keys.Codec
	// Metrics names the metrics that Episode.Metric numbers. It is empty if the key has none.
	Metrics []string
	Spill   *spill.Store
	// Annex is nil if nothing will be added to the result.
	Annex   *sink.Annex
	Workers int
	// TableMemory and SortMemory are bytes for each worker.
	TableMemory, SortMemory int
	// Memory is bytes for what estimators cannot spill. Those of one pass share it, and count in Reserved what they hold.
	Memory   int64
	Reserved *atomic.Int64
	// Steps estimates those of the whole job, and OtherMemory is what its policy takes. They serve to say what memory it needs.
	Steps, OtherMemory int64
	// StateOnly says that the result will only be loaded, so that a table which Load does not read may be left empty.
	StateOnly bool
	// Baselines, if not nil, add the doubly robust estimate to an evaluation.
	Baselines *Baselines
	// Policy is nil unless a policy's file was read.
	Policy *policy.Policy
	// Note adds a remark to the summary.
	Note func(format string, args ...any)
}

// New returns the estimator that the header asks for.
func New(env *Env) Estimator {
	s := &env.Header.Settings
	switch {
	case env.Header.Kind == sink.Evaluation:
		return newPolicyEvaluation(env)
	case s.IsLinear():
		return newLinearFit(env)
	case s.Alpha > 0:
		return newConstantAlpha(env)
	case s.Bootstraps():
		return newBootstrap(env)
	case s.Weighting != "":
		return newImportanceSampling(env)
	}
	return newMonteCarlo(env)
}

// StoresState reports whether a finished result keeps what a merge would need. The models of TD and bootstrap
// can be far larger than their tables, so only results that are meant for merging keep those. Alpha does not merge.
func StoresState(s *spec.Settings) bool { return s.Alpha == 0 && !s.Bootstraps() }
