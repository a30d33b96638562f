package estimate

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"sync"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/reducer"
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
	mutex sync.Mutex
	parts []*Evaluator
}

func (p *policyEvaluation) NewFolder() Folder {
	part := &Evaluator{Gamma: *p.Header.Settings.Gamma, Clip: p.Header.Settings.Clip, Guess: p.Baselines}
	p.parts = append(p.parts, part)
	return evaluationFolder{part}
}

func (p *policyEvaluation) Load(ctx context.Context, result *sink.Result) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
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
	all := &Evaluator{Gamma: *p.Header.Settings.Gamma, Guess: p.Baselines}
	for _, part := range p.parts {
		all.Merge(part)
	}
	if err := p.store(all); err != nil {
		return nil, err
	}
	evaluation := newEvaluation(all)
	var err error
	p.Header.Details, err = json.Marshal(evaluation)
	return evaluation.table(p.Header), err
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

type evaluationFolder struct{ part *Evaluator }

func (f evaluationFolder) Fold(e *episode.Episode) (float64, error) {
	return f.part.Add(e), nil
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

// storedEvaluator is the sums of an Evaluator.
type storedEvaluator struct {
	Stats          []*reducer.Stats
	Rewards, Ended []reducer.WeightedSum
}

func (v *Evaluator) encode() []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(storedEvaluator{v.all(), v.rewards, v.ended}) // a buffer takes every write
	return data.Bytes()
}

func (v *Evaluator) decode(data []byte) error {
	var stored storedEvaluator
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&stored) != nil || len(stored.Stats) != len(v.all()) || len(stored.Rewards) != len(stored.Ended) {
		return errState
	}
	for i, s := range v.all() {
		*s = *stored.Stats[i]
	}
	v.rewards, v.ended = stored.Rewards, stored.Ended
	return nil
}
