package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// OpenPriors opens the results that the inputs of a merge name, but for its output, and numbers them.
// The stages of a merge get them in one order, however each lists its inputs.
func OpenPriors(ctx context.Context, store storage.Store, inputs []string, output string) ([]*Prior, error) {
	const concurrentOpens = 32
	listing, err := reader.List(ctx, store, inputs, nil)
	if err != nil {
		return nil, err
	}
	var replaced storage.Object
	if output != "" {
		replaced, err = store.Stat(ctx, output)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	priors := make([]*Prior, len(listing.Entries))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentOpens)
	for i, e := range listing.Entries {
		group.Go(func() (err error) {
			priors[i], err = openListed(groupCtx, store, e, replaced.URL)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	priors = slices.DeleteFunc(priors, func(p *Prior) bool { return p == nil })
	if len(priors) == 0 {
		return nil, fault.Usage("there are no results in %s", strings.Join(inputs, ", "))
	}
	slices.SortStableFunc(priors, func(a, b *Prior) int { return cmp.Compare(a.Digest, b.Digest) })
	first := priors[0]
	for i, p := range priors {
		p.Number = i + 1
		if p.Header.Kind != first.Header.Kind {
			return nil, fault.Data("%s is of the kind %q and %s of the kind %q, so they cannot be added up", first.Location, first.Header.Kind, p.Location, p.Header.Kind)
		}
	}
	return priors, nil
}

// openListed returns nil for a file in a folder that is not to be merged.
func openListed(ctx context.Context, store storage.Store, e reader.Entry, outputURL string) (*Prior, error) {
	inFolder := e.Below != ""
	switch {
	case e.URL == outputURL && inFolder:
		return nil, nil
	case e.URL == outputURL:
		return nil, fault.Usage("%s is both an input and the output; write the merge elsewhere", e.Path)
	}
	file, err := parquetio.OpenTable(ctx, store, e.Object, e.Path)
	if err != nil {
		return nil, err
	}
	result, err := sink.Of(file)
	if err != nil {
		return nil, err
	}
	// An estimator's results have an annex, unless it was left out.
	h := result.Header
	switch {
	case !sink.IsResult(h.Kind) && h.Annex == nil && inFolder:
		return nil, nil
	case !sink.IsResult(h.Kind) && h.Annex == nil:
		return nil, fault.Usage("%s is a file of the kind %q, not a table of values", e.Path, h.Kind)
	case h.Settings.Alpha > 0:
		return nil, fault.Data("%s was computed with --alpha, whose values cannot be added up; run over the whole log instead", e.Path)
	}
	return OpenPrior(ctx, result)
}

// Stage names one stage of the merge of those priors.
func Stage(priors []*Prior, index, count int) sink.ShardSet {
	var digests []byte
	for _, p := range priors {
		digests = append(digests, p.Digest...)
	}
	return sink.ShardSet{Kind: sink.Stages, Of: sink.Checksum(digests), Count: count, Have: []int{index}}
}
