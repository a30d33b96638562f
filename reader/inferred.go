package reader

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	shell "al.essio.dev/pkg/shellescape"
	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// inferredFlag is a column of numbers that became an end flag by its name.
type inferredFlag struct {
	role, name string
	values     *formula.Formula
	flat       column.Vector
}

// inferredFlag prepares the check of a flag's values. A boolean needs none.
func (c *compiler) inferredFlag(role, name string) {
	if name == "" || c.err != nil {
		return
	}
	f, err := c.compileFormula(name, c.fields)
	if err != nil || f.Type.Is(column.Bool, column.Null) {
		return
	}
	if !f.Type.IsNumber() {
		remedy := "another column or a condition"
		if f.Type.Depth == 1 && f.Type.Elem().IsNumber() {
			remedy = "--" + role + " " + shell.Quote(quoteColumn(name)+"[0]") + " if each list holds one flag"
		}
		c.fail("the column %s was taken for the %s flag by its name, but it is %v; give --%[2]s none, or %[4]s", name, role, f.Type, remedy)
		return
	}
	if !f.Type.Is(column.Int, column.Uint) {
		f.Convert(column.Float64)
	}
	c.inferredFlags = append(c.inferredFlags, inferredFlag{role: role, name: name, values: f})
}

// check refuses any value but 0, 1, NaN and null. The refs are those of the rows.
func (f *inferredFlag) check(o *Object, refs []uint64, columns []*column.Vector) error {
	n := len(refs)
	v := f.values.Eval(n, columns).Flat(&f.flat)
	one := uint64(1)
	if v.Type.Is(column.Float) {
		one = math.Float64bits(1)
	}
	if allZeroOr(one, v.Words) {
		return nil
	}
	for i, word := range v.Words {
		if word == 0 || word == one || one != 1 && !(math.Abs(v.Floats()[i]) > 0) {
			continue
		}
		_, row := episode.SplitRowRef(refs[i])
		return fault.Found(fault.Finding{
			What:  fmt.Sprintf("the column %s has the name of an end flag, but values other than 0 and 1", f.name),
			Count: 1, Example: fmt.Sprintf("%s in %s row %d", v.Text(i), o.Path, row+1),
			Flag: f.role, Choices: []string{None, f.name},
		})
	}
	return nil
}

// allZeroOr has no branch, as a flag cannot be predicted. The word of a null is zero.
func allZeroOr(one uint64, words []uint64) bool {
	var others uint64
	for _, word := range words {
		others |= min(word, word^one)
	}
	return others == 0
}

// timeOfSteps returns the start of the order that was given, or else a column that is plainly a time, or "".
func (y *Layout) timeOfSteps() string {
	if givenList(y.Roles.Order) {
		return y.newCompiler(y.log.Fields).terms("order", y.Roles.Order)[0].Source
	}
	isTime := func(f column.Field) bool { return !mayBeElapsed(f) && (f.Type.Depth > 0) == y.Lists }
	found := y.log.candidatesOf(isTime, usualNames["order"]...)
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
	var group errgroup.Group
	for i, o := range objects {
		group.Go(func() error {
			errs[i] = y.checkStepIn(ctx, o)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs, so that the first file's comes first
	return cmp.Or(errs...)
}

// timedStep is a sampled step. Its index is that of its step and time in their vectors.
type timedStep struct {
	episode, row, index int
	time                uint64
}

func (y *Layout) checkStepIn(ctx context.Context, o *Object) error {
	c := y.newCompiler(y.log.Fields)
	formulas := []*formula.Formula{c.formula("step", y.Roles.Step), y.checkedFormula(y.stepTime)}
	if !y.Lists {
		ids, _ := c.composite("episode", y.Roles.Episode)
		formulas = append(formulas, c.condition("where", cmp.Or(y.Roles.Where, "true")))
		formulas = append(formulas, ids...)
	}
	if c.err != nil || formulas[1] == nil || formulas[0].Type.Depth != formulas[1].Type.Depth {
		return nil // there is no usable time to compare with
	}
	values, err := y.log.sample(ctx, o, formulas...)
	if err != nil {
		return err
	}
	steps, times := elements(values[0]), elements(values[1])
	if times.Type.Is(column.Text) {
		times = parseTimes(times)
	}
	if !steps.Type.IsWord() || !times.Type.IsWord() || !y.Lists && times.Len() == 0 {
		return nil
	}
	var sample []timedStep
	if y.Lists {
		sample = listedSteps(values[0], values[1])
	} else {
		sample = rowSteps(values[2], values[3:])
	}
	sample = slices.DeleteFunc(sample, func(s timedStep) bool { return steps.IsNull(s.index) || times.IsNull(s.index) })
	for i, s := range sample {
		sample[i].time = column.Sortable(times.Type.Kind, times.Words[s.index])
	}
	step := func(s timedStep) uint64 { return column.Sortable(steps.Type.Kind, steps.Words[s.index]) }
	slices.SortFunc(sample, func(a, b timedStep) int {
		if a.episode != b.episode {
			return a.episode - b.episode
		}
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(step(a), step(b)), a.index-b.index)
	})
	for i := 1; i < len(sample); i++ {
		a, b := sample[i-1], sample[i]
		if a.episode == b.episode && a.time < b.time && step(b) <= step(a) {
			example := fmt.Sprintf("%s after %s in %s row %d", steps.Text(b.index), steps.Text(a.index), o.Path, b.row+1)
			return fault.Found(StepFinding(y.Roles.Step, y.stepTime, example, 1))
		}
	}
	return nil
}

// rowSteps lists the rows that have an id and pass the filter.
func rowSteps(keep *column.Vector, ids []*column.Vector) (sample []timedStep) {
	episodes := map[string]int{}
	var key []byte
	for row, kept := range keep.Words {
		if kept == 0 || slices.ContainsFunc(ids, func(id *column.Vector) bool { return id.IsNull(row) }) {
			continue
		}
		key = column.AppendRowKey(key[:0], ids, row)
		episode, known := episodes[string(key)]
		if !known {
			episode = len(episodes)
			episodes[string(key)] = episode
		}
		sample = append(sample, timedStep{episode: episode, row: row, index: row})
	}
	return sample
}

// listedSteps lists the elements of the rows whose two lists line up.
func listedSteps(steps, times *column.Vector) (sample []timedStep) {
	for row, span := range steps.Words {
		from, to := column.Bounds(span)
		for index := from; index < to && times.Words[row] == span; index++ {
			sample = append(sample, timedStep{episode: row, row: row, index: index})
		}
	}
	return sample
}
