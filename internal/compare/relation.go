package compare

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// Relation says how the episodes of a result stand to those of its baseline.
type Relation string

// The relations.
const (
	// Separate means that they read different files.
	Separate Relation = "separate"
	// Segments means that they are segments of one result, and so have different episodes.
	Segments Relation = "segments"
	// Extended means all of the baseline's episodes and more, estimated in the same way.
	Extended Relation = "extended"
	// Filtered means common files under different filters, which may or may not keep common rows.
	Filtered Relation = "filtered"
	// Shared means any other overlap of their rows.
	Shared Relation = "shared"
	// Unknown means that one of them does not list its files.
	Unknown Relation = "unknown"
)

func (r Relation) assumption() string {
	switch r {
	case Separate:
		return "The two results read different files, and are taken to be independent. If some files are copies, the test misses real moves."
	case Segments:
		return "No episode is in two segments, so they are taken to be independent. A difference is an effect only if the segments were assigned at random."
	case Extended:
		return "The result has read all that the baseline read, and more. The test takes the baseline's episodes out, and compares the added episodes alone with them."
	case Filtered:
		return "The two results took their rows from the same files with different filters, and are taken to be independent. If the filters overlap, the test misses real moves."
	case Shared:
		return "The two results read some or all of the same rows, so they tend to err together. The test treats them as independent, and so finds only large differences."
	}
	return "A result does not list the files that it read, so the two may share episodes. The test treats them as independent; if they are not, it misses real moves."
}

// relate tells the relation from the row groups that each result has read.
func relate(ctx context.Context, result, baseline *sink.Result) (Relation, error) {
	h, old := result.Header, baseline.Header
	if h.Annex == nil || old.Annex == nil {
		return Unknown, nil
	}
	// After --on-changed skip, update records a new version of a file for the same rows.
	anyVersion := h.Nightly != nil && old.Nightly != nil
	now, err := readGroups(ctx, result, anyVersion)
	if err != nil {
		return "", err
	}
	before, err := readGroups(ctx, baseline, anyVersion)
	if err != nil {
		return "", err
	}
	common := 0
	for group := range before {
		if now[group] {
			common++
		}
	}
	differing := settingDifferences(h, old)
	switch {
	case common == 0:
		return Separate, nil
	case slices.ContainsFunc(differing, SettingDifference.filters):
		return Filtered, nil
	case common == len(before) && common < len(now) && len(differing) == 0 && settled(old) && subtractable(h) && keepsAll(h, old):
		return Extended, nil
	}
	return Shared, nil
}

// keepsAll is false if a window or a repair may have taken out episodes that the old result has.
func keepsAll(h, old *sink.Header) bool {
	if h.Nightly != nil && old.Nightly != nil {
		return h.Nightly.Revision == old.Nightly.Revision
	}
	return h.Settings.Window == 0
}

// subtractable is false where the weights of units are stored too coarsely to take one table's from another's.
func subtractable(h *sink.Header) bool { return !h.ByUnit() || h.Settings.Weighting != spec.Weighted }

// settled reports whether a table holds means over episodes that no later rows can lengthen.
func settled(h *sink.Header) bool {
	flagged := h.Shape.HasEnd && (h.Summary.Episodes.Unfinished == 0 || h.Settings.OnUnfinished == episode.Drop)
	return h.Settings.Alpha == 0 && !h.Settings.Bootstraps() && (h.Partial || h.Nightly != nil || h.Shape.Lists || flagged)
}

type rowGroup struct {
	location, version string
	number            int
}

func readGroups(ctx context.Context, result *sink.Result, anyVersion bool) (map[rowGroup]bool, error) {
	blocks, err := result.Blocks(ctx)
	if err != nil {
		return nil, err
	}
	sources, err := result.Sources(ctx, blocks)
	groups := map[rowGroup]bool{}
	for _, s := range sources {
		if anyVersion {
			s.Version = ""
		}
		for _, span := range s.Groups {
			for number := span[0]; number < span[1]; number++ {
				groups[rowGroup{s.Location(), s.Version, number}] = true
			}
		}
	}
	return groups, err
}
