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

// mainColumn is what --top goes by: the first of some names that follows the key.
func mainColumn(table *sink.Table) string {
	figures := column.Names(table.Fields[len(table.Header.Key):])
	for _, name := range []string{"difference", "advantage", "return", "probability", "weight"} {
		if slices.Contains(figures, name) {
			return name
		}
	}
	return "value"
}

// sorted sorts by a column: a key upward and a figure downward, unless the name says otherwise. Nulls come last.
// If top is not zero, it keeps only that many rows.
func sorted(table *sink.Table, by string, top int64) (*sink.Table, error) {
	by = cmp.Or(by, mainColumn(table))
	name := strings.TrimSuffix(strings.TrimSuffix(by, ":asc"), ":desc")
	s := sorter{table: table, column: slices.Index(column.Names(table.Fields), name), top: top}
	if s.column < 0 {
		return nil, fault.Usage("--sort: there is no column %q. The columns are: %s", name, columnNames(table))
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
		count++
		if count == s.top {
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

// fill adds a record for each row: its sort key, and then a null flag and a value for each column.
func (s sorter) fill(ctx context.Context, records *spill.Buffer) error {
	leaders := leaders{limit: s.top}
	var key, row []byte
	var number uint64
	err := s.table.Scan(ctx, func(columns []*column.Vector) error {
		for i := range columns[s.column].Len() {
			key = s.appendKey(key[:0], columns[s.column], i)
			key = binary.BigEndian.AppendUint64(key, number) // keeps the sort stable
			number++
			if !leaders.admit(key) {
				continue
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

func (s sorter) appendKey(key []byte, v *column.Vector, i int) []byte {
	key = append(key, byte(column.Bit(v.IsNull(i))))
	start := len(key)
	key = v.AppendKey(key, i)
	if s.descending {
		for at := start; at < len(key); at++ {
			key[at] = ^key[at]
		}
	}
	return key
}

// leaders holds the least keys so far, so that a row that cannot be among the first limit need not be sorted.
type leaders struct {
	limit  int64
	keys   [][]byte
	cutoff []byte
}

// admit reports whether a key may be among the least. Without a limit, all are.
func (l *leaders) admit(key []byte) bool {
	if l.limit == 0 {
		return true
	}
	if l.cutoff != nil && bytes.Compare(key, l.cutoff) > 0 {
		return false
	}
	l.keys = append(l.keys, bytes.Clone(key))
	if int64(len(l.keys))/2 >= l.limit {
		slices.SortFunc(l.keys, bytes.Compare)
		l.keys = l.keys[:l.limit]
		l.cutoff = l.keys[l.limit-1]
	}
	return true
}
