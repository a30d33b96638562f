package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// FooterKey is in the footer of every file that batch writes, other than simulated logs.
const FooterKey = "mcbatch"

// Schema is what the roles came to in a log: the types of a table's key, and of the rows that a result carries.
type Schema struct {
	// Key is the first columns of the table: Labels of metric, by and segment, the parts of the state, and ActionParts of the action.
	Key          []column.Field `json:"key,omitempty"`
	Labels       int            `json:"labels,omitempty"`
	ActionParts  int            `json:"action_parts,omitempty"`
	PolicyDigest string         `json:"policy_digest,omitempty"`
	// Segments has the name and type of each --by, whose values the key holds as text.
	Segments []column.Field `json:"segments,omitempty"`
	// OpaqueKeys says that the key column of rows holds plain numbers, and not codes of the table's keys.
	OpaqueKeys bool `json:"opaque_keys,omitempty"`

	Shape episode.Shape `json:"shape,omitzero"`
	ID    []column.Type `json:"id,omitempty"`
	Order []column.Type `json:"order,omitempty"`
	// Extra describes the extra columns of rows. Each holds codes of values of its type.
	Extra []column.Field `json:"extra,omitempty"`
	// Features describes those of a linear fit, whose Key has only labels.
	Features []Feature `json:"features,omitempty"`

	// Inputs describes the columns that were read, if episodes are transformed after they are assembled.
	Inputs []Input `json:"inputs,omitempty"`
	// DeferredKey says that keys and ratios are computed then, so that rows carry none.
	DeferredKey bool `json:"deferred_key,omitempty"`

	LogColumns Columns `json:"log_columns,omitzero"`
	// Ticks holds the unit of each column of durations that was read.
	Ticks map[string]time.Duration `json:"ticks,omitempty"`
	// Members lists the fields of each struct that is a whole role, in the order in which they are its parts.
	Members map[string][]string `json:"members,omitempty"`
	// ListOrder holds the parts of the order by which the steps of each row's lists were sorted.
	ListOrder []string `json:"list_order,omitempty"`
	Inferred  Inferred `json:"inferred,omitzero"`
}

// Input is a column of a log.
type Input struct {
	Name   string        `json:"name"`
	Type   column.Type   `json:"type"`
	Struct string        `json:"struct,omitempty"`
	Tick   time.Duration `json:"tick,omitempty"`
	// Optional says that it stands only left of ??, so that files may lack it.
	Optional bool `json:"optional,omitempty"`
}

// RowKey returns the types of the key that each row carries.
func (s *Schema) RowKey() []column.Type {
	if s.OpaqueKeys || s.DeferredKey {
		return []column.Type{column.Integer(64, true)}
	}
	return column.Types(s.Key[s.Labels:])
}

// Union returns a schema that holds the rows and keys of both, or says why there is none.
// The names say where the two come from. An order that only one of them has is left as it is in s.
func (s Schema) Union(other *Schema, name, otherName string) (Schema, error) {
	u := union{name, otherName}
	if err := u.checkLayouts(&s, other); err != nil {
		return s, err
	}
	if err := CheckFeatures(s.Features, other.Features, name, otherName); err != nil {
		return s, err
	}
	var err error
	if s.LogColumns, err = s.LogColumns.Union(other.LogColumns, name, otherName); err != nil {
		return s, err
	}
	if s.Ticks, err = u.ticks(s.Ticks, other.Ticks); err != nil {
		return s, err
	}
	if s.Members, err = u.members(s.Members, other.Members); err != nil {
		return s, err
	}
	if s.Inputs, err = u.inputs(s.Inputs, other.Inputs); err != nil {
		return s, err
	}
	if s.Key, err = u.fields("the key", s.Key, other.Key); err != nil {
		return s, err
	}
	if s.Segments, err = u.segments(s.Segments, other.Segments); err != nil {
		return s, err
	}
	if s.Extra, err = u.fields("an expression over the episode", s.Extra, other.Extra); err != nil {
		return s, err
	}
	if s.ID, err = u.encoded("the episode id", s.ID, other.ID); err != nil {
		return s, err
	}
	s.Order, err = u.encoded("the order", s.Order, other.Order)
	return s, err
}

// CheckTicks refuses a duration that both have read, and in different units.
func (s *Schema) CheckTicks(other *Schema, name, otherName string) error {
	_, err := union{name, otherName}.ticks(s.Ticks, other.Ticks)
	return err
}

