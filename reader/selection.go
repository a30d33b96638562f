package reader

import (
	"context"
	"errors"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/catalog"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Select keeps the entries that the conditions on paths and partitions alone, among the conjuncts of where, allow.
func (l *Listing) Select(ctx context.Context, store storage.Store, where string) error {
	for _, conjunct := range formula.Conjuncts(where) {
		for _, table := range l.Tables {
			l.selectPartitions(table.Table, conjunct)
		}
		if err := l.selectPaths(ctx, store, conjunct); err != nil {
			return err
		}
	}
	return nil
}

// compileCondition returns nil for a conjunct that needs other columns, or is wrong. That one is checked with the rows.
func compileCondition(conjunct string, fields []column.Field) *formula.Formula {
	condition, err := formula.Compile(conjunct, fields)
	if err != nil || len(condition.Inputs) == 0 || !condition.Truth() || condition.EpisodeFunction() != "" {
		return nil
	}
	return condition
}

// retain drops the entries for whose index keep is false.
func (l *Listing) retain(keep func(i int) bool) {
	var kept []Entry
	for i, e := range l.Entries {
		if keep(i) {
			kept = append(kept, e)
		}
	}
	l.Excluded += len(l.Entries) - len(kept)
	l.Entries = kept
}

// mayHold reports whether a condition may be true of one row, in which each column has the value at that index of its vector.
func mayHold(condition *formula.Formula, columns int, value func(c int) *column.Vector, index int) bool {
	row := make([]*column.Vector, columns)
	for _, c := range condition.Inputs {
		values := value(c)
		if values == nil {
			return true
		}
		row[c] = column.New(values.Type)[0]
		row[c].AppendValue(values, index)
	}
	return mayHoldInAny(condition, 1, row)
}

// mayHoldInAny is also true if the condition fails, so that the file is read and the failure reported with its row.
func mayHoldInAny(condition *formula.Formula, rows int, columns []*column.Vector) bool {
	holds, failure := condition.Holds(rows, columns)
	return failure != nil || slices.Contains(holds, 1)
}

// selectPartitions drops a table's files by what its metadata says of their partitions.
func (l *Listing) selectPartitions(table *catalog.Table, conjunct string) {
	condition := compileCondition(conjunct, table.Fields())
	if condition == nil {
		return
	}
	first := condition.Inputs[0]
	byRange := slices.Max(condition.Inputs) == slices.Min(condition.Inputs) && isThreshold(conjunct, table.Columns[first].Name)
	allows := func(p *catalog.Partition) bool {
		if byRange && p.Ranges[first] != nil {
			ends := func(int) *column.Vector { return p.Ranges[first] }
			return mayHold(condition, len(table.Columns), ends, 0) || mayHold(condition, len(table.Columns), ends, 1)
		}
		return mayHold(condition, len(table.Columns), func(c int) *column.Vector { return p.Values[c] }, 0)
	}
	allowed := map[*catalog.Partition]bool{}
	l.retain(func(i int) bool {
		file := l.Entries[i].inTable
		if file == nil || file.Table != table {
			return true
		}
		if _, known := allowed[file.Partition]; !known {
			allowed[file.Partition] = allows(file.Partition)
		}
		return allowed[file.Partition]
	})
}

// isThreshold reports whether a condition on one column only compares it with a bound, and
// so holds somewhere in a range only if it holds at one of its ends.
func isThreshold(conjunct, name string) bool {
	tree, err := parser.Parse(conjunct)
	if err != nil {
		return false
	}
	comparison, ok := tree.Node.(*ast.BinaryNode)
	if !ok || !slices.Contains([]string{"<", "<=", ">", ">="}, comparison.Operator) {
		return false
	}
	isColumn := func(node ast.Node) bool { return node.String() == name }
	isVariable := func(node ast.Node) bool {
		_, ok := node.(*ast.IdentifierNode)
		return ok
	}
	isBound := func(node ast.Node) bool { return ast.Find(node, isVariable) == nil }
	return isColumn(comparison.Left) && isBound(comparison.Right) || isColumn(comparison.Right) && isBound(comparison.Left)
}

// selectPaths drops files by their key=value folders and by _file.
func (l *Listing) selectPaths(ctx context.Context, store storage.Store, conjunct string) error {
	condition := compileCondition(conjunct, l.pathFields)
	if condition == nil {
		return nil
	}
	keep := make([]bool, len(l.Entries))
	for i, e := range l.Entries {
		keep[i] = mayHold(condition, len(l.pathFields), func(c int) *column.Vector {
			if dict, found := e.pathValue(l.pathFields[c]); found {
				return dict
			}
			return nil
		}, 0)
	}
	if slices.Contains(keep, false) && l.filesHold(ctx, store, condition, keep) {
		if err := l.keepByRows(ctx, store, conjunct, keep); err != nil {
			return err
		}
	}
	l.retain(func(i int) bool { return keep[i] })
	return nil
}

// filesHold reports whether files have their own column of a name that the condition reads.
// It asks the first that has rows, of those that are kept if any are. An error will come again when that is read.
func (l *Listing) filesHold(ctx context.Context, store storage.Store, condition *formula.Formula, keep []bool) bool {
	someKept := slices.Contains(keep, true)
	for i, e := range l.Entries {
		if keep[i] != someKept {
			continue
		}
		log, err := Open(ctx, store, &Listing{Entries: []Entry{e}}, []Entry{e}, 1, tailSize)
		if err == nil && len(log.Objects) > 0 {
			return slices.ContainsFunc(condition.Inputs, func(c int) bool { return log.Objects[0].field(l.pathFields[c].Name) >= 0 })
		}
	}
	return false
}

// keepByRows also keeps each file whose own columns meet the condition in some row. They win
// over the folder's name, which is wrong for late rows, and which has a time only as text.
func (l *Listing) keepByRows(ctx context.Context, store storage.Store, conjunct string, keep []bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests / 8)
	for i, e := range l.Entries {
		if keep[i] {
			continue
		}
		group.Go(func() error {
			var err error
			keep[i], err = l.hasRow(ctx, store, conjunct, e)
			// A file in a folder that is not wanted may still be being written.
			if errors.Is(err, fault.ErrData) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// hasRow reports whether a row of the file meets the condition.
func (l *Listing) hasRow(ctx context.Context, store storage.Store, conjunct string, e Entry) (bool, error) {
	log, err := Opener{Workers: 1, Cache: tailSize, Exact: true}.Open(ctx, store, &Listing{pathFields: l.pathFields}, []Entry{e})
	if err != nil || len(log.Objects) == 0 {
		return false, err
	}
	condition, err := formula.Compile(conjunct, log.Fields)
	// One file of text may not show the type that the whole log gives a column.
	if err != nil || !condition.Truth() || slices.ContainsFunc(condition.Inputs, func(c int) bool { return log.check(c, true) != nil }) {
		return true, nil // so that it is reported
	}
	for c, err := range log.head(ctx, log.Objects[0], condition.Inputs) {
		if err != nil || mayHoldInAny(condition, c.rows, c.columns) {
			return err == nil, err
		}
	}
	return false, nil
}
