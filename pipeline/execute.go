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
	rules := p.rules()
	if cut := findShortcut(p); cut != nil {
		done, err := executeShortcut(ctx, ws, p, rules, cut)
		if done != nil || err != nil {
			return done, err
		}
	}
	return executeWith(ctx, ws, p, rules)
}

// executeShortcut returns neither a pass nor an error if the skipped rows might have mattered.
func executeShortcut(ctx context.Context, ws *workspace, p *plan, rules episode.Rules, cut *shortcut) (*pass, error) {
	p.layout.Skip(cut.skipped)
	defer p.layout.Skip(nil)
	rules.Horizon = &cut.horizon
	done, err := executeWith(ctx, ws, p, rules)
	switch {
	case errors.Is(err, episode.ErrHorizon):
		return nil, nil
	case err != nil:
		return nil, err
	case !cut.holds(done):
		done.spill.Close()
		return nil, nil
	}
	done.calendar = nil // it lacks the skipped days
	ws.note("skipped %s from before the window", Count(int64(len(cut.skipped)), "row group"))
	return done, nil
}

func executeWith(ctx context.Context, ws *workspace, p *plan, rules episode.Rules) (*pass, error) {
	var guess bool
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
