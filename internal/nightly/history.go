// Package nightly makes update a cache of run. docs/merging.md has the rules.
//
// Every row of the log belongs to one episode, and every episode is open or belongs to one period, which has a table
// of its own. An update pools the open rows and the new ones, and assembles the pool. That stands if no episode of the
// pool touches one of a period. A period that is touched, or that has lost rows, is undone: its table is thrown away,
// its rows are read again into the pool, and the pass is repeated.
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
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// The kinds of block that update adds to an annex. Those of a period have its number for their bucket, as its ids do.
const (
	historyBlock = "history"
	tableBlock   = "period"
	claimsBlock  = "claims"
	straysBlock  = "strays"
)

// Span is a range of days, with both ends.
type Span struct {
	From episode.Day `json:"from"`
	To   episode.Day `json:"to"`
}

// always is earlier than any day that a time can have.
const always episode.Day = -1 << 20

func (s Span) has(day episode.Day) bool { return s.From <= day && day <= s.To }

func (s Span) overlaps(other Span) bool { return s.From <= other.To && other.From <= s.To }

// Period is the episodes that ended in a span of days. No two periods overlap, but for a legacy one.
type Period struct {
	Span
	Summary sink.Summary `json:"summary"`
	// Days lists, in order, the days on which its rows lie.
	Days []episode.Day `json:"days"`
	// Until is the latest order at which a new row could belong to one of its episodes.
	Until int64 `json:"until"`
	// Last is when its last episode ended, if their sequence matters.
	Last *episode.Moment `json:"last,omitempty"`
	// Expired says that some of its ids are no longer kept, and Outside that it has left the window and has no table.
	Expired bool `json:"expired,omitempty"`
	Outside bool `json:"outside,omitempty"`
	// Tied says that input order placed some of its rows.
	Tied bool `json:"tied,omitempty"`
	// Lossy says that late rows of it were dropped, so that it is no longer what its files would give.
	Lossy bool `json:"lossy,omitempty"`
	// Legacy marks all that a result of version 1 held. Nothing is known of its days.
	Legacy bool `json:"legacy,omitempty"`
	// Forgotten is the last day of the ids that a legacy period lacks.
	Forgotten *episode.Day `json:"forgotten,omitempty"`

	// claims holds those of its episodes that have rows outside of its span.
	table, ids, claims blob
	// original stands for the table of a legacy period, until that has been stored.
	original *sink.Result
	// undone says why tonight recomputes it, and blocked why tonight cannot.
	undone  string
	blocked *blockage
}

func (p *Period) hasDay(day episode.Day) bool {
	_, found := slices.BinarySearch(p.Days, day)
	return found || p.Legacy && day <= p.To
}

// File is a file of the log that has been read, or is read tonight.
type File struct {
	sink.Source `json:"-"`
	Days        episode.Calendar `json:"days,omitempty"`
	// Samples are the least hashes of its rows.
	Samples samples `json:"samples,omitempty"`
	// Strays lists the days whose rows of this file are kept in the result.
	Strays []episode.Day `json:"strays,omitempty"`
	// Table names the table that listed it, if one did.
	Table string `json:"table,omitempty"`
	// Gone says that the last update did not find it listed.
	Gone bool `json:"gone,omitempty"`
	// Skipped says that it has changed, and that the result holds its rows as they were.
	Skipped bool `json:"skipped,omitempty"`
	// Legacy says that a result of version 1 read it, which did not record its days.
	Legacy bool `json:"legacy,omitempty"`

	// entry is nil unless the file can be read. Only the listing's entries are listed.
	entry          *reader.Entry
	listed, probed bool
	// fresh says that it is read in full tonight, and replaces that it has rows of a removed file.
	fresh, replaces bool
	// suspect says that it may be a copy of a file that has gone since, so that the survey looks at its rows.
	// copied says that it has gone, and that a suspect has its very rows.
	suspect, copied bool
	// removed says why its rows are taken out tonight.
	removed removal
	number  int
}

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

// History is what a result knows of its log, and what tonight's update has decided about that.
type History struct {
	stored
	Choices

	prior *ledger.Prior
	store storage.Store
	spill *spill.Store
	// before is the clock of the last update, and clock that of this one, once surveyed is set.
	before, clock int64
	surveyed      bool
	calendar      episode.Calendar
	// frontier is the time by which periods age, and is set with the clock.
	frontier int64
	// changed holds the days on which removed files had rows that no fresh file has brought back as they were.
	// moved holds their other days, and is true where all fresh rows of the day are such rows.
	changed, moved map[episode.Day]bool
	// late holds the rows that belong to periods which cannot be recomputed.
	late     lateRows
	lateRows int64
	scanned  atomic.Int64
	// decided is what countDecisions gave when the files were last numbered.
	decided int
	// skipped counts the changed files that --on-changed has left as they were read.
	skipped int
}

// ErrAgain says that a pass has changed the history's plan, and must be made again.
var ErrAgain = errors.New("the update must recompute earlier days")

// Open reads the history of the last update, if there was one. Its periods will be held in the spill space.
func Open(ctx context.Context, prior *ledger.Prior, store storage.Store, space *spill.Store, choices Choices) (*History, error) {
	h := &History{Choices: choices, prior: prior, store: store, spill: space, before: episode.NoClock, clock: episode.NoClock}
	if prior == nil {
		return h, nil
	}
	if clock := prior.Header.Clock; clock != nil {
		h.before = *clock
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

// migrate takes all of a result without a history for one period.
func (h *History) migrate() {
	header := h.prior.Header
	p := &Period{Span: Span{From: always}, Summary: header.Summary, Until: math.MaxInt64, Last: header.Nightly.Applied, Legacy: true, original: h.prior.Result}
	if h.before != episode.NoClock {
		p.To = episode.DayOf(h.before)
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

// Fetch reads the tables and ids of all periods, in one sweep. Every update that writes needs them.
func (h *History) Fetch(ctx context.Context) error {
	if h.prior == nil {
		return nil
	}
	return h.fetch(ctx, h.prior.Result, h.spill, tableBlock, sink.IDsBlock, claimsBlock)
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
		return s.Periods[block.Bucket].blobs()[block.Kind].addPacked(store, packed)
	})
}

func (p *Period) blobs() map[string]*blob {
	return map[string]*blob{tableBlock: &p.table, sink.IDsBlock: &p.ids, claimsBlock: &p.claims}
}

// open returns the period's table, or nil if it has none.
func (p *Period) open(ctx context.Context, location string) (*sink.Result, error) {
	if len(p.table) == 0 {
		return p.original, nil
	}
	return p.table.openResult(ctx, location)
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
		table, err := p.open(ctx, result.Location)
		if err != nil {
			return err
		}
		if err := use(p, table); err != nil {
			return err
		}
	}
	return nil
}
