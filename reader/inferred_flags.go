package reader

import (
	"fmt"
	"math"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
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
			remedy = "--" + role + " " + shell.Quote(formula.QuoteColumn(name)+"[0]") + " if each list holds one flag"
		}
		c.fail("the column %s was taken for the %s flag by its name, but it is %v; give --%[2]s none, or %[4]s", name, role, f.Type, remedy)
		return
	}
	if !f.Type.Is(column.Int, column.Uint) {
		f.Convert(column.Float64)
	}
	c.inferredFlags = append(c.inferredFlags, inferredFlag{role: role, name: name, values: f})
}

// check refuses any value but 0, 1, NaN and null in a scanner's batch.
func (f *inferredFlag) check(s *Scanner) error {
	v := s.in.eval(f.values).Flat(&f.flat)
	one := uint64(1)
	if v.Type.Is(column.Float) {
		one = math.Float64bits(1)
	}
	if allZeroOr(one, v.Words) {
		return nil
	}
	for i, word := range v.Words {
		isZeroOrNaN := word == 0 || v.Type.Is(column.Float) && !(math.Abs(v.Floats()[i]) > 0)
		if isZeroOrNaN || word == one {
			continue
		}
		return fault.Found(fault.Finding{
			What:  fmt.Sprintf("the column %s has the name of an end flag, but values other than 0 and 1", f.name),
			Count: 1, Example: v.Text(i) + " in " + s.describeStep(i),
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
