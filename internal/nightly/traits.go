package nightly

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// traits is what a log's settings and shape say of how far a change in its rows can reach.
type traits struct {
	*spec.Settings
	episode.Shape
	// streams is Shape.Stream, which the setting of that name would hide.
	timed, streams bool
	// hasIDs says that ids come from the rows alone, so that they stay the same when rows move to another file.
	hasIDs, idsFollowFiles bool
}

func traitsOf(h *sink.Header) traits {
	s := &h.Settings
	t := traits{Settings: s, Shape: h.Shape, timed: h.Timed(), streams: h.Shape.Stream}
	readsFile := slices.ContainsFunc(slices.Concat(s.Episode, s.Stream), func(part string) bool { return strings.Contains(part, reader.FileColumn) })
	t.idsFollowFiles = readsFile || t.Lists && len(h.ID) == 0
	t.hasIDs = len(h.ID) > 0 && !readsFile
	return t
}

func (t traits) cuts() bool { return t.streams || t.Idle > 0 }

// goesByPath reports whether only the order of the files orders a stream.
func (t traits) goesByPath() bool { return t.streams && !t.HasOrder }

// distinctive reports whether a row of the file cannot be in another by chance.
func (t traits) distinctive(f *File) bool {
	unique := !slices.ContainsFunc(f.Samples, func(s sample) bool { return s.Count > 1 })
	return t.hasIDs && !t.goesByPath() || t.timed && unique && len(f.Samples) == sampleSize
}

// dependsOnPlaces reports whether the same rows could give another result when they lie elsewhere, even without ties.
func (t traits) dependsOnPlaces() bool {
	if t.Lists && !t.timed && t.Alpha == 0 && t.idsFollowFiles {
		return false
	}
	return t.Alpha > 0 || t.idsFollowFiles || t.goesByPath() || !t.HasOrder && !t.HasStep
}

// reach returns the days on which the episodes may lie that a row of that day can join, split or extend.
func (t traits) reach(day episode.Day) Span {
	margin := episode.Day((int64(t.Idle) + episode.DayLength - 1) / episode.DayLength)
	switch {
	case t.streams && t.Idle == 0: // the next end flag may come at any time
		return Span{day, -always}
	case t.FinalRow || t.RewardOnArrival || !t.cuts():
		margin++
	}
	return Span{day - margin, day + margin}
}
