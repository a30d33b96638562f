package nightly

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// The kinds of block that update adds to an annex. Those of a period have its number for their bucket, as its ids do.
const (
	historyBlock  = "history"
	tableBlock    = "period"
	crossingBlock = "claims"
	misdatedBlock = "strays"
)

// stored is the block in which a result keeps its history.
type stored struct {
	// Files follows the list of sources.
	Files   []*File   `json:"files"`
	Periods []*Period `json:"periods"`
	// OpenDays lists the days on which open rows lie.
	OpenDays []episode.Day `json:"open_days,omitempty"`
	// TiedDays lists the days on which a stream's episode starts at the very time at which one of another period ends.
	TiedDays []episode.Day `json:"tied_days,omitempty"`
}

// Choices are the flags of the same names, which hold for one update.
type Choices struct{ OnLate, OnChanged, OnGone string }

// The values of OnChanged and OnGone.
const (
	skip          = "skip"
	takeAsNew     = "new"
	takeAsRewrite = "rewrite"
	keep          = "keep"
	forget        = "forget"
)

// History is what a result knows of its log, and what this update has decided about that.
type History struct {
	stored
	Choices

	// prior is nil in the first update.
	prior *ledger.Prior
	store storage.Store
	// spill holds the tables and ids of the periods.
	spill *spill.Store
	// log is that of the prior, until a pass has bound the new files.
	log logSpec

	// surveyed says that the fresh files have their days and samples. The calendar, clock and watermark are then set.
	surveyed bool
	calendar episode.Calendar
	// lastClock is the clock of the last update, and clock that of this one.
	lastClock, clock int64
	// watermark is the time by which periods age.
	watermark int64

	// changed holds the days on which removed files had rows that no fresh file has brought back as they were.
	// moved holds their other days, and is true where all fresh rows of the day are such rows.
	changed, moved map[episode.Day]bool
	// late tells the rows that belong to blocked periods.
	late lateRows
	// decided is what countDecisions gave when the files were last numbered.
	decided int

	// These are only reported.
	lateRows     int64
	scannedRows  atomic.Int64
	skippedFiles int
}

// ErrAgain says that a pass has changed the history's plan, and must be made again.
var ErrAgain = errors.New("the update must recompute earlier days")

// Open reads the history of the last update, if there was one. Its periods will be held in the spill space.
func Open(ctx context.Context, prior *ledger.Prior, store storage.Store, space *spill.Store, choices Choices) (*History, error) {
	h := &History{Choices: choices, prior: prior, store: store, spill: space, lastClock: episode.NoClock, clock: episode.NoClock}
	if prior == nil {
		return h, nil
	}
	h.log = logSpecOf(prior.Header)
	if prior.Header.Clock != nil {
		h.lastClock = *prior.Header.Clock
	}
	found, err := h.read(ctx, prior.Result)
	if err != nil {
		return nil, err
	}
	if !found {
		h.migrate()
	}
	if len(h.Files) != len(prior.Sources) {
		return nil, prior.Damaged(errors.New("its history does not match its sources"))
	}
	for i, f := range h.Files {
		f.Source = prior.Sources[i]
	}
	return h, nil
}

func (s *stored) read(ctx context.Context, result *sink.Result) (found bool, err error) {
	err = result.ReadKind(ctx, historyBlock, func(data []byte) error {
		found = true
		if err := json.Unmarshal(data, s); err != nil {
			return result.Damaged(err)
		}
		return nil
	})
	return found, err
}

// migrate takes all of a result of version 1, which has no history, for one period.
func (h *History) migrate() {
	header := h.prior.Header
	p := &Period{
		Span: Span{From: minDay}, Summary: header.Summary, Until: math.MaxInt64, Last: header.Nightly.Applied,
		Tied: !h.log.Lists, Legacy: true, original: h.prior.Result,
	}
	if h.lastClock != episode.NoClock {
		p.To = episode.DayOf(h.lastClock)
	}
	if header.Forgotten != nil {
		p.Forgotten = new(episode.DayOf(*header.Forgotten))
	}
	p.Summary.Rows.Read -= p.Summary.Rows.CarriedOut
	p.Summary.Rows.CarriedOut = 0
	h.Periods = []*Period{p}
	for range h.prior.Sources {
		h.Files = append(h.Files, &File{Legacy: true})
	}
}

// legacy returns the period that a result of version 1 has left, or nil.
func (h *History) legacy() *Period {
	if len(h.Periods) > 0 && h.Periods[0].Legacy {
		return h.Periods[0]
	}
	return nil
}

// keptFiles returns the files whose rows the result will hold, in input order.
func (h *History) keptFiles() []*File {
	files := slices.DeleteFunc(slices.Clone(h.Files), (*File).isRemoved)
	slices.SortFunc(files, func(a, b *File) int { return ledger.CompareSources(&a.Source, &b.Source) })
	return files
}

func (h *History) freshFiles() []*File {
	return where(h.Files, func(f *File) bool { return f.fresh })
}

func (h *History) removesFiles() bool { return slices.ContainsFunc(h.Files, (*File).isRemoved) }

// Fetch reads the tables and ids of all periods, in one sweep. Every update that writes needs them.
func (h *History) Fetch(ctx context.Context) error {
	if h.prior == nil {
		return nil
	}
	return h.fetch(ctx, h.prior.Result, h.spill, tableBlock, sink.IDsBlock, crossingBlock)
}

func (s *stored) fetch(ctx context.Context, result *sink.Result, store *spill.Store, kinds ...string) error {
	blocks, err := result.Blocks(ctx)
	if err != nil {
		return err
	}
	blocks = slices.DeleteFunc(slices.Clone(blocks), func(b sink.Block) bool { return !slices.Contains(kinds, b.Kind) })
	return result.ReadPacked(ctx, blocks, func(block sink.Block, packed []byte) error {
		if block.Bucket < 0 || block.Bucket >= len(s.Periods) {
			return result.Damaged(fmt.Errorf("it has no period %d", block.Bucket))
		}
		return s.Periods[block.Bucket].blocks()[block.Kind].addPacked(store, packed)
	})
}

// write adds the history and its periods to an annex.
func (s *stored) write(annex *sink.Annex) error {
	for number, period := range s.Periods {
		for kind, data := range period.blocks() {
			if err := data.store(annex, kind, number); err != nil {
				return err
			}
		}
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return annex.Add(historyBlock, 0, encoded)
}

// EachPeriod gives use the periods of a result of update, in order. The table is nil if a period has no episodes.
func EachPeriod(ctx context.Context, result *sink.Result, use func(p *Period, table *sink.Result) error) error {
	const memory = 64 << 20
	var s stored
	found, err := s.read(ctx, result)
	if err != nil || !found {
		return err
	}
	store := spill.NewStore("", memory)
	defer store.Close()
	if err := s.fetch(ctx, result, store, tableBlock); err != nil {
		return err
	}
	for _, p := range s.Periods {
		table, err := p.openTable(ctx, result.Location)
		if err != nil {
			return err
		}
		if err := use(p, table); err != nil {
			return err
		}
	}
	return nil
}
