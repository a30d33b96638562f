package estimate

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/sink"
)

// The kinds of the annex's blocks that hold an evaluation. docs/format.md has the layouts.
const (
	baselinesBlock  = "baselines"
	evaluationBlock = "evaluation"
)

// policyEvaluation estimates a policy's return per episode. Its state is the sums of an Evaluator,
// and the baselines, which a merge needs for the episodes that it finishes.
type policyEvaluation struct {
	*Env
	observations *observations
	mutex        sync.Mutex
	parts        []*Evaluator
}

func newPolicyEvaluation(env *Env) *policyEvaluation {
	return &policyEvaluation{Env: env, observations: newObservations(env)}
}

func (p *policyEvaluation) newEvaluator() *Evaluator {
	s := &p.Header.Settings
	gamma := *s.Gamma
	if !s.PlainReturns() { // the rewards have been turned into increments of the return
		gamma = 1
	}
	return &Evaluator{Gamma: gamma, Clip: s.Clip, HasUnits: s.HasUnits(), Guess: p.Baselines}
}

func (p *policyEvaluation) NewFolder() Folder {
	part := p.newEvaluator()
	p.parts = append(p.parts, part)
	return evaluationFolder{part, p.observations.newObserver()}
}

func (p *policyEvaluation) Load(ctx context.Context, result *sink.Result) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.Header.MadeFrom = result.Header.MadeFrom // the same in all, as their policies and baselines are
	if err := p.observations.load(result); err != nil {
		return err
	}
	part := new(Evaluator)
	p.parts = append(p.parts, part)
	return result.ReadKind(ctx, evaluationBlock, func(data []byte) error {
		if err := part.decode(data); err != nil {
			return result.Damaged(err)
		}
		return nil
	})
}

func (p *policyEvaluation) Finish(context.Context) (*sink.Table, error) {
	p.observations.finish(p.appendPair)
	if err := p.checkHeldOut(); err != nil {
		return nil, err
	}
	all := p.newEvaluator()
	for _, part := range p.parts {
		all.Merge(part)
	}
	if err := p.store(all); err != nil {
		return nil, err
	}
	evaluation := newEvaluation(all, p.Header, p.Note)
	var err error
	p.Header.Details, err = json.Marshal(evaluation)
	return evaluation.table(p.Header), err
}

// appendPair returns nil in a merge, which has no policy to spell a pair by.
func (p *policyEvaluation) appendPair(dst []byte, code uint64) []byte {
	if p.Policy == nil {
		return nil
	}
	return p.Policy.AppendKey(dst, policy.Pair(code))
}

// checkHeldOut refuses episodes that the policy or the action values have seen, as those fit their luck.
func (p *policyEvaluation) checkHeldOut() error {
	for _, flag := range slices.Sorted(maps.Keys(p.Header.MadeFrom)) {
		if !p.Header.MadeFrom[flag].Overlaps(p.Header.Sample) {
			continue
		}
		if !p.Header.Settings.InSample {
			return fault.Data("--%s was made from episodes of this log, so the estimates would flatter it. Make it from one half, with --where-episode 'hash(ID) %% 2 == 0', "+
				"and evaluate on the other, with 'hash(ID) %% 2 == 1'; or give --in-sample", flag)
		}
		p.Note("--%s was made from episodes of this log, so the estimates flatter it, and the intervals do not allow for that", flag)
	}
	return nil
}

func (p *policyEvaluation) store(all *Evaluator) error {
	if p.Annex == nil {
		return nil
	}
	if p.Baselines != nil {
		if err := p.Annex.Add(baselinesBlock, 0, p.Baselines.encode()); err != nil {
			return err
		}
	}
	return p.Annex.Add(evaluationBlock, 0, all.encode())
}

type evaluationFolder struct {
	part     *Evaluator
	observer *observer
}

func (f evaluationFolder) Fold(e *episode.Episode) (float64, error) {
	f.observer.see(e)
	g := f.part.Add(e)
	// An evaluation is of whole episodes, so the returns from later steps do not bear on it.
	f.observer.widen(0, interval.Empty().With(g))
	return g, nil
}

func (evaluationFolder) Close() error { return nil }

// StoredBaselines returns the baselines with which a result of evaluate was computed, or nil.
func StoredBaselines(ctx context.Context, result *sink.Result) (b *Baselines, err error) {
	err = result.ReadKind(ctx, baselinesBlock, func(data []byte) error {
		b = new(Baselines)
		if _, err := readSlices(data, into(&b.Q), into(&b.V)); err != nil {
			return result.Damaged(err)
		}
		return nil
	})
	return b, err
}

func (b *Baselines) encode() []byte { return appendSlice(appendSlice(nil, b.Q), b.V) }

// Digest tells baselines apart. It is empty for nil.
func (b *Baselines) Digest() string {
	if b == nil {
		return ""
	}
	return sink.Checksum(b.encode())
}
