package estimate

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/sink"
)

// Baselines has one for each metric.
type Baselines struct{ ByMetric []*Baseline }

// Baseline estimates the target policy's values, for the doubly robust estimate: Q for each of its entries, and V for each of its states.
type Baseline struct{ Q, V []float64 }

// of gives a Q of zero for a pair that is no entry. It has no branch for that, as it could not be predicted.
func (b *Baseline) of(pair policy.Pair) (q, v float64) {
	if b == nil || pair.State() >= len(b.V) {
		return 0, 0
	}
	isEntry := int(column.Bit(pair.Entry() < len(b.Q)))
	return b.Q[isEntry*pair.Entry()] * float64(isEntry), b.V[pair.State()]
}

func (b *Baselines) encode() (data []byte) {
	for _, baseline := range b.ByMetric {
		data = appendSlice(data, baseline.Q)
		data = appendSlice(data, baseline.V)
	}
	return data
}

// StoredBaselines returns the baselines with which a result of evaluate was computed, or nil.
func StoredBaselines(ctx context.Context, result *sink.Result) (b *Baselines, err error) {
	err = result.ReadKind(ctx, baselinesBlock, func(data []byte) (err error) {
		b = new(Baselines)
		for len(data) > 0 {
			baseline := new(Baseline)
			data, err = readSlices(data, into(&baseline.Q), into(&baseline.V))
			if err != nil {
				return result.Damaged(err)
			}
			b.ByMetric = append(b.ByMetric, baseline)
		}
		return nil
	})
	return b, err
}

// Digest tells baselines apart. It is empty for nil.
func (b *Baselines) Digest() string {
	if b == nil {
		return ""
	}
	return sink.Checksum(b.encode())
}
