package report

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// commonKey returns the parts of a key that holds those of both results.
func commonKey(result, baseline *sink.Result) ([]column.Field, error) {
	key, theirs := slices.Clone(result.Header.Key), baseline.Header.Key
	fits := slices.Equal(column.Names(key), column.Names(theirs))
	for i := 0; fits && i < len(key); i++ {
		key[i].Type, fits = column.Widen(key[i].Type, theirs[i].Type)
	}
	if !fits {
		return nil, fault.Usage("%s is keyed by %s and %s by %s, so they cannot be compared; compute both with the same --state and --action",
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

// join gives use the rows of both results by key, with nil for the one that lacks it. The baseline may be nil.
func join(ctx context.Context, result, baseline *sink.Result, types []column.Type, use func(now, before *sink.Row)) error {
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
	err := result.EachRow(ctx, types, func(now *sink.Row) error {
		for ; more && bytes.Compare(before.Key, now.Key) < 0; before, more = next() {
			use(nil, before)
		}
		if more && bytes.Equal(before.Key, now.Key) {
			use(now, before)
			before, more = next()
		} else {
			use(now, nil)
		}
		return baselineErr
	})
	if err != nil {
		return err
	}
	for ; more; before, more = next() {
		use(nil, before)
	}
	return baselineErr
}
