package reader

import (
	"context"
	"errors"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Select keeps the entries that the conditions on paths alone, among the conjuncts of where, allow.
func (l *Listing) Select(ctx context.Context, store storage.Store, where string) error {
	for _, conjunct := range formula.Conjuncts(where) {
		// One that does not compile here needs the rows, and is checked with them.
		condition, err := formula.Compile(conjunct, l.pathFields)
		if err != nil || len(condition.Inputs) == 0 || !condition.Truth() {
			continue
		}
		keep := make([]bool, len(l.Entries))
		for i, e := range l.Entries {
			keep[i] = l.allows(condition, e)
		}
		if slices.Contains(keep, false) && l.filesHold(ctx, store, condition, keep) {
			if err := l.keepByRows(ctx, store, conjunct, keep); err != nil {
				return err
			}
		}
		listed := l.Entries
		l.Entries = nil
		for i, e := range listed {
			if keep[i] {
				l.Entries = append(l.Entries, e)
			}
		}
		l.Excluded += len(listed) - len(l.Entries)
	}
	return nil
}

// allows is true of a path that does not give all that the condition reads.
func (l *Listing) allows(condition *formula.Formula, e Entry) bool {
	row := make([]*column.Vector, len(l.pathFields))
	for _, i := range condition.Inputs {
		dict, found := pathValue(e.Name, l.pathFields[i])
		if !found {
			return true
		}
		row[i] = &column.Vector{Type: dict.Type, Words: dict.Words[:1], Data: dict.Data}
		if dict.IsNull(0) {
			row[i].SetNull(0)
		}
	}
	return condition.Eval(1, row).Value(0) == true
}

// filesHold reports whether files have their own column of a name that the condition reads.
// It asks the first that has rows, of those that are kept if any are. An error will come again when that is read.
func (l *Listing) filesHold(ctx context.Context, store storage.Store, condition *formula.Formula, keep []bool) bool {
	someKept := slices.Contains(keep, true)
	for i, e := range l.Entries {
		if o := (&Object{Entry: e}); keep[i] == someKept && o.open(ctx, store, 0) == nil && o.To > 0 {
			return slices.ContainsFunc(condition.Inputs, func(c int) bool { return o.field(l.pathFields[c].Name) >= 0 })
		}
	}
	return false
}

// keepByRows also keeps each file whose own columns meet the condition in some row. Those
// stand above the folder's name, which late rows belie, and which has a time as mere text.
func (l *Listing) keepByRows(ctx context.Context, store storage.Store, conjunct string, keep []bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests / 8)
	for i, e := range l.Entries {
		if keep[i] {
			continue
		}
		group.Go(func() error {
			err := l.findRow(ctx, store, conjunct, e)
			// A file in a folder that is not wanted may still be being written.
			if keep[i] = errors.Is(err, errFound); keep[i] || errors.Is(err, fault.ErrData) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// findRow returns errFound if a row of the file meets the condition.
func (l *Listing) findRow(ctx context.Context, store storage.Store, conjunct string, e Entry) error {
	log, err := Open(ctx, store, &Listing{pathFields: l.pathFields}, []Entry{e}, 1, tailSize)
	if err != nil || len(log.Objects) == 0 {
		return err
	}
	condition, err := formula.Compile(conjunct, log.Fields)
	if err != nil || !condition.Truth() {
		return errFound // so that it is reported
	}
	y := &Layout{log: log, columns: slices.Compact(slices.Sorted(slices.Values(condition.Inputs)))}
	source := newColumnReader(y)
	var flat column.Vector
	for _, task := range y.Plan(1, math.MaxInt32, math.MaxInt64).tasks {
		for i := range task.splits {
			err := source.scan(ctx, &task.splits[i], func(_ int64, rows int, columns []*column.Vector) error {
				if slices.Contains(condition.Eval(rows, columns).Flat(&flat).Words, 1) {
					return errFound
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
