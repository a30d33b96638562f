package pipeline

import (
	"context"
	"errors"

	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// policyFile is the file of --policy. The zero value stands for none.
type policyFile struct {
	table *policy.Table
	// own is nil unless improve wrote it.
	own *sink.Result
}

// loadPolicy reads a policy, if there is a location, and takes its memory out of the budget.
func loadPolicy(ctx context.Context, ws *workspace, location string) (policyFile, error) {
	if location == "" {
		return policyFile{}, nil
	}
	table, err := policy.Load(ctx, ws.store, location, ws.budget.memory)
	if err != nil {
		return policyFile{}, err
	}
	ws.budget.reserve(table.Memory)
	own, err := sink.Of(table.File)
	if errors.Is(err, sink.ErrNotOurs) {
		return policyFile{table: table}, nil
	}
	if err != nil {
		return policyFile{}, err
	}
	table.FollowsLog = own.Header.Kind == sink.Policy
	return policyFile{table, own}, nil
}

// roles has the state and the action that a policy of improve was made with. It is empty for any other.
func (f policyFile) roles() spec.Roles {
	if f.own == nil || f.own.Header.Kind != sink.Policy {
		return spec.Roles{}
	}
	return f.own.Header.Settings.Roles
}

// checkUnits is for a policy of improve, which has the units of its durations in its header.
func (f policyFile) checkUnits(log *sink.Header) error {
	if f.own == nil {
		return nil
	}
	return f.own.CheckKeyUnits(log, "the log")
}

// boundPolicy is nil where no log is read, or it is read for no policy's file.
func (p *plan) boundPolicy() *policy.Policy {
	if p.layout == nil {
		return nil
	}
	return p.layout.Policy
}
