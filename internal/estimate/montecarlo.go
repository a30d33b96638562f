package estimate

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// monteCarlo is the mean return of each key's first visits, or of all its visits.
type monteCarlo struct{ *means }

func newMonteCarlo(env *Env) monteCarlo {
	if env.Header.Settings.Visit == spec.EveryVisit {
		return monteCarlo{newMeans(env, "_cross", "_squares")}
	}
	return monteCarlo{newMeans(env)}
}

func (m monteCarlo) NewFolder() Folder { return m.newFolder() }

func (m monteCarlo) Finish(ctx context.Context) (*sink.Table, error) {
	return m.table(nil), m.combine(ctx)
}
