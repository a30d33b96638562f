package compare

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/sink"
)

// Kind is the kind of file that holds a comparison.
const Kind = "differences"

// figures are the columns that follow the key.
var figures = []column.Field{
	{Name: "baseline", Type: column.Float64, Nullable: true},
	{Name: "value", Type: column.Float64, Nullable: true},
	{Name: "difference", Type: column.Float64, Nullable: true},
	{Name: "low", Type: column.Float64, Nullable: true},
	{Name: "high", Type: column.Float64, Nullable: true},
	{Name: "verdict", Type: column.String, Repetitive: true},
	{Name: "baseline_episodes", Type: column.Int64, Repetitive: true},
	{Name: "episodes", Type: column.Int64, Repetitive: true},
}

func appendFigures(columns []*column.Vector, change *Change) {
	columns[0].AppendFloat(change.Before.Value)
	columns[1].AppendFloat(change.Now.Value)
	columns[2].AppendFloat(change.Difference())
	columns[3].AppendFloat(change.Low)
	columns[4].AppendFloat(change.High)
	columns[5].AppendBytes([]byte(change.Verdict))
	columns[6].AppendWord(uint64(change.Before.Episodes))
	columns[7].AppendWord(uint64(change.Now.Episodes))
}

// KeyFields is Key, with the prefix state_ on any part that is named like one of the figures or of the other names.
func (c *Comparison) KeyFields(others ...string) []column.Field {
	key := slices.Clone(c.Key)
	taken := slices.Concat(column.Names(figures), others)
	for i := range key {
		for slices.Contains(taken, key[i].Name) || slices.Index(column.Names(key), key[i].Name) < i {
			key[i].Name = "state_" + key[i].Name
		}
	}
	return key
}

// Table has a row for each key but those of the control.
func (c *Comparison) Table() *sink.Table {
	const batchRows = 4096
	h := &sink.Header{Kind: Kind, Settings: c.Result.Header.Settings}
	h.Key = c.KeyFields()
	h.Labels = c.Result.Header.Labels
	fields := slices.Concat(h.Key, figures)
	scan := func(ctx context.Context, use func([]*column.Vector) error) error {
		columns := column.New(column.Types(fields)...)
		err := c.Each(ctx, func(change *Change) error {
			if change.Verdict == Control {
				return nil
			}
			if _, err := column.AppendFromKey(columns[:len(h.Key)], change.Key); err != nil {
				return err
			}
			appendFigures(columns[len(h.Key):], change)
			if columns[0].Len() < batchRows {
				return nil
			}
			defer column.Clear(columns)
			return use(columns)
		})
		if err != nil {
			return err
		}
		return use(columns)
	}
	return &sink.Table{Header: h, Fields: fields, Scan: scan}
}
