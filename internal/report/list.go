package report

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// list is a few states under a heading.
type list struct {
	Title  string
	Key    []column.Field
	States []state
	// Scale places and rounds their values.
	Scale scale
}

type keyCell struct {
	Text    string
	Numeric bool
}

// Cells spells a state's key.
func (l list) Cells(s state) (cells []keyCell) {
	for i, text := range keyParts(l.Key, s.key) {
		cells = append(cells, keyCell{text, isNumeric(l.Key[i].Type)})
	}
	return cells
}

// Ticks marks the scale.
func (l list) Ticks() []tick { return l.Scale.ticks(0) }

// Bounds is where a state's interval lies on the scale, or nil if it has none.
func (l list) Bounds(e estimate) []float64 {
	if margin := e.Margin(); finite(margin) {
		return []float64{l.Scale.At(e.Value - margin), l.Scale.At(e.Value + margin)}
	}
	return nil
}

// extremeLists puts the best and worst states on one scale.
// The vast interval of a thin state may run off it, if there are others to show.
func extremeLists(key []column.Field, best, worst []state) []list {
	states := slices.Concat(best, worst)
	allThin := !slices.ContainsFunc(states, func(s state) bool { return !s.Now.Thin() })
	var numbers []float64
	for _, s := range states {
		if numbers = append(numbers, s.Now.Value); allThin || !s.Now.Thin() {
			numbers = append(numbers, s.Now.Value-s.Now.Margin(), s.Now.Value+s.Now.Margin())
		}
	}
	lists := []list{{"Best", key, best, scaleOf(numbers...)}, {"Worst", key, worst, scaleOf(numbers...)}}
	return slices.DeleteFunc(lists, func(l list) bool { return len(l.States) == 0 })
}

// changeList rounds finely enough for the least of its changes to show.
func changeList(title string, key []column.Field, from *top) list {
	l := list{Title: title, Key: key, States: from.first(shortList)}
	numbers := []float64{0}
	for _, s := range l.States {
		if finite(s.Change()) {
			numbers = []float64{0, 10 * s.Change()}
		} else {
			numbers = append(numbers, s.Now.Value, s.Before.Value)
		}
	}
	l.Scale = scaleOf(numbers...)
	return l
}
