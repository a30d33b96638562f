package main

import (
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/pipeline"
)

// addUpdate says what an update has found in the log.
func (l *lines) addUpdate(s *pipeline.Summary) {
	c := s.Changes
	if c == nil {
		return
	}
	if c.Clock != nil {
		l.add("clock", "%s; %s", c.Clock.Format(time.RFC3339), spell(", ", tally{c.LateRows, "late"}, tally{c.RowsAhead, "ahead of it"}))
	}
	f := c.Files
	l.add("files", "%s", spell(", ", tally{int64(f.New), "new"}, tally{int64(f.Changed), "changed"}, tally{int64(f.Replaced), "replaced"},
		tally{int64(f.Reread), "read again"}, tally{int64(f.Skipped), "skipped"}, tally{int64(f.Forgotten), "forgotten"}, tally{int64(f.Gone), "gone but kept"}))
	var repairs []string
	for i := 0; i < len(c.Recomputed); {
		first := c.Recomputed[i]
		for i < len(c.Recomputed) && c.Recomputed[i].Reason == first.Reason {
			i++
		}
		repairs = append(repairs, spellDays(first.From, c.Recomputed[i-1].To)+": "+first.Reason)
	}
	if len(repairs) > 0 {
		l.add("repair", "%s", strings.Join(repairs, "\n"))
	}
	for _, read := range c.Reads {
		l.add("reads", "%s, which %s", read.File, read.Reason)
	}
}

func spellDays(from, to string) string {
	switch from {
	case "":
		return "the whole result"
	case to:
		return to
	}
	return "days from " + from + " to " + to
}
