package report

import (
	"bytes"
	"context"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
)

// standing says how a state's best action stands to its others.
type standing string

const (
	clearlyBest    standing = "clearly"
	notClearlyBest standing = "not clearly"
	onlyAction     standing = "only action"
)

// eachState gives use the rows of a comparison. It holds back the actions of a state until it can mark the best.
func eachState(ctx context.Context, c *compare.Comparison, use func(*state)) error {
	actionParts := c.Result.Header.ActionParts
	if actionParts == 0 {
		var s state
		return c.Each(ctx, func(change *compare.Change) error {
			s.Change = change
			use(&s)
			return nil
		})
	}
	var actions []state
	flush := func() {
		markBest(actions)
		for i := range actions {
			use(&actions[i])
		}
		actions = actions[:0]
	}
	stateParts := column.New(column.Types(c.Key[:len(c.Key)-actionParts])...)
	var stateKey []byte
	err := c.Each(ctx, func(change *compare.Change) error {
		s := (&state{Change: change}).clone()
		if stateKey == nil || !bytes.HasPrefix(s.Key, stateKey) {
			flush()
			column.Clear(stateParts)
			actionKey, err := column.AppendFromKey(stateParts, s.Key)
			if err != nil {
				return err
			}
			stateKey = s.Key[:len(s.Key)-len(actionKey)]
		}
		actions = append(actions, s)
		return nil
	})
	flush()
	return err
}

// markBest marks the action of the highest value. One that is thin may be lucky, so it is best only if all are thin.
func markBest(actions []state) {
	order := func(s *state) rank { return rank{int(column.Bit(s.Now.Thin())), s.Now.Value} }
	var best *state
	for i := range actions {
		s := &actions[i]
		if compare.Finite(s.Now.Value) && (best == nil || order(s).compare(order(best)) < 0) {
			best = s
		}
	}
	if best == nil {
		return
	}
	best.Best = onlyAction
	for i := range actions {
		rival := &actions[i]
		if rival == best || rival.Verdict == compare.Gone {
			continue
		}
		if !best.Now.Exceeds(&rival.Now) {
			best.Best = notClearlyBest
			return
		}
		best.Best = clearlyBest
	}
}
