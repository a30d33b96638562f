package estimate

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/sink"
)

// The kinds of the annex's blocks that hold an evaluation. docs/format.md has the layouts.
const (
	baselinesBlock  = "baselines"
	evaluationBlock = "evaluation"
)

// maxEvaluators bounds the metrics times the segments of an evaluation, whose sums stay in memory and whose estimates are all printed.
const maxEvaluators = 10_000

// policyEvaluation estimates a policy's return per episode. Its state is the sums of an evaluator for each metric and segment,
// and the baselines, which a merge needs for the episodes that it finishes.
type policyEvaluation struct {
	*Env
	observations *observations
	mutex        sync.Mutex
	parts        []evaluators
}

// evaluators goes by the key of the labels.
type evaluators map[string]*evaluator

func newPolicyEvaluation(env *Env) *policyEvaluation {
	return &policyEvaluation{Env: env, observations: newObservations(env)}
}

func (p *policyEvaluation) newEvaluator() *evaluator {
	s := &p.Header.Settings
	gamma := *s.Gamma
	if !s.PlainReturns() { // the rewards have been turned into increments of the return
		gamma = 1
	}
	return &evaluator{Gamma: gamma, Clip: s.Clip, HasUnits: s.HasUnits()}
}

func (p *policyEvaluation) NewFolder() Folder {
	part := evaluators{}
	p.parts = append(p.parts, part)
	return &evaluationFolder{policyEvaluation: p, part: part, observer: p.observations.newObserver()}
}

func (p *policyEvaluation) Load(ctx context.Context, result *sink.Result) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.Header.MadeFrom = result.Header.MadeFrom // the same in all, as their policies and baselines are
	if err := p.observations.load(result); err != nil {
		return err
	}
	part := evaluators{}
	p.parts = append(p.parts, part)
	return result.ReadKind(ctx, evaluationBlock, func(data []byte) error {
		sums := new(evaluator)
		labels, err := sums.decode(data)
		if err != nil {
			return result.Damaged(err)
		}
		part[labels] = sums
		return nil
	})
}

func (p *policyEvaluation) Finish(context.Context) (*sink.Table, error) {
	p.observations.finish(p.appendPair)
	if err := p.checkHeldOut(); err != nil {
		return nil, err
	}
	all := evaluators{p.firstLabels(): p.newEvaluator()}
	for _, part := range p.parts {
		for labels, sums := range part {
			if all[labels] == nil {
				all[labels] = p.newEvaluator()
			}
			all[labels].merge(sums)
		}
	}
	if err := p.store(all); err != nil {
		return nil, err
	}
	evaluation, err := p.evaluate(all)
	if err != nil {
		return nil, err
	}
	p.Header.Details, err = json.Marshal(evaluation)
	return evaluation.table(p.Header), err
}

// firstLabels returns the key of the first metric's total.
func (p *policyEvaluation) firstLabels() string {
	values := map[string]string{"metric": p.observations.metricName(0), "by": "all"}
	var key []byte
	for _, f := range p.Header.Key[:p.Header.Labels] {
		key = keys.AppendLabel(key, values[f.Name])
	}
	return string(key)
}

func (p *policyEvaluation) evaluate(all evaluators) (*Evaluation, error) {
	h, robust := p.Header, p.Baselines != nil
	first := newEstimates(all[p.firstLabels()], h, p.observations.metricName(0), robust, p.Note)
	evaluation := &Evaluation{PolicyEstimates: first}
	if h.Labels == 0 {
		return evaluation, nil
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		columns := column.New(column.Types(h.Key[:h.Labels])...)
		if _, err := column.AppendFromKey(columns, []byte(key)); err != nil {
			return nil, fault.Data("the labels of a stored evaluation are damaged: %w", err)
		}
		group := Group{Labels: map[string]string{}, Episodes: all[key].Logged.Episodes}
		for i, label := range columns {
			group.Labels[h.Key[i].Name] = string(label.Bytes(0))
		}
		group.PolicyEstimates = newEstimates(all[key], h, group.Labels["metric"], robust, func(string, ...any) {})
		evaluation.Groups = append(evaluation.Groups, group)
	}
	return evaluation, nil
}

// appendPair returns nil in a merge, which has no policy to look a pair up in.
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

func (p *policyEvaluation) store(all evaluators) error {
	if p.Annex == nil {
		return nil
	}
	if p.Baselines != nil {
		if err := p.Annex.Add(baselinesBlock, 0, p.Baselines.encode()); err != nil {
			return err
		}
	}
	for _, labels := range slices.Sorted(maps.Keys(all)) {
		if err := p.Annex.Add(evaluationBlock, 0, all[labels].encode(labels)); err != nil {
			return err
		}
	}
	return nil
}

type evaluationFolder struct {
	*policyEvaluation
	part     evaluators
	observer *observer
	// last is the evaluator of lastLabels. It saves a job without labels the lookup.
	last       *evaluator
	lastLabels []byte
}

func (f *evaluationFolder) Fold(e *episode.Episode) (float64, error) {
	if f.last == nil || !bytes.Equal(e.Labels, f.lastLabels) {
		if err := f.selectEvaluator(e); err != nil {
			return 0, err
		}
	}
	f.observer.see(e)
	g := f.last.add(e)
	// An evaluation is of whole episodes, so the returns from later steps do not bear on it.
	f.observer.widen(e.Metric, interval.Empty().With(g))
	return g, nil
}

// selectEvaluator finds or starts the evaluator of an episode's metric and segment.
func (f *evaluationFolder) selectEvaluator(e *episode.Episode) error {
	f.lastLabels = append(f.lastLabels[:0], e.Labels...)
	f.last = f.part[string(e.Labels)]
	if f.last != nil {
		return nil
	}
	if len(f.part) == maxEvaluators {
		return fault.Usage("evaluate takes at most %s, counting each once for each metric; give a coarser --by", fault.Count(maxEvaluators, "segment"))
	}
	f.last = f.newEvaluator()
	if f.Baselines != nil {
		if e.Metric >= len(f.Baselines.ByMetric) {
			return fault.Data("%w", errState)
		}
		f.last.Baseline = f.Baselines.ByMetric[e.Metric]
	}
	f.part[string(e.Labels)] = f.last
	return nil
}

func (*evaluationFolder) Close() error { return nil }
