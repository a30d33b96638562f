package formula

import (
	"github.com/mcbatch/mcbatch/internal/column"
)

// A param returns an argument in the form that a builder needs, or nil if it is of another type.
// A JSON value is read as the type that is asked for.
type param func(x *node) *node

func only(is bool, x *node) *node {
	if is {
		return x
	}
	return nil
}

func anything(x *node) *node { return x }

func dynamic(x *node) *node { return only(x.typ.Is(column.JSON), x) }

func number(x *node) *node {
	if x.typ.Is(column.JSON) {
		return fromJSON(x, column.Float64, false)
	}
	return only(x.typ.IsNumber(), x)
}

func integer(x *node) *node {
	if x.typ.Is(column.JSON) {
		return fromJSON(x, column.Int64, false)
	}
	return only(isInteger(x.typ) || x.typ.Is(column.Null), x)
}

// int64Value is any number, without its fraction.
func int64Value(x *node) *node {
	if x.typ.Is(column.Float, column.Decimal) {
		return toInteger(x)
	}
	whole := integer(x)
	if whole != nil {
		return cast(whole, column.Int64)
	}
	return nil
}

func condition(x *node) *node {
	value := number(x)
	if value != nil {
		return truth(value)
	}
	return nil
}

func text(x *node) *node {
	switch {
	case x.typ.Is(column.JSON):
		return jsonText(x)
	case x.typ.Is(column.Binary, column.UUID, column.Time):
		return toText(x)
	case x.typ.Is(column.Null):
		return cast(x, column.String)
	}
	return only(x.typ.Is(column.Text), x)
}

func list(x *node) *node {
	if x.typ.Is(column.JSON) {
		return jsonElements(x)
	}
	return only(x.typ.Depth > 0, x)
}

func instant(x *node) *node {
	if x.typ.Is(column.JSON) {
		return date("date", []*node{jsonText(x)})
	}
	return only(x.typ.IsInstant(), x)
}

func duration(x *node) *node { return only(x.tick != 0 && x.typ.IsNumber(), x) }

// mustBe returns a param that refuses other types.
func mustBe(p param, function string) param {
	return func(x *node) *node {
		converted := p(usable(x))
		if converted != nil {
			return converted
		}
		panic(mismatch(function, []*node{x}))
	}
}
