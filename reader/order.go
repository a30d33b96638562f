package reader

import (
	"context"
	"regexp"
	"slices"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
)

// findOrder leaves the order unread where steps make it needless.
func (y *Layout) findOrder(f *finder) {
	r := &y.Roles
	asked := r.Order
	placesRows := !y.HasStep || y.Stream || y.needs.Pauses
	switch {
	case placesRows || y.needs.Sequence:
		if len(r.Order) == 0 {
			y.inferOrder(f)
		}
		y.HasOrder = givenList(r.Order)
	case !y.needs.Clock:
		r.Order = nil
	case len(r.Order) == 0:
		found := y.log.candidates(naming.Usual["order"]...)
		if len(found) == 1 && y.log.fieldNamed(found[0]).Type.IsInstant() {
			r.Order = found
		}
	}
	y.rowOrder = r.Order
	if y.Lists && !given(r.Step) {
		y.findListOrder(f, asked)
	}
}

func (y *Layout) inferOrder(f *finder) {
	name := f.only("order", y.log.candidates(naming.Usual["order"]...))
	if name == "" {
		return
	}
	y.Roles.Order = []string{y.asOrder(name)}
	if !mayBeElapsed(y.log.fieldNamed(name)) {
		return
	}
	y.Inferred.Order = name
	if y.needs.Sequence { // there is no input order to check it against
		f.fail("%s may be a duration or a time of day, and --alpha would apply episodes by it; confirm it with --order %s, or give another --order", name, shell.Quote(name))
	}
}

// mayBeElapsed is true of a column with a time's name that need not rise through an episode.
// A duration or a number named time may be what each step took, and a time of day goes back at midnight.
func mayBeElapsed(f column.Field) bool {
	t := f.Type.Scalar()
	return f.Tick != 0 || t.Is(column.Time) || t.IsNumber() && naming.IsOneOf(f.OwnName(), []string{"time"})
}

// asOrder reads text as times, which do not sort by their bytes: zones and fractions of a second differ.
func (y *Layout) asOrder(name string) string {
	t := y.log.fieldNamed(name).Type
	if t.Is(column.Text) || y.Lists && t == column.String.List() {
		return "date(" + formula.QuoteColumn(name) + ")"
	}
	return name
}

// findTextTimes decides which parts of a named order are text that spells times. Other text sorts by its bytes.
func (y *Layout) findTextTimes(ctx context.Context) error {
	for i, term := range slices.Concat(y.terms("order", y.rowOrder), y.terms("order", y.ListOrder)) {
		f := y.checkedFormula(term.Source)
		if f == nil || f.Type.Kind != column.Text || f.Type.Depth > uint8(column.Bit(y.Lists)) {
			continue
		}
		// Rows that an earlier result carries must sort with the new ones.
		if i < len(y.needs.Order) && y.needs.Order[i].Kind != column.Null {
			if y.needs.Order[i].IsInstant() {
				y.textTimes = append(y.textTimes, term.Source)
			}
			continue
		}
		texts, err := y.log.sampleText(ctx, f)
		if err != nil {
			return err
		}
		if formula.AreTimes(texts) {
			y.textTimes = append(y.textTimes, term.Source)
		} else if i == 0 && y.log.hasColumn(term.Source) {
			if err := checkSortsByBytes(term.Source, texts); err != nil {
				return err
			}
		}
	}
	return nil
}

// localDate matches the start of 31/12/2026, 12-31-26, Dec 31 and Thu, 31 Dec.
var localDate = regexp.MustCompile(`^(\d\d?[-/.]\d\d?[-/.]\d\d|(\w{3},? )?(\d\d?[ -])?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*[ -]+\d)`)

// checkSortsByBytes refuses a column whose bytes plainly do not sort as its values do.
func checkSortsByBytes(name string, texts *column.Vector) error {
	var dates, numbers int
	padded := true
	for i := range texts.Len() {
		text := texts.Text(i)
		dates += int(column.Bit(localDate.MatchString(text)))
		numbers += int(column.Bit(strings.Trim(text, "0123456789") == ""))
		padded = padded && len(text) == len(texts.Bytes(0))
	}
	operand := formula.QuoteColumn(name)
	switch {
	case 2*dates > texts.Len():
		return fault.Usage("--order %s is text such as %q, which does not sort by time; give its layout, as in --order %s, or --order %s to sort it as text",
			name, texts.Text(0), shell.Quote("date("+operand+`, "01/02/2006 15:04:05")`), shell.Quote("string("+operand+")"))
	case numbers == texts.Len() && !padded:
		return fault.Usage("--order %s is numbers held as text, where 10 sorts before 9; give --order %s, or --order %s to sort it as text",
			name, shell.Quote("int("+operand+")"), shell.Quote("string("+operand+")"))
	}
	return nil
}
