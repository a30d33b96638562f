package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// icebergPartitions gives the files of one partition the same Partition, by which deletes find them.
// Writers disagree on Avro's types for a value, such as date or int, so the spelling alone cannot tell.
type icebergPartitions struct {
	schema                *Schema
	bySpelling, byMeaning map[string]*Partition
}

func newIcebergPartitions(schema *Schema) icebergPartitions {
	return icebergPartitions{schema, map[string]*Partition{}, map[string]*Partition{}}
}

func (p icebergPartitions) find(spec partitionSpec, values []any) (*Partition, error) {
	if len(values) != len(spec.Fields) {
		return nil, fmt.Errorf("a file has %d partition values, and its spec %d", len(values), len(spec.Fields))
	}
	spelling := partitionKey(spec, values)
	if p.bySpelling[spelling] != nil {
		return p.bySpelling[spelling], nil
	}
	partition, meanings, err := p.parse(spec, values)
	if err != nil {
		return nil, err
	}
	meaning := partitionKey(spec, meanings)
	if p.byMeaning[meaning] == nil {
		p.byMeaning[meaning] = partition
	}
	p.bySpelling[spelling] = p.byMeaning[meaning]
	return p.byMeaning[meaning], nil
}

func partitionKey(spec partitionSpec, values []any) string {
	key := fmt.Sprint(spec.ID)
	for _, value := range values {
		if narrow, ok := value.(float32); ok { // Its column may have been widened since.
			value = float64(narrow)
		}
		key += fmt.Sprintf(" %t%q", value == nil, fmt.Sprint(value))
	}
	return key
}

// parse also returns each value in a form that is the same from any writer.
func (p icebergPartitions) parse(spec partitionSpec, values []any) (_ *Partition, meanings []any, err error) {
	partition := &Partition{Values: map[int]*column.Vector{}, Ranges: map[int]*column.Vector{}}
	meanings = slices.Clone(values)
	for i, field := range spec.Fields {
		partition.isSplit = partition.isSplit || field.Transform != "void"
		if day, ok := values[i].(time.Time); ok && field.Transform == "day" {
			meanings[i] = int32(day.Unix() / (24 * 60 * 60))
		}
		c := slices.IndexFunc(p.schema.Columns, func(c Column) bool { return c.id == columnID{field: field.SourceID} })
		if c < 0 { // The column has been dropped.
			continue
		}
		source := p.schema.Columns[c]
		if field.Transform != "identity" {
			partition.Ranges[c] = cmp.Or(periodOf(source.Type, field.Transform, meanings[i]), partition.Ranges[c])
			continue
		}
		dict, err := constant(source.Type, values[i])
		if err != nil {
			return nil, nil, fmt.Errorf("in the partition column %s, %w", source.Name, err)
		}
		partition.Values[c] = dict
		meanings[i] = fmt.Sprintf("%v %x %v", dict.Words, dict.Data, dict.Nulls)
	}
	return partition, meanings, nil
}

// periods has the length of a partition for each transform of time.
var periods = map[string]struct{ months, hours int }{"year": {months: 12}, "month": {months: 1}, "day": {hours: 24}, "hour": {hours: 1}}

// periodOf returns the first and the last instant of a partition by year, month, day or hour, or nil.
func periodOf(t column.Type, transform string, value any) *column.Vector {
	number, _ := value.(int32)
	n := int(number)
	length, known := periods[transform]
	start := func(n int) time.Time {
		return time.Date(1970, time.Month(1+n*length.months), 1, n*length.hours, 0, 0, 0, time.UTC)
	}
	// Old writers rounded times before 1970 the wrong way, into the periods up to 0.
	if !known || n <= 0 || start(n).Year() > 9999 {
		return nil
	}
	period := column.New(t)[0]
	if appendTime(period, start(n)) != nil || appendTime(period, start(n+1).Add(-time.Nanosecond)) != nil {
		return nil
	}
	return period
}
