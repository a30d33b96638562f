package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
)

// example locates a row, and names its episode where the log can still tell.
func example(ctx context.Context, p *pass, ref uint64) string {
	where := p.plan.files.Locate(ref)
	if p.tasks == nil {
		return where
	}
	id := strings.ReplaceAll(p.tasks.IDAt(ctx, ref), "\n", `\n`)
	switch {
	case id == "" || id == "null":
		return where
	case p.header.Shape.Stream:
		return where + " (stream " + id + ")"
	}
	return where + " (episode " + id + ")"
}

// explain puts the row references and codes in the error of a pass into words.
func explain(ctx context.Context, p *pass, err error) error {
	if cause := p.ws.overflow.Err(); cause != nil {
		return cause
	}
	if e, ok := errors.AsType[*episode.PolicyError](err); ok {
		return explainPolicyError(p, e, example(ctx, p, e.RowRef))
	}
	if e, ok := errors.AsType[*episode.TooLongError](err); ok {
		return p.ws.budget.explainTooLong(e, example(ctx, p, e.RowRef))
	}
	if e, ok := errors.AsType[*tooManyKeysError](err); ok {
		return p.ws.budget.explainTooManyKeys(e, example(ctx, p, e.RowRef))
	}
	return err
}

func explainPolicyError(p *pass, e *episode.PolicyError, where string) error {
	h := &p.header
	probability := fmt.Sprint(e.Probability)
	if math.IsNaN(e.Probability) {
		probability = "null or NaN"
	}
	if !e.Unknown {
		return fault.Data("%s: the propensity %s is %s; it must be above 0 and at most 1", where, h.Settings.Propensity, probability)
	}
	if h.Settings.Target != "" {
		return fault.Data("%s: the target %s is %s; it must be a probability, from 0 to 1", where, h.Settings.Target, probability)
	}
	state := "of that row"
	types := column.Types(h.Key[h.Labels : len(h.Key)-h.ActionParts])
	if !h.OpaqueKeys {
		state = keys.Text(types, p.codecs.unlabelledKey.AppendKey(nil, e.Key))
	} else if p.plan.layout != nil {
		if key, known := p.plan.layout.Policy.LackedState(policy.Pair(e.Key)); known {
			state = keys.Text(types, key)
		}
	}
	return fault.Data("%s: the policy %s lacks the state %s; a policy needs rows for every state of the log", where, h.Settings.Policy, state)
}
