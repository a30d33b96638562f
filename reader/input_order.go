package reader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// checkInputOrder is for steps that go by input order because no column has the usual name of a step or an order.
// It stops if the first rows show a time under another name that goes back in an episode, as in an export with the
// newest row first, unless another such time goes along with the rows.
func (y *Layout) checkInputOrder(ctx context.Context) error {
	if y.HasStep || len(y.Roles.Order) > 0 || y.Roles.Step == None || y.needs.Recalled || len(y.log.Objects) == 0 {
		return nil
	}
	var first error
	for _, f := range y.log.Fields[:y.log.fromPaths] {
		if !mayBeEventTime(f) {
			continue
		}
		rises, against, err := y.compareWithInputOrder(ctx, f)
		if err != nil {
			return err
		}
		if rises && against == "" {
			return nil
		}
		if against != "" && first == nil {
			first = fault.Found(fault.Finding{
				What:  fmt.Sprintf("the steps would go by the order of the rows, but the column %s has times that may go another way", f.Name),
				Count: 1, Example: against, Flag: "order", Choices: []string{f.Name, None},
			})
		}
	}
	return first
}

func mayBeEventTime(f column.Field) bool {
	words := wordsOf(f.Name)
	named := rank(words, "timestamp time ts datetime") > 0 || slices.Contains([]string{"date", "created at", "occurred at"}, strings.Join(words, " "))
	return named && rank(words, lateTimeWords) == 0 && f.Tick == 0 && (f.Type.IsInstant() || f.Type.Is(column.Text, column.Int))
}

// compareWithInputOrder reports whether a time rises within some sampled episode, and has an example if it goes back or may do so.
func (y *Layout) compareWithInputOrder(ctx context.Context, f column.Field) (rises bool, against string, err error) {
	o := y.log.Objects[0]
	if f.Type.IsInstant() && y.log.textColumn(f.Name).Problem != nil {
		return false, "those in " + o.Path + ", which cannot be read without --type", nil
	}
	c := y.newCompiler(y.log.Fields)
	formulas := []*formula.Formula{y.checkedFormula(f.Name), c.condition("where", cmp.Or(y.Roles.Where, "true"))}
	if id := slices.Concat(y.Roles.Episode, y.Roles.Stream); givenList(id) {
		ids, _ := c.composite("episode", id)
		formulas = append(formulas, ids...)
	}
	if c.err != nil || formulas[0] == nil {
		return false, "", nil
	}
	values, err := y.log.sample(ctx, o, formulas...)
	if err != nil {
		return false, "", err
	}
	times := values[0]
	if times.Type.Is(column.Text) {
		times = parseTimes(times)
	}
	previous := map[int]int{}
	for _, s := range rowSteps(values[1], values[2:]) {
		if times.IsNull(s.row) || times.Type.Is(column.Int) && unixUnit(times.Ints()[s.row]) == "" {
			continue
		}
		before, seen := previous[s.episode]
		previous[s.episode] = s.row
		if !seen {
			continue
		}
		step := cmp.Compare(int64(times.Words[s.row]), int64(times.Words[before]))
		if step < 0 {
			return rises, fmt.Sprintf("%s after %s in %s row %d", times.Text(s.row), times.Text(before), o.Path, s.row+1), nil
		}
		rises = rises || step > 0
	}
	return rises, "", nil
}
