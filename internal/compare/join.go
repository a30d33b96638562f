package compare

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

func (c *Comparison) pairResults(ctx context.Context, store storage.Store, opts Options) (err error) {
	c.Baseline, err = sink.OpenValues(ctx, store, opts.Baseline)
	if err != nil {
		return err
	}
	c.Key, err = commonKey(c.Result, c.Baseline)
	if err != nil {
		return err
	}
	c.Relation, err = relate(ctx, c.Result, c.Baseline)
	if err != nil {
		return err
	}
	c.join = c.joinResults
	return opts.Apply(ctx, c.Result, c.Baseline)
}

func (c *Comparison) joinResults(ctx context.Context, use func(*Change) error) error {
	change := Change{Before: absent, Added: absent}
	return joinRows(ctx, c.Result, c.Baseline, column.Types(c.Key), func(now, before *sink.Row) error {
		change.Key = cmp.Or(now, before).Key
		change.Verdict = ""
		change.Now.Read(c.Result.Header, now)
		if c.Baseline == nil {
			return use(&change)
		}
		change.Before.Read(c.Baseline.Header, before)
		switch {
		case now == nil:
			change.Verdict = Gone
		case before == nil:
			change.Verdict = New
		case c.Relation == Extended:
			change.Added, change.addedShare = addedEpisodes(c.Result.Header, now, before)
		}
		return use(&change)
	})
}

// commonKey returns the parts of a key that holds those of both results.
func commonKey(result, baseline *sink.Result) ([]column.Field, error) {
	key := slices.Clone(result.Header.Key)
	theirs := baseline.Header.Key
	fits := slices.Equal(column.Names(key), column.Names(theirs))
	for i := 0; fits && i < len(key); i++ {
		key[i].Type, fits = column.Widen(key[i].Type, theirs[i].Type)
	}
	if !fits {
		return nil, fault.Usage("%s is keyed by %s and %s by %s, so they cannot be compared; compute both with the same --state, --action and --by",
			result.Location, spellKey(result.Header.Key), baseline.Location, spellKey(theirs))
	}
	return key, baseline.CheckKeyUnits(result.Header, result.Location)
}

func spellKey(key []column.Field) string {
	var parts []string
	for _, f := range key {
		parts = append(parts, f.Name+" "+f.Type.String())
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

var errStopped = errors.New("no more rows are wanted")

// joinRows gives use the rows of both results by key, with nil for the one that lacks it. The baseline may be nil.
func joinRows(ctx context.Context, result, baseline *sink.Result, types []column.Type, use func(now, before *sink.Row) error) error {
	var baselineErr error
	next, stop := iter.Pull(func(yield func(*sink.Row) bool) {
		if baseline == nil {
			return
		}
		baselineErr = baseline.EachRow(ctx, types, func(row *sink.Row) error {
			if !yield(row) {
				return errStopped
			}
			return nil
		})
	})
	defer stop()
	before, more := next()
	// useGone gives use the baseline's rows before a key, or all that are left if it is nil.
	useGone := func(key []byte) error {
		for more && (key == nil || bytes.Compare(before.Key, key) < 0) {
			if err := use(nil, before); err != nil {
				return err
			}
			before, more = next()
		}
		return baselineErr
	}
	err := result.EachRow(ctx, types, func(now *sink.Row) error {
		if err := useGone(now.Key); err != nil {
			return err
		}
		if !more || !bytes.Equal(before.Key, now.Key) {
			return use(now, nil)
		}
		err := use(now, before)
		before, more = next()
		return err
	})
	if err != nil {
		return err
	}
	return useGone(nil)
}
