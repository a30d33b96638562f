package pipeline

import (
	"context"
	"errors"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/reader"
)

// compute carries out a plan, and writes its result.
func compute(ctx context.Context, ws *workspace, p *plan) (*Result, error) {
	done, err := execute(ctx, ws, p)
	if err != nil {
		return nil, err
	}
	return conclude(ctx, done)
}

// conclude writes the result of a pass that stands, unless it needs a choice.
func conclude(ctx context.Context, done *pass) (*Result, error) {
	if err := checkCounted(ctx, done); err != nil {
		done.spill.Close()
		return nil, err
	}
	return deliver(ctx, done)
}

// execute makes passes until one stands. The first one does, unless a guess that it made for speed was wrong.
func execute(ctx context.Context, ws *workspace, p *plan) (*pass, error) {
	rules, guess := p.rules(), false
	var tasks *reader.Plan
	if p.layout != nil {
		tasks = p.layout.Plan(ws.budget.workers, ws.budget.taskRows, ws.budget.window)
		ws.onClose(tasks.Wait)
		distinctRows := rules.Lists && len(p.header.ID) == 0
		guess = rules.Foldable() && (p.history == nil || !p.history.Rereads()) && (p.log.Rereadable() || distinctRows || rules.Stream)
	}
	for {
		attempt := newPass(ws, p, tasks, rules, guess)
		err := attempt.run(ctx)
		if err == nil {
			return attempt, nil
		}
		attempt.spill.Close()
		switch {
		case guess && errors.Is(err, episode.ErrScattered):
			guess = false
		case errors.Is(err, errFinalRows):
			rules.AwaitFinalRow = true
		default:
			return nil, explain(ctx, attempt, err)
		}
	}
}
