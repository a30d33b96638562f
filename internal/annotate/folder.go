package annotate

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/rowsort"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
)

// folder gathers episodes into blocks.
type folder struct {
	*annotator
	block *block
	// scorer is nil without a linear model.
	scorer *estimate.Scorer
	tally  [][]uint64
}

func (a *annotator) NewFolder() estimate.Folder {
	f := &folder{annotator: a, block: newBlock(a), tally: make([][]uint64, totalColumns)}
	if a.Model != nil {
		f.scorer = a.Model.NewScorer(a.Env)
	}
	return f
}

func (f *folder) Fold(e *episode.Episode) (float64, error) {
	steps := len(e.Keys)
	if steps == 0 {
		return 0, nil
	}
	rows := steps + int(column.Bit(e.Cut))
	start := f.block.rows()
	var own [columnCount][]uint64
	for c := range own {
		own[c] = column.Grow(&f.block.columns[c], start+rows)[start:]
	}
	copy(own[position], e.Refs)
	copy(own[key], e.Keys)
	copy(floats(own[reward]), e.Rewards)
	copy(own[step], e.Steps)
	for t := len(e.Steps); t < steps; t++ {
		own[step][t] = uint64(t)
	}
	gamma := *f.Header.Settings.Gamma
	column.Fill(floats(own[discount]), gamma, rows)
	copy(floats(own[discount]), e.Discounts)
	series, seriesGamma := e.Series(gamma)
	first := reducer.Returns(floats(own[stepReturn]), series, seriesGamma)[0]
	own[kind][rows-1] = lastStep
	if e.Cut {
		own[kind][steps] = cutState
		own[key][steps] = e.CutKey
	}
	if f.scorer != nil {
		if err := f.scorer.Score(floats(own[value]), e); err != nil {
			return 0, err
		}
	}
	if start+rows < f.blockRows {
		return first, nil
	}
	return first, f.flush()
}

func (f *folder) Close() error { return f.flush() }

func (f *folder) flush() error {
	b := f.block
	if b.rows() == 0 {
		return nil
	}
	defer rowsort.Truncate(b.columns)
	oversize := b.rows() > 2*f.blockRows
	if oversize {
		f.block = newBlock(f.annotator)
	}
	for _, g := range floats(b.columns[stepReturn]) {
		if !isFinite(g) {
			return errOverflow
		}
	}
	stored, err := b.store(f.Spill, b.columns)
	if err != nil {
		return err
	}
	var tally spill.Block
	if f.leavesOneOut() {
		b.tally(f.tally)
		tally, err = b.store(f.Spill, f.tally)
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.blocks = append(f.blocks, storedBlock{stored, oversize})
	if f.leavesOneOut() {
		f.tallies = append(f.tallies, tally)
	}
	for _, ref := range b.columns[position] {
		file, row := episode.SplitRowRef(ref)
		f.fileRows[file] = max(f.fileRows[file], uint64(row)+1)
	}
	return err
}

var errOverflow = fault.Data("the returns add up to more than a float can hold; scale the reward down")
