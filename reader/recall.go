package reader

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Inputs describes the columns that are read. A result keeps them if its open rows hold row parts,
// whose types follow from these, so that the same formulas can be compiled again without the log.
func (y *Layout) Inputs() (inputs []spec.Input) {
	for _, c := range y.columns {
		if f := y.log.Fields[c]; f.Name != y.computedSteps.Name {
			inputs = append(inputs, spec.Input{Name: f.Name, Type: f.Type, Struct: f.Struct, Tick: f.Tick, Optional: !slices.Contains(y.requiredColumns, c)})
		}
	}
	return inputs
}

// WithoutRows returns a log that has no files. Bind gives it the columns of Needs.Inputs.
func WithoutRows() *Log { return new(Log) }

// include widens the log's columns to hold those of earlier results, and adds those that may be absent.
// Where that cannot be done, the union of the schemas gives the reason.
func (l *Log) include(inputs []spec.Input) {
	for _, input := range inputs {
		i := slices.IndexFunc(l.Fields, func(f column.Field) bool { return f.Name == input.Name })
		if i < 0 {
			if input.Optional || len(l.Objects) == 0 {
				l.Fields = append(l.Fields, column.Field{Name: input.Name, Type: input.Type, Struct: input.Struct, Tick: input.Tick})
			}
		} else if wide, ok := column.Widen(l.Fields[i].Type, input.Type); ok {
			l.Fields[i].Type = wide
		}
	}
}
