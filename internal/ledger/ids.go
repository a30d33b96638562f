package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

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

	sorter IDSorter
}

// NewRecorders returns a recorder for each worker, with that many bytes to sort in.
func (ids *IDs) NewRecorders(store *spill.Store, workers, memory int) []*Recorder {
	ids.sorter = NewIDSorter(store)
	recorders := make([]*Recorder, workers)
	for i := range recorders {
		recorders[i] = &Recorder{ids: ids, sorted: ids.sorter.Buffer(memory), direct: idBlock{annex: ids.Annex}}
	}
	return recorders
}

// needsAudit is false if ids can go straight to the annex. After a full shuffle none can overlap,
// unless priors bring some, and sorting hashed ids would not join them into ranges.
func (ids *IDs) needsAudit() bool {
	return ids.Guessing || len(ids.Priors) > 0 || !ids.hashed()
}

func (ids *IDs) hashed() bool {
	types := ids.Header.ID
	return len(types) > 1 || len(types) == 1 && !types[0].IsWord()
}

// shorten keeps 80 bits of an id that is a hash. Two of a billion ids then agree in one merge of two million, which that refuses.
func (ids *IDs) shorten(r *episode.IDRange) {
	if ids.hashed() {
		r.ID.Low &^= 1<<48 - 1
	}
}

// coarsen leaves in a range that is to be stored only the times that a merge will ask for.
func (ids *IDs) coarsen(r *episode.IDRange) {
	const hour = int64(time.Hour)
	switch {
	case !ids.Rules.Cuts():
		r.From, r.Last = 0, 0
	case ids.Rules.Idle == 0 || slices.ContainsFunc(ids.Priors, func(p *Prior) bool { return p.Header.Nightly != nil }):
	case r.Until == episode.Forever && r.From >= 0: // nothing can follow it, but it can follow an update's
		r.From -= r.From % hour
		r.Last = r.From
	}
}

// Recorder takes the ids of one goroutine.
type Recorder struct {
	ids    *IDs
	sorted *IDBuffer
	direct idBlock
}

// Record adds the range, and may change it.
func (r *Recorder) Record(next *episode.IDRange) error {
	ids := r.ids
	if ids.Annex == nil && !ids.Guessing && len(ids.Priors) == 0 {
		return nil
	}
	ids.shorten(next)
	if !ids.Rules.Cuts() || !ids.needsAudit() {
		ids.coarsen(next)
	}
	switch {
	case !ids.needsAudit():
		return r.direct.add(next)
	case ids.Rules.Cuts(): // a stream is checked against its own times, which a range would blur
		return r.sorted.Add(next)
	}
	return r.sorted.Extend(next)
}

// Load adds the ids of a prior.
func (r *Recorder) Load(ctx context.Context, p *Prior) error {
	add := func(stored *episode.IDRange) error {
		stored.Origin = p.Number
		r.ids.shorten(stored)
		return r.sorted.Add(stored)
	}
	for kind, each := range map[string]func([]byte, func(*episode.IDRange) error) error{sink.IDsBlock: episode.EachIDRange, packedIDsBlock: eachPacked} {
		err := p.ReadKind(ctx, kind, func(data []byte) error { return each(data, add) })
		if errors.Is(err, episode.ErrIDRange) {
			return p.Damaged(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close hands on all that the recorder holds.
func (r *Recorder) Close() error {
	if err := r.direct.flush(); err != nil {
		return err
	}
	return r.sorted.Flush()
}
