package reader

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/propose"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Proposal is a guess at a flag that a log needs.
type Proposal = propose.Proposal

// Propose guesses the roles that Bind did not find, and sets them in s. Only inspect may use the guesses, since it shows them to be checked.
func (y *Layout) Propose(ctx context.Context, s *spec.Settings) ([]Proposal, error) {
	const mostColumns, parallel = 200, 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	log := propose.Log{Roles: y.Roles, Shape: y.Shape}
	for _, f := range y.log.Fields[:y.log.fromPaths] {
		if f.Type.Depth > 0 || f.Type.Is(column.Null, column.Binary) || len(log.Columns) == mostColumns {
			continue
		}
		p := propose.NewProfile(f)
		log.Columns = append(log.Columns, p)
		group.Go(func() error { return y.fillProfile(ctx, p) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return propose.Roles(log, s), nil
}

// fillProfile leaves the profile of an unusable column empty.
func (y *Layout) fillProfile(ctx context.Context, p *propose.Profile) error {
	const mostFiles = 8
	f := y.checkedFormula(p.Name)
	for i := 0; f != nil && i < min(len(y.log.Objects), mostFiles) && p.Rows() < sampleRows; i++ {
		values, err := y.log.sample(ctx, y.log.Objects[i], f)
		if errors.Is(err, fault.ErrData) {
			*p = *propose.NewProfile(p.Field)
			return nil
		}
		if err != nil {
			return err
		}
		p.Add(values[0])
	}
	return nil
}
