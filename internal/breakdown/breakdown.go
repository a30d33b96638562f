// Package breakdown picks a metric and a segment from a result whose key starts with the columns metric, by and segment.
package breakdown

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// The names of the leading columns. Each is also a flag.
const (
	Metric  = "metric"
	By      = "by"
	Segment = "segment"
)

// Total is the value of By in the rows that count all episodes.
const Total = "all"

// Group is the rows of one metric and one segment, which are adjacent. What a result lacks is empty.
type Group struct{ Metric, By, Segment string }

// Title names a group, as in "revenue, device = phone". Text from the log goes through escape.
func (g Group) Title(escape func(string) string) string {
	var parts []string
	if g.Metric != "" {
		parts = append(parts, escape(g.Metric))
	}
	switch g.By {
	case "":
	case Total:
		parts = append(parts, "all episodes")
	default:
		parts = append(parts, escape(g.By)+" = "+escape(g.Segment))
	}
	return strings.Join(parts, ", ")
}

// labelFields returns the leading columns of the key.
func labelFields(h *sink.Header) []column.Field { return h.Key[:h.Labels] }

func (g *Group) field(name string) *string {
	switch name {
	case Metric:
		return &g.Metric
	case By:
		return &g.By
	}
	return &g.Segment
}

// Splitter splits encoded keys.
type Splitter struct {
	fields  []column.Field
	scratch []*column.Vector
	// prefix is the encoding of group, which is that of the last key.
	prefix []byte
	group  Group
}

// NewSplitter returns a splitter of the header's keys.
func NewSplitter(h *sink.Header) *Splitter {
	return &Splitter{fields: labelFields(h), scratch: column.New(column.Types(labelFields(h))...)}
}

// Split returns the group of a key, and the rest of it: the state and the action.
func (s *Splitter) Split(key []byte) (Group, []byte) {
	if len(s.fields) == 0 || s.prefix != nil && bytes.HasPrefix(key, s.prefix) {
		return s.group, key[len(s.prefix):]
	}
	column.Clear(s.scratch)
	rest, _ := column.AppendFromKey(s.scratch, key) // it was encoded from these types
	s.prefix = bytes.Clone(key[:len(key)-len(rest)])
	s.group = groupAt(s.fields, s.scratch, 0)
	return s.group, rest
}

func groupAt(fields []column.Field, columns []*column.Vector, i int) (g Group) {
	for c, f := range fields {
		*g.field(f.Name) = string(columns[c].Bytes(i))
	}
	return g
}

// Pick chooses groups. An empty field leaves that column free.
type Pick Group

// Apply narrows results to the picked rows. It refuses a value that none of them holds, and names the others.
func (p Pick) Apply(ctx context.Context, results ...*sink.Result) error {
	picked := Group(p)
	for _, name := range []string{Metric, By, Segment} {
		want := *picked.field(name)
		if want == "" {
			continue
		}
		if err := Check(ctx, "--"+name, name, want, results...); err != nil {
			return err
		}
		for _, r := range results {
			r.Table = *only(r.Table, position(r.Header, name), want)
		}
	}
	return nil
}

func position(h *sink.Header, name string) int {
	return slices.Index(column.Names(labelFields(h)), name)
}

func only(table sink.Table, position int, want string) *sink.Table {
	return display.Filter(&table, func(rows []int32, columns []*column.Vector) ([]int32, error) {
		for i := range columns[position].Len() {
			if string(columns[position].Bytes(i)) == want {
				rows = append(rows, int32(i))
			}
		}
		return rows, nil
	})
}

// Check refuses the value of a flag unless some result holds it in the leading column of that name.
func Check(ctx context.Context, flag, name, want string, results ...*sink.Result) error {
	var held []string
	for _, r := range results {
		if position(r.Header, name) < 0 {
			return notInKey(flag, name, r)
		}
		groups, err := Groups(ctx, &r.Table)
		if err != nil {
			return err
		}
		for _, g := range groups {
			held = append(held, *g.field(name))
		}
	}
	if slices.Contains(held, want) {
		return nil
	}
	return fault.Usage("%s: no row has %s = %q. The choices are: %s", flag, name, want, spellChoices(held))
}

func notInKey(flag, name string, r *sink.Result) error {
	switch {
	case slices.Contains(column.Names(r.Fields), name):
		return fault.Usage("%s does not apply to the column %s of %s; use --where", flag, name, r.Location)
	case name == Metric:
		return fault.Usage("%s: %s has no column %s; compute it with --reward NAME=EXPR", flag, r.Location, name)
	}
	return fault.Usage("%s: %s has no column %s; compute it with --by EXPR", flag, r.Location, name)
}

func spellChoices(values []string) string {
	const most = 20
	slices.Sort(values)
	var quoted []string
	for _, value := range slices.Compact(values) {
		if value != "" {
			quoted = append(quoted, strconv.Quote(value))
		}
	}
	if len(quoted) > most {
		quoted = append(quoted[:most], fmt.Sprintf("and %d more", len(quoted)-most))
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}

// Groups lists the groups of a table in order. A table without leading columns is one group.
func Groups(ctx context.Context, table *sink.Table) (groups []Group, err error) {
	fields := labelFields(table.Header)
	if len(fields) == 0 {
		return []Group{{}}, nil
	}
	var key, last []byte
	err = table.Scan(ctx, func(columns []*column.Vector) error {
		for i := range columns[0].Len() {
			key = column.AppendRowKey(key[:0], columns[:len(fields)], i)
			if !bytes.Equal(key, last) {
				last = append(last[:0], key...)
				groups = append(groups, groupAt(fields, columns, i))
			}
		}
		return nil
	})
	return groups, err
}
