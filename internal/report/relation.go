package report

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// relation says how the episodes of a result stand to those of its baseline.
type relation string

const (
	separate relation = "separate"
	// extended means all of the baseline's episodes and more, estimated in the same way.
	extended relation = "extended"
	shared   relation = "shared"
	unknown  relation = "unknown"
)

// relate tells the relation from the row groups that each result has read.
func relate(ctx context.Context, result, baseline *sink.Result) (relation, error) {
	h, old := result.Header, baseline.Header
	if h.Annex == nil || old.Annex == nil {
		return unknown, nil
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
	switch {
	case common == 0:
		return separate, nil
	case common == len(before) && common < len(now) && len(differences(h, old)) == 0 && settled(old):
		return extended, nil
	}
	return shared, nil
}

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
