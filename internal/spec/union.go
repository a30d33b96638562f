package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// Union returns a schema that holds the rows and keys of both, or says why there is none.
// The names say where the two come from. An order that only one of them has is left as it is in s.
func (s Schema) Union(other *Schema, name, otherName string) (Schema, error) {
	u := union{first: name, second: otherName}
	if err := u.checkLayouts(&s, other); err != nil {
		return s, err
	}
	if err := CheckFeatures(s.Features, other.Features, name, otherName); err != nil {
		return s, err
	}
	both := s
	both.LogColumns, u.err = s.LogColumns.Union(other.LogColumns, name, otherName)
	both.Ticks = u.ticks(s.Ticks, other.Ticks)
	both.Members = u.members(s.Members, other.Members)
	both.Inputs = u.inputs(s.Inputs, other.Inputs)
	both.Key = u.fields("the key", s.Key, other.Key)
	both.Segments = u.segments(s.Segments, other.Segments)
	both.Extra = u.fields("an expression over the episode", s.Extra, other.Extra)
	both.ID = u.encoded("the episode id", s.ID, other.ID)
	both.Order = u.encoded("the order", s.Order, other.Order)
	if u.err != nil {
		return s, u.err
	}
	return both, nil
}

// CheckTicks refuses a duration that both have read, and in different units.
func (s *Schema) CheckTicks(other *Schema, name, otherName string) error {
	u := union{first: name, second: otherName}
	u.ticks(s.Ticks, other.Ticks)
	return u.err
}

// union joins the parts of two schemas, which messages call first and second. It keeps the first conflict in err.
type union struct {
	first, second string
	err           error
}

func (u *union) fail(err error) { u.err = cmp.Or(u.err, err) }

func (u *union) checkLayouts(a, b *Schema) error {
	switch {
	case a.Shape != b.Shape || a.OpaqueKeys != b.OpaqueKeys || len(a.Key) != len(b.Key) || len(a.ID) != len(b.ID) || a.Shape.HasOrder && len(a.Order) != len(b.Order):
		return fault.Data("%s and %s have different layouts, or keys with different parts, so they cannot be added up", u.first, u.second)
	case !slices.Equal(a.ListOrder, b.ListOrder):
		return fault.Data("%s and %s did not sort the steps of their lists alike, so they cannot be added up; compute them with one --order", u.first, u.second)
	case a.PolicyDigest != b.PolicyDigest:
		return fault.Data("%s and %s are for different policies, so they cannot be added up", u.first, u.second)
	}
	return nil
}

func (u *union) ticks(a, b map[string]time.Duration) map[string]time.Duration {
	both := map[string]time.Duration{}
	maps.Copy(both, a)
	for name, tick := range b {
		if a[name] != 0 && a[name] != tick {
			u.fail(TickClash(name, a[name], u.first, tick, u.second))
		}
		both[name] = tick
	}
	return both
}

// TickClash is the error for a duration that two files count in different units.
func TickClash(name string, a time.Duration, inA string, b time.Duration, inB string) error {
	return fault.Data("column %s is a duration in units of %v in %s and of %v in %s, so its numbers do not mean the same; rewrite the log with one unit", name, a, inA, b, inB)
}

func (u *union) members(a, b map[string][]string) map[string][]string {
	both := map[string][]string{}
	maps.Copy(both, a)
	for name, members := range b {
		if a[name] != nil {
			u.sameParts(name, a[name], members)
		}
		both[name] = members
	}
	return both
}

func (u *union) inputs(a, b []Input) []Input {
	both := slices.Clone(a)
	for _, input := range b {
		i := slices.IndexFunc(a, func(own Input) bool { return own.Name == input.Name })
		if i < 0 {
			both = append(both, input)
		} else {
			both[i].Type = u.widen("the column "+input.Name, a[i].Type, input.Type)
		}
	}
	return both
}

func (u *union) fields(what string, a, b []column.Field) []column.Field {
	if !u.sameParts(what, column.Names(a), column.Names(b)) {
		return nil
	}
	both := slices.Clone(a)
	for i, f := range b {
		both[i].Type = u.widen(what+" "+f.Name, a[i].Type, f.Type)
	}
	return both
}

// segments widens the types of segments, where that leaves their text as it is. Otherwise one value would be two segments.
func (u *union) segments(a, b []column.Field) []column.Field {
	both := u.fields("--by", a, b)
	for i, wide := range both {
		if !keepsText(a[i].Type, wide.Type) || !keepsText(b[i].Type, wide.Type) {
			u.failTypes("--by "+wide.Name, a[i].Type, b[i].Type)
		}
	}
	return both
}

func keepsText(t, wide column.Type) bool {
	wholeNumbers := t.Is(column.Int, column.Uint) && wide.Is(column.Int, column.Uint)
	t.Unit = wide.Unit
	return t == wide || t.Kind == column.Null || wholeNumbers
}

// encoded widens ids or orders. Those are stored as hashes and bytes, so they may widen only where these stay the same.
func (u *union) encoded(what string, a, b []column.Type) []column.Type {
	both := slices.Clone(a)
	for i := range min(len(a), len(b)) {
		both[i] = u.widen(what, a[i], b[i])
		keepsBytes := func(t column.Type) bool { return t.Kind == column.Null || column.SameWords(t, both[i]) }
		if !keepsBytes(a[i]) || !keepsBytes(b[i]) {
			u.failTypes(what, a[i], b[i])
		}
	}
	return both
}

func (u *union) widen(what string, a, b column.Type) column.Type {
	wide, ok := column.Widen(a, b)
	if !ok {
		u.failTypes(what, a, b)
	}
	return wide
}

func (u *union) sameParts(what string, a, b []string) bool {
	if slices.Equal(a, b) {
		return true
	}
	u.fail(fault.Data("%s has the parts %s in %s and %s in %s, so they cannot be added up; compute them alike, with the parts named in one order",
		what, strings.Join(a, ","), u.first, strings.Join(b, ","), u.second))
	return false
}

func (u *union) failTypes(what string, a, b column.Type) {
	remedy := "rewrite the log with one type"
	if a.Is(column.Text) != b.Is(column.Text) {
		remedy += ", or fix it with int() or string() from the start, as the type of a partition depends on the folders that were seen"
	}
	u.fail(fault.Data("%s is %v in %s and %v in %s, so they cannot be added up; %s", what, a, u.first, b, u.second, remedy))
}
