package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// deltaPartitions parses each distinct set of partition values once.
type deltaPartitions struct {
	schema  *Schema
	columns []int
	known   map[string]*Partition
}

func newDeltaPartitions(schema *Schema, names []string) (*deltaPartitions, error) {
	p := &deltaPartitions{schema: schema, known: map[string]*Partition{}}
	for _, name := range names {
		c := slices.IndexFunc(schema.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
		if c < 0 {
			return nil, fmt.Errorf("its schema lacks the partition column %s", name)
		}
		p.columns = append(p.columns, c)
	}
	return p, nil
}

// noteZone marks a column of instants whose partition value has no time zone.
func (p *deltaPartitions) noteZone(c int, text string) {
	col := &p.schema.Columns[c]
	if col.Type != column.Instant(time.Microsecond, true) {
		return
	}
	if _, err := time.Parse(time.RFC3339, text); err != nil {
		col.ZoneUnknown = true
	}
}

func (p *deltaPartitions) find(values map[string]string) (*Partition, error) {
	texts := make([]string, len(p.columns))
	var key []byte
	for i, c := range p.columns {
		for name, text := range values {
			if strings.EqualFold(name, p.schema.Columns[c].storedName) {
				texts[i] = text
			}
		}
		key = strconv.AppendQuote(key, texts[i])
	}
	if known := p.known[string(key)]; known != nil {
		return known, nil
	}
	partition := &Partition{Values: map[int]*column.Vector{}}
	for i, c := range p.columns {
		var value any
		if texts[i] != "" { // An empty value is a null, whatever the type.
			value = texts[i]
			p.noteZone(c, texts[i])
		}
		dict, err := constant(p.schema.Columns[c].Type, value)
		if err != nil {
			return nil, fmt.Errorf("in the partition column %s, %w", p.schema.Columns[c].Name, err)
		}
		partition.Values[c] = dict
	}
	p.known[string(key)] = partition
	return partition, nil
}
