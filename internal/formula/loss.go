package formula

import (
	"errors"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A loss says that a row's value rests on one that its type could not hold. It is followed from
// node to node, as == or ?? would take its null for a missing value, and a guard may keep it from the result.
type loss uint8

const (
	madeNull loss = 1 << iota
	madeRound
)

var (
	errNoFit   = errors.New("a value does not fit its type, as when an integer overflows or alternatives differ in type; convert it first, such as with float() or string()")
	errRounded = errors.New("?? or ?: makes a float of an integer that is too large for one; give both alternatives one type, such as with int()")
)

// losses has those of a kernel's result and of its arguments, by row. Each is empty if there are none.
type losses struct {
	n    int
	own  []loss
	args [][]loss
}

func (l *losses) add(row int, lost loss) { column.Grow(&l.own, l.n)[row] |= lost }

func (l *losses) of(arg, row int) loss {
	if len(l.args[arg]) == 0 {
		return 0
	}
	return l.args[arg][row]
}

// inherit sets the result's losses to those of the arguments, where they reach it.
func (l *losses) inherit(reaches func(arg, row int) bool) {
	l.own = l.own[:0]
	for arg, rows := range l.args {
		for row, lost := range rows {
			if lost != 0 && reaches(arg, row) {
				l.add(row, lost)
			}
		}
	}
}

func (n *node) losses() []loss {
	if n.lost == nil {
		return nil
	}
	return *n.lost
}

// Loss returns an error if a value that its type could not hold has changed a row of the last result, and left no null to show it.
// In a condition, a null does not show. Rounding counts only if the result must be exact, and no row counts that is to be skipped.
func (f *Formula) Loss(exact bool, skip func(row int) bool) error {
	for row, lost := range f.root.losses() {
		switch {
		case lost == 0 || skip(row) || f.last.IsNull(row) && !f.isCondition:
		case lost&madeNull != 0:
			return errNoFit
		case exact:
			return errRounded
		}
	}
	return nil
}
