package ledger

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// IDs gathers the ids that a pass and its priors have dealt with, for Audit.
type IDs struct {
	Header *sink.Header
	Rules  *episode.Rules
	Priors []*Prior
	// Annex, if not nil, stores the ids.
	Annex *sink.Annex
	// Guessing says that mappers take runs of one id for whole episodes, which only the audit can confirm.
	Guessing         bool
	DistinctEpisodes bool

	sorter *spill.Sorter
}

// NewRecorders returns a recorder for each worker, with that many bytes to sort in.
func (ids *IDs) NewRecorders(store *spill.Store, workers, memory int) []*Recorder {
	ids.sorter = spill.NewSorter(store)
	recorders := make([]*Recorder, workers)
	for i := range recorders {
		recorders[i] = &Recorder{ids: ids, sorted: ids.sorter.Buffer(memory), direct: idBlock{annex: ids.Annex}}
	}
	return recorders
}

// needsAudit is false if ids can go straight to the annex. After a full shuffle none can overlap,
// unless priors bring some, and sorting hashed ids would not join them into ranges.
func (ids *IDs) needsAudit() bool {
	types := ids.Header.ID
	hashed := len(types) > 1 || len(types) == 1 && !types[0].IsWord()
	return ids.Guessing || len(ids.Priors) > 0 || !hashed
}

// Recorder takes the ids of one goroutine.
type Recorder struct {
	ids    *IDs
	sorted *spill.Buffer
	direct idBlock
	// pending waits to see whether the next range extends it.
	pending    episode.IDRange
	hasPending bool
	key, value []byte
}

// Record adds the range, and may change it.
func (r *Recorder) Record(next *episode.IDRange) error {
	ids, rules := r.ids, r.ids.Rules
	if ids.Annex == nil && !ids.Guessing && len(ids.Priors) == 0 {
		return nil
	}
	if !rules.Cuts() { // nothing will ask for its times
		next.From, next.Last = 0, 0
	}
	if !ids.needsAudit() {
		return r.direct.add(next)
	}
	// A stream is checked against its own times, which a range would blur.
	if r.hasPending && !rules.Cuts() && r.pending.Absorb(next) {
		return nil
	}
	err := r.flushPending()
	r.pending, r.hasPending = *next, true
	return err
}

func (r *Recorder) flushPending() error {
	if !r.hasPending {
		return nil
	}
	return r.sort(&r.pending)
}

func (r *Recorder) sort(idRange *episode.IDRange) error {
	r.key = idRange.AppendKey(r.key[:0])
	r.value = idRange.AppendValue(r.value[:0])
	return r.sorted.Add(r.key, r.value)
}

// Load adds the ids of a prior.
func (r *Recorder) Load(ctx context.Context, p *Prior) error {
	var stored episode.IDRange
	return p.ReadKind(ctx, sink.IDsBlock, func(data []byte) (err error) {
		for len(data) > 0 {
			key := data[:min(episode.IDRangeKeySize, len(data))]
			if data, err = stored.Read(key, data[len(key):]); err != nil {
				return p.Damaged(err)
			}
			stored.Origin = p.Number
			if err := r.sort(&stored); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close hands on all that the recorder holds.
func (r *Recorder) Close() error {
	if err := r.direct.flush(); err != nil {
		return err
	}
	if err := r.flushPending(); err != nil {
		return err
	}
	return r.sorted.Flush()
}

// idBlock gathers ids into blocks of an annex.
type idBlock struct {
	annex *sink.Annex
	data  []byte
}

// add passes by a range that is open, as its rows are carried.
func (b *idBlock) add(idRange *episode.IDRange) error {
	const blockSize = 1 << 20
	if !idRange.Open {
		b.data = idRange.AppendValue(idRange.AppendKey(b.data))
	}
	if len(b.data) <= blockSize {
		return nil
	}
	return b.flush()
}

func (b *idBlock) flush() error {
	if len(b.data) == 0 {
		return nil
	}
	err := b.annex.Add(sink.IDsBlock, 0, b.data)
	b.data = b.data[:0]
	return err
}
