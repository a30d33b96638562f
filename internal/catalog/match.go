package catalog

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// Match returns, for each of the table's columns, its index among those of a file, or -1.
// ids gives the field ids of the parts of a file's column, or nil.
func (s *Schema) Match(fields []column.Field, ids func(field int) []int32) ([]int, error) {
	if s.matching == byID {
		return s.matchIDs(fields, ids)
	}
	stored := make(map[string]int, len(fields))
	for i, f := range fields {
		stored[strings.ToLower(f.Name)] = i // Delta's names ignore letter case.
	}
	matches := column.Fill(nil, -1, len(s.Columns))
	for c := range s.Columns {
		if i, ok := stored[strings.ToLower(s.Columns[c].storedName)]; ok {
			matches[c] = i
		}
	}
	return matches, nil
}

func (s *Schema) matchIDs(fields []column.Field, ids func(field int) []int32) ([]int, error) {
	hasIDs := false
	for i := range fields {
		hasIDs = hasIDs || ids(i) != nil
	}
	if !hasIDs && s.nameMapping == nil {
		return nil, fault.Data("it has no field ids, by which its table finds columns, and the table has no name mapping; rewrite the file through the table")
	}
	columns := make(map[columnID]int, len(s.Columns))
	for c := range s.Columns {
		columns[s.Columns[c].id] = c
	}
	matches := column.Fill(nil, -1, len(s.Columns))
	for i, f := range fields {
		path := ids(i)
		switch {
		case !hasIDs:
			path = mapName(s.nameMapping, f.Name)
		case path == nil && f.Struct == "":
			path = []int32{0} // An id of zero looks like none.
		}
		if c, ok := findColumn(columns, f.Name, path); ok {
			matches[c] = i
		}
	}
	return matches, nil
}

// findColumn goes back from a file's leaf through the steps into maps, which need have no ids, to a struct field.
func findColumn(columns map[columnID]int, name string, path []int32) (int, bool) {
	steps := ""
	for _, id := range slices.Backward(path) {
		if c, ok := columns[columnID{id, steps}]; ok {
			return c, true
		}
		dot := max(strings.LastIndexByte(name, '.'), 0)
		steps = name[dot:] + steps
		name = name[:dot]
	}
	return 0, false
}

// mappedName is a node of Iceberg's name mapping.
type mappedName struct {
	ID     *int32       `json:"field-id"`
	Names  []string     `json:"names"`
	Fields []mappedName `json:"fields"`
}

// mapName returns the id of each part of a dotted name, or nil.
func mapName(mapping []mappedName, dotted string) []int32 {
	for _, m := range mapping {
		for _, name := range m.Names {
			rest, ok := strings.CutPrefix(dotted, name)
			switch {
			case !ok || m.ID == nil:
			case rest == "":
				return []int32{*m.ID}
			case rest[0] == '.':
				if inner := mapName(m.Fields, rest[1:]); inner != nil {
					return append([]int32{*m.ID}, inner...)
				}
			}
		}
	}
	// A dotted name has no part for a list's element.
	if len(mapping) == 1 && slices.Contains(mapping[0].Names, "element") {
		return mapName(mapping[0].Fields, dotted)
	}
	return nil
}
