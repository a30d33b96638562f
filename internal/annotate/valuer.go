package annotate

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/rowsort"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// valuer gives blocks their values and advantages, and hands their steps to the sorter. Each goroutine has its own.
type valuer struct {
	*annotator
	block *block

	sorter  *rowsort.Sorter
	buffers rowsort.Buffers
	// starts has the position of each file's first row.
	starts []uint64
	out    [][]uint64
}

// valueBlocks takes the blocks whose numbers fall in the buckets.
func (v *valuer) valueBlocks(ctx context.Context, part *totals, buckets iter.Seq[int]) error {
	for bucket := range buckets {
		for number := bucket; number < len(v.blocks) && ctx.Err() == nil; number += spill.Fanout {
			if err := v.valueBlock(part, number); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *valuer) valueBlock(part *totals, number int) (err error) {
	b := v.block
	stored := &v.blocks[number]
	if stored.oversize {
		v.oversize.Lock()
		defer v.oversize.Unlock()
		b = newBlock(v.annotator)
	}
	if err := b.take(v.Spill, &stored.Block); err != nil {
		return err
	}
	if v.Model == nil {
		if err := v.lookUp(b, part); err != nil {
			return err
		}
	}
	if !part.isLast() {
		stored.Block, err = b.store(v.Spill, b.columns)
		return err
	}
	lambda := 1.0
	if given := v.Header.Settings.Lambda; given != nil {
		lambda = *given
	}
	for start, end := range b.episodes() {
		b.setAdvantages(start, end, lambda)
	}
	return v.sort(b, number)
}

// lookUp sets the value and the episodes of each row whose key lies in the part.
func (v *valuer) lookUp(b *block, part *totals) error {
	b.numberKeys()
	for number, code := range b.keys.Keys {
		if at := part.keys.Find(code); at >= 0 {
			b.all[number] = part.byNumber[at]
		}
		if !isFinite(b.all[number].sum) {
			return errOverflow
		}
	}
	values, counts, codes := floats(b.columns[value]), b.columns[episodes], b.columns[key]
	for start, end := range b.episodes() {
		if v.leavesOneOut() {
			b.countOwn(start, end)
		}
		for row := start; row < end; row++ {
			if !part.holds(codes[row]) {
				continue
			}
			all, own := &b.all[b.numbers[row]], &b.own[b.numbers[row]]
			values[row] = math.NaN()
			if others := all.visits - own.visits; others > 0 {
				values[row] = (all.sum - own.sum + all.residue) / float64(others)
			}
			counts[row] = uint64(all.episodes - own.episodes)
		}
		for _, number := range b.numbers[start:end] {
			b.own[number] = total{}
		}
	}
	return nil
}

// setAdvantages sets each to the lambda-return less the value. That return passes over a state without a value, as at lambda 1.
func (b *block) setAdvantages(start, end int, lambda float64) {
	rewards, returns, discounts := floats(b.columns[reward]), floats(b.columns[stepReturn]), floats(b.columns[discount])
	values, advantages := floats(b.columns[value]), floats(b.columns[advantage])
	// onward is the lambda-return from the next step.
	var onward float64
	if b.columns[kind][end-1] == cutState {
		end--
		onward = values[end]
		tail := onward
		for row := end - 1; row >= start; row-- {
			tail *= discounts[row]
			returns[row] += tail
		}
	}
	for row := end - 1; row >= start; row-- {
		target := returns[row] // as --horizon and --return max cannot be computed from the next return
		if lambda < 1 {
			target = rewards[row] + discounts[row]*onward
		}
		advantages[row] = target - values[row]
		switch {
		case math.IsNaN(values[row]):
			onward = target
		case lambda == 0: // an unknown target must not spread
			onward = values[row]
		default:
			onward = values[row] + lambda*advantages[row]
		}
	}
}

// sort hands over the steps of the block with that number, in chunks of bounded size.
func (v *valuer) sort(b *block, number int) error {
	const chunkBits = 30
	chunkRows := 2 * v.blockRows
	rank := uint64(number) << chunkBits
	flush := func() error {
		defer rowsort.Truncate(v.out)
		for row, ref := range v.out[position] {
			file, inFile := episode.SplitRowRef(ref)
			v.out[position][row] = v.starts[file] + uint64(inFile)
		}
		rank++
		return v.sorter.Add(&v.buffers, rank, v.out)
	}
	kinds := b.columns[kind]
	for from := 0; from < len(kinds); {
		to := min(len(kinds), from+chunkRows-len(v.out[position]))
		next := to
		if cut := slices.Index(kinds[from:to], cutState); cut >= 0 { // which is no step
			to = from + cut
			next = to + 1
		}
		for c := range v.out {
			v.out[c] = append(v.out[c], b.columns[c][from:to]...)
		}
		from = next
		if len(v.out[position]) == chunkRows || from == len(kinds) {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return nil
}
