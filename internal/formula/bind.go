package formula

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// bindParts has the largest parts of a node that are values by themselves computed over whole columns. The script is of root.
func (w *scriptWriter) bindParts(root, n ast.Node) error {
	if place, names := memberPath(n); place != nil && len(names) > 0 {
		if text, err := w.compile(*place); err == nil && text.constant == nil && text.typ.Is(column.Text, column.Binary) {
			w.bind(place, onlyMember(text, names))
			return nil
		}
	}
	methodName, receiver, _ := method(n)
	for _, place := range parts(n) {
		arg, err := w.compile(*place)
		zone, badZone := constantZone(*place)
		path, isPath := w.path(*place)
		if err == nil && isTimed(arg) && methodName == "" {
			w.durations = append(w.durations, arg)
		}
		switch {
		case badZone != nil || err != nil && isPath && !w.isVariable(path):
			return cmp.Or(badZone, err)
		case zone != nil: // the machine would load it again for each row
			w.replace(place, reflect.TypeOf(zone), func(...any) (any, error) { return zone, nil })
		case err == nil && arg.constant == nil && arg.isDuration() && methodName != "":
			w.bindDuration(place, arg)
		case err != nil || arg.constant != nil || !isPath && losesMeaning(*place, arg, *place == receiver, n == root && slices.Contains(operands(n), place)):
			if err := w.bindParts(root, *place); err != nil {
				return err
			}
		case arg.typ.Is(column.Decimal) && isBuiltin(n, "string"):
			w.bind(place, decimalText(arg))
		default:
			w.bind(place, arg).needed = n == root && needs(n, place)
		}
	}
	return nil
}

// losesMeaning reports whether a column would lack what the machine knows of a value: a time's zone,
// the methods of a weekday, or that a number is a duration. As an operand, that is its bare count.
func losesMeaning(n ast.Node, value *node, isReceiver, isOperand bool) bool {
	if value.typ.IsInstant() {
		return namesZone(n)
	}
	return isReceiver && !value.typ.Is(column.Null) || value.isDuration() && !isOperand
}

func (w *scriptWriter) bind(place *ast.Node, arg *node) *input {
	return w.bindAs(place, arg, arg.typ.GoType(), func(value any) any { return value })
}

func (w *scriptWriter) bindDuration(place *ast.Node, arg *node) {
	count := *wholeNanoseconds(arg)
	count.unit = unit{}
	w.bindAs(place, &count, reflect.TypeFor[time.Duration](), func(value any) any { return time.Duration(value.(int)) })
}

func (w *scriptWriter) bindAs(place *ast.Node, arg *node, typ reflect.Type, convert func(any) any) *input {
	in := &input{node: arg}
	w.inputs = append(w.inputs, in)
	w.replace(place, typ, func(...any) (any, error) {
		if in.value == nil {
			return nil, errNull
		}
		return convert(in.value), nil
	})
	return in
}
