package nightly

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// logSpec is a log's settings and shape, which say how far a change in its rows can reach.
type logSpec struct {
	*spec.Settings
	episode.Shape
	timed bool
	// streams is Shape.Stream, which the setting of that name would hide.
	streams bool
	// hasIDs says that ids come from the rows alone, so that they stay the same when rows move to another file.
	hasIDs bool
	// idsFollowFiles says that ids come from the names of files, or from the places of rows in them.
	idsFollowFiles bool
}

func logSpecOf(h *sink.Header) logSpec {
	s := &h.Settings
	readsFile := slices.ContainsFunc(slices.Concat(s.Episode, s.Stream), func(part string) bool { return strings.Contains(part, reader.FileColumn) })
	return logSpec{
		Settings: s, Shape: h.Shape, timed: h.Timed(), streams: h.Shape.Stream,
		hasIDs: len(h.ID) > 0 && !readsFile, idsFollowFiles: readsFile || h.Shape.Lists && len(h.ID) == 0,
	}
}

// cuts reports whether the rows of one id can be several episodes.
func (l *logSpec) cuts() bool { return l.streams || l.Idle > 0 }

// dayOf returns the day of an order. A log without times has only day zero.
func (l *logSpec) dayOf(order int64) episode.Day {
	if !l.timed {
		return 0
	}
	return episode.DayOf(order)
}

// orderedByPath reports whether only the order of the files orders a stream.
func (l *logSpec) orderedByPath() bool { return l.streams && !l.HasOrder }

// distinctive reports whether a row of the file cannot be in another by chance.
func (l *logSpec) distinctive(f *File) bool {
	unique := !slices.ContainsFunc(f.Samples, func(s sample) bool { return s.Count > 1 })
	return l.hasIDs && !l.orderedByPath() || l.timed && unique && f.Samples.full()
}

// dependsOnPlaces reports whether the same rows could give another result when they lie elsewhere, even without ties.
func (l *logSpec) dependsOnPlaces() bool {
	if l.Lists && !l.timed && l.Alpha == 0 && l.idsFollowFiles {
		return false
	}
	return l.Alpha > 0 || l.idsFollowFiles || l.orderedByPath() || !l.HasOrder && !l.HasStep
}

// reach returns the days on which the episodes may lie that a row of that day can join, split or extend.
func (l *logSpec) reach(day episode.Day) Span {
	margin := episode.Day((int64(l.Idle) + episode.DayLength - 1) / episode.DayLength)
	switch {
	case l.streams && l.Idle == 0: // the next end flag may come at any time
		return Span{day, maxDay}
	case l.FinalRow || l.RewardOnArrival || !l.cuts():
		margin++
	}
	return Span{day - margin, day + margin}
}

// dropsStream reports whether a range is that of a whole stream which is dropped, for a row without an order.
func (l *logSpec) dropsStream(r *episode.IDRange) bool {
	return l.cuts() && r.Until == episode.Forever && !r.Open
}
