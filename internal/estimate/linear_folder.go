package estimate

import (
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/linear"
	"github.com/mcbatch/mcbatch/reducer"
)

// linearFolder gathers steps into blocks, which are small enough to stay in the cache.
type linearFolder struct {
	*linearFit
	// pending goes by the code of the labels.
	pending          map[uint64]*pendingRows
	returns, scratch []float64
}

// pendingRows is what a folder holds for one fit.
type pendingRows struct {
	fit        *linear.Fit
	indicators []indicatorCache[int32]
	// blocks has one to learn from, and one that is held out.
	blocks [2]linear.Block
}

func (l *linearFit) NewFolder() Folder {
	return &linearFolder{linearFit: l, pending: map[uint64]*pendingRows{}}
}

func (f *linearFolder) pendingFor(e *episode.Episode) (*pendingRows, error) {
	if p := f.pending[e.Keys[0]]; p != nil {
		return p, nil
	}
	fit, err := f.fitOf(labelsOf(f.Env, e))
	if err != nil {
		return nil, err
	}
	p := &pendingRows{fit: fit, indicators: newIndicatorCaches(f.Env, &f.columns, fit.Number)}
	for i := range p.blocks {
		p.blocks[i] = linear.Block{Numbers: make([][]float64, len(f.columns.numeric)+1), Indicators: make([][]int32, len(f.columns.groups))}
	}
	f.pending[e.Keys[0]] = p
	return p, nil
}

func (f *linearFolder) Fold(e *episode.Episode) (float64, error) {
	const blockRows, maxPending = 256, 64
	steps := len(e.Keys)
	if steps == 0 {
		return 0, nil
	}
	if len(f.pending) > maxPending { // many segments would hold a block each
		f.flush()
	}
	p, err := f.pendingFor(e)
	if err != nil {
		return 0, err
	}
	rewards, gamma := e.Series(*f.Header.Settings.Gamma)
	f.returns = reducer.Returns(f.returns, rewards, gamma)
	heldOut := e.ID.Hash()%heldOutShare == heldOutShare-1
	b := &p.blocks[column.Bit(heldOut)]
	for from := 0; from < steps; {
		to := min(steps, from+blockRows-b.Len())
		if err := f.appendSteps(b, p, e, from, to); err != nil {
			return 0, err
		}
		if b.Len() == blockRows {
			p.fit.Add(b, heldOut, &f.scratch)
		}
		from = to
	}
	return f.returns[0], nil
}

func (f *linearFolder) appendSteps(b *linear.Block, p *pendingRows, e *episode.Episode, from, to int) (err error) {
	for i, c := range f.columns.numeric {
		b.Numbers[i] = append(b.Numbers[i], unsafecast.Slice[float64](e.Extra[c][from:to])...)
	}
	target := &b.Numbers[len(f.columns.numeric)]
	*target = append(*target, f.returns[from:to]...)
	for g, group := range f.columns.groups {
		b.Indicators[g], err = p.indicators[g].appendAll(b.Indicators[g], e.Extra[group.column][from:to])
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *linearFolder) flush() {
	for _, p := range f.pending {
		p.fit.Add(&p.blocks[0], false, &f.scratch)
		p.fit.Add(&p.blocks[1], true, &f.scratch)
	}
	clear(f.pending)
}

func (f *linearFolder) Close() error {
	f.flush()
	return nil
}
