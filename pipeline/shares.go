package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// isStrangerTo reports whether two results have not met, as stages of one merge have.
func (p *prior) isStrangerTo(other *prior) bool {
	return p != other && !slices.ContainsFunc(p.Header.Shares, func(mine sink.Share) bool {
		return mine.Kind == sink.Stages && slices.ContainsFunc(other.Header.Shares, func(theirs sink.Share) bool { return theirs.Of == mine.Of })
	})
}

// joinShares makes sure that each shard or stage is there once, and that all are there before episodes are finished.
func (j *job) joinShares() error {
	type divided struct {
		kind, of string
		count    int
	}
	var jobs []divided
	holders := map[divided]map[int]*prior{}
	for _, p := range j.priors {
		for _, share := range p.Header.Shares {
			d := divided{share.Kind, share.Of, share.Count}
			if holders[d] == nil {
				jobs, holders[d] = append(jobs, d), map[int]*prior{}
			}
			for _, i := range share.Have {
				if other := holders[d][i]; other != nil {
					return fault.Data("%s and %s both hold %s %d/%d; leave one of them out", other.Location, p.Location, d.kind, i, d.count)
				}
				holders[d][i] = p
			}
		}
	}
	// A missing stage also takes shards with it, so it is the one to name.
	slices.SortStableFunc(jobs, func(a, b divided) int { return cmp.Compare(b.kind, a.kind) })
	var incomplete []divided
	for _, d := range jobs {
		share := sink.Share{Kind: d.kind, Of: d.of, Count: d.count}
		for _, i := range slices.Sorted(maps.Keys(holders[d])) {
			if holders[d][i].taken {
				share.Have = append(share.Have, i)
			}
		}
		if len(share.Have) > 0 && len(share.Have) < d.count {
			j.header.Shares = append(j.header.Shares, share)
		}
		if len(holders[d]) < d.count {
			incomplete = append(incomplete, d)
		}
	}
	if len(incomplete) == 0 || j.mode == episode.Partial {
		return nil
	}
	d := incomplete[0]
	holder := func(d divided) string { return holders[d][slices.Min(slices.Collect(maps.Keys(holders[d])))].Location }
	if len(incomplete) > 1 && incomplete[1].kind == d.kind {
		return fault.Data("%s and %s are %ss that saw different listings of their input, or differ in number; run all %[3]ss again over input that does not change", holder(d), holder(incomplete[1]), d.kind)
	}
	missing := 0
	for holders[d][missing] != nil {
		missing++
	}
	return fault.Data("%s %d/%d is missing: only %d of the %[1]ss that go with %[5]s are here; run the rest, remove it if it is left from another job, or merge with --partial",
		d.kind, missing, d.count, len(holders[d]), holder(d))
}
