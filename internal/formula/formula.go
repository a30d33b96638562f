// Package formula evaluates expressions over vectors.
//
// expr-lang parses an expression, and it is compiled to a typed graph of kernels. Each row of a result holds a value,
// a null or a failure. docs/expressions.md has the semantics.
package formula

import (
	"strconv"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Semantics is the version of what expressions mean. It goes up when an expression can give another value than before.
const Semantics = 2

// Formula is a compiled expression. It has buffers, so each goroutine compiles its own.
type Formula struct {
	// Type is the type of the result.
	Type column.Type
	// Inputs holds the places, in the fields that it was compiled against, of the columns that it reads.
	Inputs []int
	// Optional holds those of Inputs that stand left of ??, and so may be absent from a file.
	Optional []int

	root *node
	// slicesText says that it takes a slice of text, which goes by bytes.
	slicesText bool
	// mayRound says that the result is no key, so ?? and ?: may round an integer to a float.
	mayRound bool
	last     Result
	flat     column.Vector
}

// Result is the value of an expression in each row of a batch.
type Result struct {
	*column.Vector
	// Failures is nil if no row has failed. Otherwise it has an entry for each row. A row that has failed is null in the vector.
	Failures []*Failure
}

// Failure says why a row has no value.
type Failure struct {
	Reason string
	// Overflow says that a value does not fit its type, which ?? does not catch.
	Overflow bool
}

func (f *Failure) Error() string { return f.Reason }

// RowError is a failure in a row of a batch.
type RowError struct {
	Row int
	*Failure
}

// UnknownColumnError says that an expression names a column that is not there.
type UnknownColumnError struct{ Name string }

func (e *UnknownColumnError) Error() string { return "there is no column " + strconv.Quote(e.Name) }

// Compile compiles source. An exact column name wins over its reading as an expression.
func Compile(source string, fields []column.Field) (*Formula, error) {
	return newCompiler(fields, false).compileSource(source)
}

// Recompile is Compile for an expression that has served for other files, and so has no misspelled name. A column left of ?? may be absent.
func Recompile(source string, fields []column.Field) (*Formula, error) {
	return newCompiler(fields, true).compileSource(source)
}

// Eval returns the result for n rows of columns, which follow the fields. It is valid until the next call.
// A row that fails is null, and Failures tells why.
func (f *Formula) Eval(n int, columns []*column.Vector) *column.Vector {
	root := f.root
	if root.episodeFunction != "" {
		root = constant(literal(f.Type, nil).constant, &Failure{Reason: root.episodeFunction + "() needs whole episodes, and cannot be used here", Overflow: true})
	}
	return f.evalBatch(root, &batch{n: n, columns: columns})
}

func (f *Formula) evalBatch(root *node, rows *batch) *column.Vector {
	rows.rows = rows
	rows.mayRound = f.mayRound
	f.last = root.eval(rows)
	return f.last.Vector
}

// Failures returns those of the last result, as Result has them.
func (f *Formula) Failures() []*Failure { return f.last.Failures }

// FirstFailure returns the first row of the last result that has failed, or nil.
func (f *Formula) FirstFailure() *RowError {
	for row, failure := range f.last.Failures {
		if failure != nil {
			return &RowError{row, failure}
		}
	}
	return nil
}

// Convert makes the result a number or an instant of another type. A row fails if its value does not fit.
func (f *Formula) Convert(to column.Type) {
	f.wrap(cast(f.root, to), to.String())
	f.mayRound = to.Is(column.Float)
}

// WholeCharacters makes a row fail where a slice cuts a character in two, as other tools cannot read a file with such text.
func (f *Formula) WholeCharacters() {
	if f.slicesText && f.Type.Is(column.Text) {
		f.wrap(validText(f.root), "whole characters")
	}
}

// Truth makes the formula a condition: a number is true unless it is zero or NaN.
// It reports false for a result that is no number.
func (f *Formula) Truth() bool {
	if !f.Type.IsNumber() {
		return false
	}
	f.wrap(truth(f.root), "truth")
	f.mayRound = true
	return true
}

// Holds evaluates a condition, and returns 1 for each row in which it is true, and 0 where it is false or null.
// The words are valid until the next call.
func (f *Formula) Holds(n int, columns []*column.Vector) ([]uint64, *RowError) {
	f.Eval(n, columns)
	return f.last.Flat(&f.flat).Words, f.FirstFailure()
}

func (f *Formula) wrap(root *node, operation string) {
	root.identify(operation, f.root)
	f.root = root
	f.Type = root.typ
}
