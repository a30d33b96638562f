package display

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// sorted sorts by a column: a key upward and a figure downward, unless the name says otherwise. Nulls come last.
// If top is not zero, it keeps only that many rows.
func sorted(table *sink.Table, by string, top int64) (*sink.Table, error) {
	by = cmp.Or(by, map[string]string{sink.Values: "value", sink.Episodes: "return", sink.Policy: "probability"}[table.Header.Kind])
	name := strings.TrimSuffix(strings.TrimSuffix(by, ":asc"), ":desc")
	s := sorter{table: table, column: slices.Index(column.Names(table.Fields), name), top: top}
	if s.column < 0 {
		return nil, fault.Usage("--sort: there is no column %q. The columns are: %s", name, strings.Join(column.Names(table.Fields), ", "))
	}
	s.descending = by == name+":desc" || by == name && s.column >= len(table.Header.Key)
	return &sink.Table{Header: table.Header, Fields: table.Fields, Scan: s.scan}, nil
}

type sorter struct {
	table      *sink.Table
	column     int
	descending bool
	top        int64
}

var errEnough = errors.New("enough rows")

func (s sorter) scan(ctx context.Context, use func([]*column.Vector) error) error {
	const memory, batchRows = 256 << 20, 4096
	store := spill.NewStore(os.TempDir(), memory)
	defer store.Close()
	records := spill.NewSorter(store)
	if err := s.fill(ctx, records.Buffer(memory/16)); err != nil {
		return err
	}
	columns := column.New(column.Types(s.table.Fields)...)
	var count int64
	err := records.Each(ctx, func(_, row []byte) error {
		nulls := row[:len(columns)]
		if _, err := column.AppendFromKey(columns, row[len(columns):]); err != nil {
			return err
		}
		for c, v := range columns {
			if nulls[c] != 0 {
				v.SetNull(v.Len() - 1)
			}
		}
		if count++; count == s.top {
			return errEnough
		}
		if count%batchRows != 0 {
			return nil
		}
		defer column.Clear(columns)
		return use(columns)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return use(columns)
}

func (s sorter) fill(ctx context.Context, records *spill.Buffer) error {
	// best holds the least keys so far. A row after the last of the top ones need not be kept.
	var best [][]byte
	var key, row, bar []byte
	var number uint64
	err := s.table.Scan(ctx, func(columns []*column.Vector) error {
		by := columns[s.column]
		for i := range by.Len() {
			key = by.AppendKey(append(key[:0], byte(column.Bit(by.IsNull(i)))), i)
			for at := 1; s.descending && at < len(key); at++ {
				key[at] = ^key[at]
			}
			number++
			if key = binary.BigEndian.AppendUint64(key, number); bar != nil && bytes.Compare(key, bar) > 0 {
				continue
			}
			if s.top > 0 {
				if best = append(best, bytes.Clone(key)); int64(len(best))/2 >= s.top {
					slices.SortFunc(best, bytes.Compare)
					best, bar = best[:s.top], best[s.top-1]
				}
			}
			row = row[:0]
			for _, v := range columns {
				row = append(row, byte(column.Bit(v.IsNull(i))))
			}
			row = column.AppendRowKey(row, columns, i)
			if err := records.Add(key, row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return records.Flush()
}
