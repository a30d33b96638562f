package formula

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
)

// overload is one form of some operators, functions or methods.
type overload struct {
	// names is a list, with ", " between its parts. That of a method starts with a dot.
	names  string
	params []param
	build  builder
	flags  flags
}

// A builder returns nil for arguments that it does not take.
type builder func(name string, args []*node) *node

type flags uint8

const (
	// optional lets the last parameter be left out, and repeated lets it be given again.
	optional flags = 1 << iota
	repeated
	// takesNull says that the result need not be null where an argument is.
	takesNull
	// takesStructs lets the first argument be a list of structs.
	takesStructs
	// takesMixed lets an argument be a choice between types that have nothing in common.
	takesMixed
	// sameUnit says that a number made of durations is a duration.
	sameUnit

	variadic = optional | repeated
)

func takes(params ...param) []param { return params }

func unary(build func(x *node) *node) builder {
	return func(_ string, args []*node) *node { return build(args[0]) }
}

func binaryOf(build func(a, b *node) *node) builder {
	return func(_ string, args []*node) *node { return build(args[0], args[1]) }
}

func operator(build func(name string, a, b *node) *node) builder {
	return func(name string, args []*node) *node { return build(name, args[0], args[1]) }
}

// overloads has the forms of each operation that takes no predicate. The first that takes the arguments is used.
var overloads = byName(logicOverloads, conversionOverloads, jsonOverloads, numberOverloads, textOverloads,
	listOverloads, timeOverloads, durationOverloads, episodeOverloads)

func byName(groups ...[]overload) map[string][]overload {
	forms := map[string][]overload{}
	for _, form := range slices.Concat(groups...) {
		for name := range strings.SplitSeq(form.names, ", ") {
			forms[name] = append(forms[name], form)
		}
	}
	return forms
}

// operate compiles an operator, a function or a method.
func operate(name string, args ...*node) *node {
	forms := overloads[name]
	if len(forms) == 0 {
		refuseUnknown(name)
	}
	for _, form := range forms {
		n := form.try(name, args)
		if n == nil {
			continue
		}
		if n.failure != nil && !n.failure.Overflow {
			panic(compileError{n.failure})
		}
		if n.typ.Depth > maxNesting {
			refuse("the expression makes lists that are nested more than %d deep", maxNesting)
		}
		n.identify(name, args...)
		return n
	}
	panic(mismatch(name, args))
}

func refuseUnknown(name string) {
	if name == "now" {
		refuse("there is no function now(), as a result must not depend on when it was computed")
	}
	if method, ok := strings.CutPrefix(name, "."); ok {
		refuse("there is no method %s()", method)
	}
	refuse("there is no function %s()", name)
}

// try returns nil if the form does not take the arguments.
func (o overload) try(name string, given []*node) *node {
	fixed := len(o.params)
	least := fixed - int(column.Bit(o.flags&optional != 0))
	if len(given) < least || len(given) > fixed && o.flags&repeated == 0 {
		return nil
	}
	for i, arg := range given {
		if !o.tolerates(i, arg) {
			return nil
		}
	}
	// A column that is null in all rows has no type to check.
	if o.flags&takesNull == 0 && slices.ContainsFunc(given, func(arg *node) bool { return arg.typ.Is(column.Null) }) {
		return apply(column.Nothing, strict, func(*call) {}, given...)
	}
	args := slices.Clone(given)
	resultUnit := inOneUnit(name, args)
	for i, arg := range args {
		args[i] = o.params[min(i, fixed-1)](arg)
		if args[i] == nil {
			return nil
		}
	}
	n := o.build(name, args)
	if n == nil {
		return nil
	}
	return o.withUnitAndZone(n, resultUnit, args)
}

// withUnitAndZone returns an alias if anything changes, as the builder may have returned an argument.
func (o overload) withUnitAndZone(n *node, resultUnit unit, args []*node) *node {
	m := n.traits
	if o.flags&sameUnit != 0 && hasUnit(n.typ) {
		m.unit = resultUnit
		m.scaled = m.scaled || m.tick != 0 && n.typ.Kind == column.JSON
	}
	if m.zone == nil && (n.typ.Kind == column.Timestamp || n.typ.Kind == column.Date) {
		m.zone = commonZone(args)
	}
	if m.unit == n.unit && m.zone == n.zone {
		return n
	}
	return alias(n, m)
}

// tolerates reports whether an argument is a plain value, or of a kind that the form allows.
func (o overload) tolerates(i int, arg *node) bool {
	switch {
	case arg.refusal == nil:
		return true
	case arg.record != nil:
		return i == 0 && o.flags&takesStructs != 0
	default:
		return arg.typ.Kind == column.JSON && o.flags&takesMixed != 0
	}
}

func mismatch(name string, args []*node) compileError {
	var types []string
	for _, arg := range args {
		types = append(types, usable(arg).typ.String())
	}
	problem := strings.TrimPrefix(name, ".") + " does not take the types (" + strings.Join(types, ", ") + ")"
	if slices.Contains(types, "text") {
		problem += "; put text in quotes, or convert it with int(), float() or date()"
	}
	return compileError{errors.New(problem)}
}
