package formula

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// expandVariables writes the value of each let in place of its name, so that it means what it would mean there.
// Only one that holds the # of a predicate stays a variable.
func (c *compiler) expandVariables(root *ast.Node) (err error) {
	written := 0
	ast.Walk(root, visitor(func(place *ast.Node) {
		let, ok := (*place).(*ast.VariableDeclaratorNode)
		if !ok || err != nil {
			return
		}
		if slices.ContainsFunc(c.fields, func(f column.Field) bool { return strings.HasPrefix(f.Name+".", let.Name+".") }) {
			err = fmt.Errorf("%s is a column; give the variable another name", let.Name)
		}
		if needsPredicate(let.Value) || slices.Contains(c.variables, let.Name) {
			c.variables = append(c.variables, let.Name)
			return
		}
		size := len(let.Value.String())
		ast.Walk(&let.Expr, visitor(func(use *ast.Node) {
			if name, ok := (*use).(*ast.IdentifierNode); !ok || name.Value != let.Name {
				return
			}
			if written += size; written > MaxLength {
				err = fmt.Errorf("with its variables written out, %w", errTooLong)
			} else {
				*use = clone(let.Value)
			}
		}))
		*place = let.Expr
	}))
	return err
}

// isVariable reports whether a name or dotted path starts with a variable.
func (c *compiler) isVariable(path string) bool {
	return slices.Contains(c.variables, strings.Split(path, ".")[0])
}
