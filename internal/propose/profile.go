package propose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
)

// Profile describes the first values of a column.
type Profile struct {
	column.Field
	// words is the name in lower case, cut at punctuation and capitals.
	words []string
	// rows counts the values, of which nulls are null and counts has the others.
	rows, nulls int
	counts      map[string]int
	// isTime says that the values are times or text that spells them. unixUnit is set for integers that could be Unix times.
	isTime   bool
	unixUnit string
}

// NewProfile returns a profile of no values.
func NewProfile(f column.Field) *Profile {
	return &Profile{Field: f, words: naming.Words(f.Name), counts: map[string]int{}}
}

// Rows is how many values have been added.
func (p *Profile) Rows() int { return p.rows }

// Add takes more values.
func (p *Profile) Add(values *column.Vector) {
	present := column.New(values.Type)[0]
	for i := range values.Len() {
		if !values.IsNull(i) {
			present.AppendValue(values, i)
			p.counts[values.Text(i)]++
		}
	}
	p.rows += values.Len()
	p.nulls += values.Len() - present.Len()
	switch {
	case present.Len() == 0:
	case p.Type.Is(column.Text):
		p.isTime = formula.AreTimes(present)
	case p.Type.Is(column.Int):
		p.unixUnit = formula.UnixUnit(present.Ints()[0])
	default:
		p.isTime = p.Type.IsInstant()
	}
}

// isLabel is true of a column that is mostly present, and of a type that names things.
func (p *Profile) isLabel() bool {
	return p.Type.Is(column.Text, column.Int, column.Uint, column.UUID) && !p.isTime && 2*p.nulls < p.rows
}

func (p *Profile) repeats() bool { return len(p.counts) < p.rows-p.nulls }

func (p *Profile) describe() string {
	return fmt.Sprintf("%s has %d distinct values in the first %d rows", p.Name, len(p.counts), p.rows)
}

// goal returns the value of a column of events that sounds most like a goal, and its score.
func (p *Profile) goal() (goal string, score int) {
	const mostEvents, longest = 500, 40
	if !p.Type.Is(column.Text) || len(p.counts) > mostEvents {
		return "", 0
	}
	for _, value := range slices.Sorted(maps.Keys(p.counts)) {
		s := naming.Rank(naming.Words(value), goalWords)
		if len(value) <= longest && (s > score || s == score && len(value) < len(goal)) {
			goal = value
			score = s
		}
	}
	return goal, score
}
