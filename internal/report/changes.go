package report

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
)

// changes keeps the states of a comparison that the page lists.
type changes struct {
	moved, unproven, appeared, gone top
	// Relative ranks differences by their share of the values, because metrics have different units.
	Relative bool
}

func newChanges(relative bool) *changes {
	empty := top{limit: longList}
	return &changes{moved: empty, unproven: empty, appeared: empty, gone: empty, Relative: relative}
}

func (c *changes) add(s *state) {
	size := math.Abs(s.Difference())
	if c.Relative && size > 0 {
		size /= max(math.Abs(s.Now.Value), math.Abs(s.Before.Value))
	}
	switch s.Verdict {
	case compare.New:
		c.appeared.offer(rank{score: s.Now.Evidence}, s)
	case compare.Gone:
		c.gone.offer(rank{score: s.Before.Evidence}, s)
	case compare.Rose, compare.Fell:
		c.moved.offer(rank{score: size}, s)
	case compare.WithinNoise, compare.NotTestable:
		if compare.Finite(size) {
			c.unproven.offer(rank{int(column.Bit(s.Now.Thin() || s.Before.Thin())), size}, s)
		}
	}
}

func (c *changes) listed() []state {
	return slices.Concat(c.moved.first(longList), c.unproven.first(longList), c.appeared.first(longList), c.gone.first(longList))
}

// Largest lists the largest moves or, if nothing moved, the largest differences.
func (p *page) Largest() list {
	states := p.Changes.unproven.first(shortList)
	if p.Counts.Moved() > 0 {
		states = p.Changes.moved.first(shortList)
	}
	keys := keyFormat{fields: p.Key}
	extended := p.Relation == compare.Extended
	l := list{Head: append(keys.head(), numbers("difference", "95% interval", "baseline", "value")...)}
	if extended {
		l.Head = append(l.Head, number("added episodes alone"))
	}
	l.Head = append(l.Head, number("baseline episodes"), number("episodes"), cell{Text: "verdict"})
	for _, s := range states {
		difference := intervalCells(s.Difference(), s.Low, s.High)
		difference[0].Class += " " + string(s.Verdict)
		if s.Difference() > 0 {
			difference[0].Text = "+" + difference[0].Text
		}
		detail := math.Abs(s.Difference())
		cells := slices.Concat(keys.cells(s.Key), difference, numbers(figure(s.Before.Value, detail), figure(s.Now.Value, detail)))
		if extended {
			cells = append(cells, number(figure(s.Added.Value, detail)))
		}
		cells = append(cells, episodesCell(s.Before), episodesCell(s.Now), cell{Text: string(s.Verdict), Class: string(s.Verdict)})
		l.Rows = append(l.Rows, listRow{Cells: cells})
	}
	return l
}

// New lists states that only the result has.
func (p *page) New() list { return p.oneSided(&p.Changes.appeared) }

// Gone lists states that only the baseline has.
func (p *page) Gone() list { return p.oneSided(&p.Changes.gone) }

func (p *page) oneSided(from *top) list {
	keys := keyFormat{fields: p.Key}
	l := list{Head: append(keys.head(), numbers("value", "episodes")...)}
	for _, s := range from.first(shortList) {
		e := s.Now
		if s.Verdict == compare.Gone {
			e = s.Before
		}
		l.Rows = append(l.Rows, listRow{Cells: append(keys.cells(s.Key), estimateCells(e)[0], episodesCell(e))})
	}
	return l
}
