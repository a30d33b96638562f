package reader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/naming"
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
	words := naming.Words(f.Name)
	named := naming.Rank(words, "timestamp time ts datetime") > 0 || slices.Contains([]string{"date", "created at", "occurred at"}, strings.Join(words, " "))
	return named && !naming.IsSideTime(words) && f.Tick == 0 && (f.Type.IsInstant() || f.Type.Is(column.Text, column.Int))
}

// compareWithInputOrder reports whether a time rises within some sampled episode, and has an example if it goes back or may do so.
func (y *Layout) compareWithInputOrder(ctx context.Context, f column.Field) (rises bool, against string, err error) {
	o := y.log.Objects[0]
	if f.Type.IsInstant() && y.log.textColumn(f.Name).Problem != nil {
		return false, "those in " + o.Path + ", which cannot be read without --type", nil
	}
	sample, values, err := y.sampleSteps(ctx, o, f.Name)
	if len(sample) == 0 {
		return false, "", err
	}
	times := values[0]
	previous := map[int]int{}
	for _, s := range sample {
		if times.Type.Is(column.Int) && formula.UnixUnit(times.Ints()[s.row]) == "" {
			continue
		}
		before, seen := previous[s.episode]
		previous[s.episode] = s.row
		if !seen {
			continue
		}
		if times.Ints()[s.row] < times.Ints()[before] {
			return rises, s.describe(o, times, before), nil
		}
		rises = rises || times.Ints()[s.row] > times.Ints()[before]
	}
	return rises, "", nil
}

// timeOfSteps returns the start of the order that was given, or else a column that is plainly a time, or "".
func (y *Layout) timeOfSteps() string {
	if givenList(y.Roles.Order) {
		return y.terms("order", y.Roles.Order)[0].Source
	}
	isTime := func(f column.Field) bool { return !mayBeElapsed(f) && (f.Type.Depth > 0) == y.Lists }
	found := y.log.candidatesOf(isTime, naming.Usual["order"]...)
	if len(found) == 0 {
		return ""
	}
	return found[0]
}

// StepFinding is for an inferred step that disagrees with the time.
func StepFinding(step, time, example string, count int64) fault.Finding {
	return fault.Finding{
		What:  fmt.Sprintf("the column %s has the name of a step, but repeats or goes back in an episode while %s goes on", step, time),
		Count: count, Example: example, Flag: "step", Choices: []string{None, step},
	}
}

// checkStep compares an inferred step with the time, in the first rows of the first and the last file. A pass that
// goes by steps never decodes the time, and a column that is no step, such as the stage of a funnel, shows in any sample.
// Where an id holds several episodes, a sample cannot tell where they start, so package episode checks every row.
func (y *Layout) checkStep(ctx context.Context) error {
	if y.stepTime == "" || y.Stream || y.needs.Pauses || len(y.log.Objects) == 0 {
		return nil
	}
	objects := slices.Compact([]*Object{y.log.Objects[0], y.log.Objects[len(y.log.Objects)-1]})
	errs := make([]error, len(objects))
	var group sync.WaitGroup
	for i, o := range objects {
		group.Go(func() { errs[i] = y.checkStepIn(ctx, o) })
	}
	group.Wait()
	return cmp.Or(errs...) // the first file's comes first
}

func (y *Layout) checkStepIn(ctx context.Context, o *Object) error {
	sample, values, err := y.sampleSteps(ctx, o, y.stepTime, y.Roles.Step)
	if len(sample) == 0 {
		return err
	}
	times, steps := values[0], values[1]
	compare := func(v *column.Vector, a, b sampledStep) int {
		return cmp.Compare(column.Sortable(v.Type.Kind, v.Words[a.index]), column.Sortable(v.Type.Kind, v.Words[b.index]))
	}
	slices.SortFunc(sample, func(a, b sampledStep) int {
		if a.episode != b.episode {
			return a.episode - b.episode
		}
		return cmp.Or(compare(times, a, b), compare(steps, a, b), a.index-b.index)
	})
	for i := 1; i < len(sample); i++ {
		a, b := sample[i-1], sample[i]
		if a.episode == b.episode && compare(times, a, b) < 0 && compare(steps, a, b) >= 0 {
			return fault.Found(StepFinding(y.Roles.Step, y.stepTime, b.describe(o, steps, a.index), 1))
		}
	}
	return nil
}

// sampledStep is a step in the head of a file. Its index is that of its values, which is its row unless rows hold lists.
type sampledStep struct{ episode, row, index int }

func (s sampledStep) describe(o *Object, values *column.Vector, before int) string {
	return fmt.Sprintf("%s after %s in %s row %d", values.Text(s.index), values.Text(before), o.Path, s.row+1)
}

// sampleSteps returns the steps in the head of an object in which no source is null, and the values of each source.
// It reads text as times. There are no steps unless each source gives a number or a time for each.
func (y *Layout) sampleSteps(ctx context.Context, o *Object, sources ...string) (sample []sampledStep, values []*column.Vector, err error) {
	var formulas []*formula.Formula
	for _, source := range sources {
		f := y.checkedFormula(source)
		if f == nil || len(formulas) > 0 && f.Type.Depth != formulas[0].Type.Depth {
			return nil, nil, nil
		}
		formulas = append(formulas, f)
	}
	if !y.Lists {
		c := y.newCompiler(y.log.Fields)
		ids, _ := c.composite("episode", slices.Concat(y.Roles.Episode, y.Roles.Stream))
		where := "true"
		if given(y.Roles.Where) {
			where = y.Roles.Where
		}
		formulas = append(formulas, c.condition("where", where))
		formulas = append(formulas, ids...)
		if c.err != nil {
			return nil, nil, nil
		}
	}
	values, err = y.log.sample(ctx, o, formulas...)
	if err != nil {
		return nil, nil, err
	}
	if y.Lists {
		sample = listedSteps(values)
	} else {
		sample = rowSteps(values[len(sources)], values[len(sources)+1:])
	}
	for i := range sources {
		v := elements(values[i])
		if v.Type.Is(column.Text) {
			v = formula.ParseTimes(v)
		}
		sample = slices.DeleteFunc(sample, func(s sampledStep) bool { return !v.Type.IsWord() || v.IsNull(s.index) })
		values[i] = v
	}
	return sample, values, nil
}

// rowSteps lists the rows that have an id and pass the filter.
func rowSteps(keep *column.Vector, ids []*column.Vector) (sample []sampledStep) {
	var episodes index.Bytes
	var key []byte
	for row, kept := range keep.Words {
		if kept != 0 && !slices.ContainsFunc(ids, func(id *column.Vector) bool { return id.IsNull(row) }) {
			key = column.AppendRowKey(key[:0], ids, row)
			sample = append(sample, sampledStep{episode: int(episodes.Add(key)), row: row, index: row})
		}
	}
	return sample
}

// listedSteps lists the elements of the rows whose lists line up.
func listedSteps(lists []*column.Vector) (sample []sampledStep) {
	for row, span := range lists[0].Words {
		if lists[0].Type.Depth == 0 || slices.ContainsFunc(lists, func(v *column.Vector) bool { return v.Words[row] != span }) {
			continue
		}
		from, to := column.Bounds(span)
		for at := from; at < to; at++ {
			sample = append(sample, sampledStep{episode: row, row: row, index: at})
		}
	}
	return sample
}
