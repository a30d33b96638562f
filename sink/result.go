package sink

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Table is a table that can be read any number of times, wherever it lies.
type Table struct {
	Header *Header
	Fields []column.Field
	// Scan gives use the rows in order, in batches without dictionaries that are valid only during the call.
	Scan scanFunc
}

type scanFunc = func(ctx context.Context, use func(columns []*column.Vector) error) error

// Result is a file that batch wrote.
type Result struct {
	Table
	// Location is the file as the user named it.
	Location string
	// Digest tells results apart.
	Digest string
	file   *parquetio.Table
	// blocks is the index of the annex, once it has been read.
	blocks []Block
}

// Open reads the footer of the file at a location.
func Open(ctx context.Context, store storage.Store, location string) (*Result, error) {
	file, err := parquetio.Locate(ctx, store, location)
	if err != nil {
		return nil, err
	}
	return Of(file)
}

// Of reads the header of an open file.
func Of(file *parquetio.Table) (*Result, error) {
	header, err := parseHeader(file.Metadata)
	if err != nil {
		return nil, file.Blame(err)
	}
	r := &Result{Table: Table{Header: header, Fields: file.Fields}, Location: file.Location, Digest: file.Metadata[checksumKey], file: file}
	stored := file.Fields
	if header.Kind == Values {
		r.Fields = header.Fields()
		stored = header.storedFields()
		if !header.describes(file) {
			return nil, file.Blame(fault.Data("its table is not the one that its footer describes; another tool may have rewritten it"))
		}
	}
	r.Scan = scanAs(file, column.Types(stored))
	if header.lacksIntervals() {
		r.Scan = header.addIntervals(r.Scan)
	}
	return r, nil
}

// describes reports whether a file holds the header's table of values.
func (h *Header) describes(file *parquetio.Table) bool {
	fieldsFit := slices.EqualFunc(h.storedFields(), file.Fields, func(want, have column.Field) bool {
		_, widens := column.Widen(want.Type, have.Type)
		hasNoValues := have.Type.Kind == column.Null || file.Rows() == 0
		return want.Name == have.Name && widens && (want.Type.Kind == have.Type.Kind || hasNoValues)
	})
	hasState := h.ActionParts >= 0 && h.ActionParts < len(h.Key)
	return fieldsFit && hasState && h.Summary.Keys == file.Rows() && h.Settings.Gamma != nil
}

// scanAs reads all columns of a file, in those types.
func scanAs(file *parquetio.Table, types []column.Type) scanFunc {
	return func(ctx context.Context, use func([]*column.Vector) error) error {
		casters := column.NewCasters(types)
		flat := make([]column.Vector, len(types))
		return file.Scan(ctx, file.All(), func(_ int, columns []*column.Vector) error {
			for i, v := range columns {
				columns[i] = v.Flat(&flat[i])
			}
			columns, err := casters.Cast(columns)
			if err != nil {
				return file.Blame(fault.Data("%w", err))
			}
			return use(columns)
		})
	}
}

// OpenValues is Open for a file that must be a table of values.
func OpenValues(ctx context.Context, store storage.Store, location string) (*Result, error) {
	r, err := Open(ctx, store, location)
	if err == nil && r.Header.Kind != Values {
		return nil, fault.Usage("%s is a file of the kind %q, not a table of values", location, r.Header.Kind)
	}
	return r, err
}

// CheckKeyUnits refuses a part of the key that is a duration, if the other header, of the file of that name, counts it in another unit.
func (r *Result) CheckKeyUnits(other *Header, name string) error {
	for _, f := range r.Header.Key {
		if own, theirs := r.Header.Ticks[f.Name], other.Ticks[f.Name]; own != 0 && theirs != 0 && own != theirs {
			return spec.TickClash(f.Name, theirs, name, own, r.Location)
		}
	}
	return nil
}

// ScanKeyed is Scan for a table of values, with its key apart and in those types, which may be wider.
func (r *Result) ScanKeyed(ctx context.Context, keyTypes []column.Type, use func(keys, rest []*column.Vector) error) error {
	casters := column.NewCasters(keyTypes)
	return r.Scan(ctx, func(columns []*column.Vector) error {
		keys, err := casters.Cast(columns)
		if err != nil {
			return r.file.Blame(fault.Data("the key %w, which it must take to go with the other inputs", err))
		}
		return use(keys, columns[len(r.Header.Key):])
	})
}

// EachRow is ScanKeyed, a row at a time.
func (r *Result) EachRow(ctx context.Context, keyTypes []column.Type, use func(*Row) error) error {
	rows := r.Header.newRowReader()
	return r.ScanKeyed(ctx, keyTypes, func(keys, rest []*column.Vector) error {
		for i := range rest[Count].Words {
			rows.Key = column.AppendRowKey(rows.Key[:0], keys, i)
			if err := rows.read(rest, i); err != nil {
				return r.file.Blame(fault.Data("%w", err))
			}
			if err := use(&rows.Row); err != nil {
				return err
			}
		}
		return nil
	})
}
