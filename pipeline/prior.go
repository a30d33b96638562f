package pipeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// prior is an earlier result that goes into a job.
type prior struct {
	*sink.Result
	blocks  []sink.Block
	sources []sink.Source
	// numbers holds the job's number for each of sources.
	numbers []int
	// origin marks its claims.
	origin int
	// taken says that its table and ids are this job's, and not another stage's.
	taken bool
}

func newPrior(ctx context.Context, result *sink.Result) (p *prior, err error) {
	p = &prior{Result: result, origin: 1, taken: true}
	if p.blocks, err = result.Blocks(ctx); err == nil {
		p.sources, err = result.Sources(ctx, p.blocks)
	}
	return p, err
}

func (p *prior) name() string {
	if p == nil {
		return "the log"
	}
	return p.Location
}

func (p *prior) damaged(err error) error { return fault.Data("%s is damaged: %w", p.Location, err) }

// renumber returns a place of the result as a place of the job.
func (p *prior) renumber(place uint64) (uint64, bool) {
	object, row := episode.SplitRowRef(place)
	if object >= len(p.numbers) {
		return 0, false
	}
	return episode.NewRowRef(p.numbers[object], row), true
}

// takeLayout starts the header of a job that has no log to go by. The order is left to the caller.
func (j *job) takeLayout(from *sink.Header) {
	h := &j.header
	h.Key, h.ActionParts, h.PolicyDigest, h.Shape, h.ID = slices.Clone(from.Key), from.ActionParts, from.PolicyDigest, from.Shape, slices.Clone(from.ID)
	h.Ticks, h.Members, h.ListOrder = map[string]time.Duration{}, map[string][]string{}, from.ListOrder
	maps.Copy(h.Ticks, from.Ticks)
	maps.Copy(h.Members, from.Members)
}

// absorb widens the job's header to hold a prior too. The header so far is that of other.
func (j *job) absorb(p *prior, other string) error {
	h, theirs := &j.header, p.Header
	if h.Shape != theirs.Shape || len(h.Key) != len(theirs.Key) || len(h.ID) != len(theirs.ID) || h.Shape.HasOrder && len(h.Order) != len(theirs.Order) {
		return fault.Data("%s and %s have different layouts, or keys with different parts, so they cannot be added up", other, p.Location)
	}
	if !slices.Equal(h.ListOrder, theirs.ListOrder) {
		return fault.Data("%s and %s did not sort the steps of their lists alike, so they cannot be added up; compute them with one --order", other, p.Location)
	}
	if h.PolicyDigest != theirs.PolicyDigest {
		return fault.Data("%s and %s are for different policies, so they cannot be added up", other, p.Location)
	}
	for name, tick := range theirs.Ticks {
		if own := cmp.Or(h.Ticks[name], tick); own != tick {
			return reader.TickClash(name, own, other, tick, p.Location)
		}
		h.Ticks[name] = tick
	}
	otherParts := func(what string, own, others []string) error {
		return fault.Data("%s has the parts %s in %s and %s in %s, so they cannot be added up; compute them alike, with the parts named in one order",
			what, strings.Join(own, ","), other, strings.Join(others, ","), p.Location)
	}
	for name, members := range theirs.Members {
		if own := h.Members[name]; own != nil && !slices.Equal(own, members) {
			return otherParts(name, own, members)
		}
		h.Members[name] = members
	}
	if own, others := column.Names(h.Key), column.Names(theirs.Key); !slices.Equal(own, others) {
		return otherParts("the key", own, others)
	}
	clash := func(what string, a, b column.Type) error {
		remedy := "rewrite the log with one type"
		if a.Is(column.Text) != b.Is(column.Text) {
			remedy += ", or fix it with int() or string() from the start, as the type of a partition depends on the folders that were seen"
		}
		return fault.Data("%s is %v in %s and %v in %s, so they cannot be added up; %s", what, a, other, b, p.Location, remedy)
	}
	for i, f := range theirs.Key {
		wide, ok := column.Widen(h.Key[i].Type, f.Type)
		if !ok {
			return clash("the key "+f.Name, h.Key[i].Type, f.Type)
		}
		h.Key[i].Type = wide
	}
	// Ids are hashed and orders encoded, so those can widen only where their bytes stay the same.
	for what, types := range map[string][2][]column.Type{"the episode id": {h.ID, theirs.ID}, "the order": {h.Order, theirs.Order}} {
		for i := range min(len(types[0]), len(types[1])) {
			a, b := types[0][i], types[1][i]
			wide, ok := column.Widen(a, b)
			keeps := func(t column.Type) bool { return t.Kind == column.Null || column.SameWords(t, wide) }
			if !ok || !keeps(a) || !keeps(b) {
				return clash(what, a, b)
			}
			types[0][i] = wide
		}
	}
	h.Clock, h.Forgotten = later(h.Clock, theirs.Clock), later(h.Forgotten, theirs.Forgotten)
	return nil
}

func later(a, b *int64) *int64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// loadTable adds a prior's table to the pass's.
func (w *worker) loadTable(ctx context.Context, p *prior) error {
	run := w.pass.reducer.NewRun()
	var codes []uint64
	var values []float64
	err := p.EachRow(ctx, w.pass.codec.Types, func(row *sink.Row) error {
		if w.pass.values != nil {
			codes, values = append(column.Room(codes, 1), w.pass.codec.Code(row.Key)), append(column.Room(values, 1), row.Value)
		}
		return run.Add(row.Key, row.Stats)
	})
	if err != nil {
		return err
	}
	if w.pass.values != nil {
		w.pass.values.Set(codes, values)
	}
	return run.Close()
}

// loadIDs adds a prior's claims to the pass's.
func (w *worker) loadIDs(ctx context.Context, p *prior) error {
	var claim episode.IDRange
	return p.ReadBlocks(ctx, sink.OfKind(p.blocks, sink.IDsBlock), func(data []byte) (err error) {
		for len(data) > 0 {
			key := data[:min(episode.IDRangeKeySize, len(data))]
			if data, err = claim.Read(key, data[len(key):]); err != nil {
				return p.damaged(err)
			}
			claim.Origin = p.origin
			w.value = claim.AppendValue(w.value[:0])
			if err := w.claims.Add(key, w.value); err != nil {
				return err
			}
		}
		return nil
	})
}

// openSteps returns the blocks of a prior's open steps that are this job's, in batches of a size to share among workers.
func (j *job) openSteps(p *prior) (batches [][]sink.Block) {
	const batchSize = 4 << 20
	blocks := sink.OfKind(p.blocks, sink.StepsBlock)
	if stage := j.opts.Shard; stage.Count > 0 {
		blocks = slices.DeleteFunc(blocks, func(b sink.Block) bool { return b.Bucket*stage.Count/spill.Fanout != stage.Index })
	}
	size := int64(batchSize)
	for _, block := range blocks {
		if size >= batchSize {
			batches, size = append(batches, nil), 0
		}
		batches[len(batches)-1], size = append(batches[len(batches)-1], block), size+block.Size
	}
	return batches
}