// union holds the names of two schemas, for messages.
type union struct{ first, second string }

func (u union) checkLayouts(a, b *Schema) error {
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

func (u union) ticks(a, b map[string]time.Duration) (map[string]time.Duration, error) {
	both := map[string]time.Duration{}
	maps.Copy(both, a)
	for name, tick := range b {
		if own := cmp.Or(a[name], tick); own != tick {
			return nil, TickClash(name, own, u.first, tick, u.second)
		}
		both[name] = tick
	}
	return both, nil
}

// TickClash is the error for a duration that two files count in different units.
func TickClash(name string, a time.Duration, inA string, b time.Duration, inB string) error {
	return fault.Data("column %s is a duration in units of %v in %s and of %v in %s, so its numbers do not mean the same; rewrite the log with one unit", name, a, inA, b, inB)
}

func (u union) members(a, b map[string][]string) (map[string][]string, error) {
	both := map[string][]string{}
	maps.Copy(both, a)
	for name, members := range b {
		if own := a[name]; own != nil && !slices.Equal(own, members) {
			return nil, u.differentParts(name, own, members)
		}
		both[name] = members
	}
	return both, nil
}

func (u union) inputs(a, b []Input) ([]Input, error) {
	both := slices.Clone(a)
	for _, input := range b {
		i := slices.IndexFunc(a, func(own Input) bool { return own.Name == input.Name })
		if i < 0 {
			both = append(both, input)
			continue
		}
		wide, ok := column.Widen(a[i].Type, input.Type)
		if !ok {
			return nil, u.differentTypes("the column "+input.Name, a[i].Type, input.Type)
		}
		both[i].Type = wide
	}
	return both, nil
}

func (u union) fields(what string, a, b []column.Field) ([]column.Field, error) {
	if own, others := column.Names(a), column.Names(b); !slices.Equal(own, others) {
		return nil, u.differentParts(what, own, others)
	}
	both := slices.Clone(a)
	for i, f := range b {
		wide, ok := column.Widen(a[i].Type, f.Type)
		if !ok {
			return nil, u.differentTypes(what+" "+f.Name, a[i].Type, f.Type)
		}
		both[i].Type = wide
	}
	return both, nil
}

// segments widens the types of segments, where that leaves their text as it is. Otherwise one value would be two segments.
func (u union) segments(a, b []column.Field) ([]column.Field, error) {
	both, err := u.fields("--by", a, b)
	for i, wide := range both {
		if !keepsText(a[i].Type, wide.Type) || !keepsText(b[i].Type, wide.Type) {
			return nil, u.differentTypes("--by "+wide.Name, a[i].Type, b[i].Type)
		}
	}
	return both, err
}

func keepsText(t, wide column.Type) bool {
	wholeNumbers := t.Is(column.Int, column.Uint) && wide.Is(column.Int, column.Uint)
	t.Unit = wide.Unit
	return t == wide || t.Kind == column.Null || wholeNumbers
}

// encoded widens ids or orders. Those are stored as hashes and bytes, so they may widen only where these stay the same.
func (u union) encoded(what string, a, b []column.Type) ([]column.Type, error) {
	both := slices.Clone(a)
	for i := range min(len(a), len(b)) {
		wide, ok := column.Widen(a[i], b[i])
		keepsBytes := func(t column.Type) bool { return t.Kind == column.Null || column.SameWords(t, wide) }
		if !ok || !keepsBytes(a[i]) || !keepsBytes(b[i]) {
			return nil, u.differentTypes(what, a[i], b[i])
		}
		both[i] = wide
	}
	return both, nil
}

func (u union) differentParts(what string, a, b []string) error {
	return fault.Data("%s has the parts %s in %s and %s in %s, so they cannot be added up; compute them alike, with the parts named in one order",
		what, strings.Join(a, ","), u.first, strings.Join(b, ","), u.second)
}

func (u union) differentTypes(what string, a, b column.Type) error {
	remedy := "rewrite the log with one type"
	if a.Is(column.Text) != b.Is(column.Text) {
		remedy += ", or fix it with int() or string() from the start, as the type of a partition depends on the folders that were seen"
	}
	return fault.Data("%s is %v in %s and %v in %s, so they cannot be added up; %s", what, a, u.first, b, u.second, remedy)
}
