package nightly

import (
	"time"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// Report says what an update has found in the log, for a monitor.
type Report struct {
	// Clock is nil for a log without times.
	Clock *time.Time `json:"clock"`
	// LateRows counts the new rows from before the last update's clock, and RowsAhead all rows past this one's.
	LateRows  int64 `json:"late_rows"`
	RowsAhead int64 `json:"rows_ahead"`
	// RowsScanned counts the rows that were decoded, as often as that was.
	RowsScanned int64        `json:"rows_scanned"`
	Recomputed  []Recomputed `json:"recomputed"`
	Files       FileCounts   `json:"files"`
	// Reads lists the files that are read, in a dry run.
	Reads []Read `json:"reads,omitempty"`
}

// Recomputed is a period that was computed again. From and To are empty in a log without times, and From for all earlier days.
type Recomputed struct {
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Reason string `json:"reason"`
}

// FileCounts counts files by what an update did about them.
type FileCounts struct {
	New int `json:"new"`
	// Changed ones have other contents under the same name, and Replaced ones have their rows in other files now.
	Changed  int `json:"changed"`
	Replaced int `json:"replaced"`
	// Reread ones hold days that were recomputed.
	Reread int `json:"reread"`
	// Gone counts all that the result holds and that are not listed, and Forgotten those that were taken out.
	Gone      int `json:"gone"`
	Forgotten int `json:"forgotten"`
	Skipped   int `json:"skipped"`
}

// Read is a file to read, and why.
type Read struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// Report describes what has been decided so far.
func (h *History) Report() *Report {
	r := &Report{Recomputed: []Recomputed{}, LateRows: h.lateRows, RowsScanned: h.scannedRows.Load(), Files: FileCounts{Skipped: h.skippedFiles}}
	clock := h.clock
	if !h.surveyed {
		clock = h.lastClock
	}
	if clock != episode.NoClock {
		r.Clock = new(time.Unix(0, clock).UTC())
	}
	needed := h.neededDays()
	for _, f := range h.Files {
		r.Files.add(f, needed)
		for day, count := range f.Days {
			switch {
			case !f.isRemoved() && r.Clock != nil && day > episode.DayOf(clock):
				r.RowsAhead += count.Rows
			case f.removed == changed || f.removed == replaced: // rows that have come again are not late
				r.LateRows -= count.Rows
			}
		}
	}
	r.LateRows = max(r.LateRows, 0)
	r.Files.New = max(r.Files.New, 0)
	for _, p := range h.Periods {
		if !p.stale() {
			continue
		}
		days := Recomputed{Reason: p.staleReason}
		if h.log.timed && !p.Legacy {
			days.From = p.From.String()
		}
		if h.log.timed {
			days.To = p.To.String()
		}
		r.Recomputed = append(r.Recomputed, days)
	}
	return r
}

func (c *FileCounts) add(f *File, needed map[episode.Day]bool) {
	switch {
	case f.fresh:
		c.New++
	case f.removed == changed: // a fresh file stands for it too
		c.Changed++
		c.New--
	case f.removed == rebuilt:
		c.Reread++
		c.New--
	case f.removed == replaced:
		c.Replaced++
	case f.removed == forgotten:
		c.Forgotten++
	case f.neededForAny(needed):
		c.Reread++
	case !f.listed:
		c.Gone++
	}
}

// Reads lists the files of the next pass.
func (h *History) Reads() (reads []Read) {
	reasons := map[string]string{}
	for _, f := range h.Files {
		if f.removed == changed || f.removed == rebuilt {
			reasons[f.Location()] = string(f.removed)
		}
	}
	needed := h.neededDays()
	for _, f := range h.keptFiles() {
		switch {
		case f.fresh && reasons[f.Location()] != "":
			reads = append(reads, Read{f.path(), reasons[f.Location()]})
		case f.fresh:
			reads = append(reads, Read{f.path(), "is new"})
		case f.neededForAny(needed):
			reads = append(reads, Read{f.path(), "holds days to recompute"})
		}
	}
	return reads
}
