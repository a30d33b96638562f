package sink

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Output is a file being written. It ends in Commit or Abort, and nothing shows before Commit.
type Output struct {
	storage.Writer
	// Previous is the file that it will replace, if there is one.
	Previous *Result
	// URL is where Previous lies, in canonical form.
	URL string
}

// otherExtensions are those by which a user asks for another format than Parquet.
var otherExtensions = []string{".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".xlsx", ".html"}

// Create starts a file of a kind, and refuses to replace a file of any other kind.
// A nightly output is exclusive, and is the only one that may replace a nightly result.
func Create(ctx context.Context, store storage.Store, location, kind string, nightly bool) (*Output, error) {
	object, err := store.Stat(ctx, location)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if object.Size == 0 && slices.Contains(otherExtensions, strings.ToLower(path.Ext(location))) {
		return nil, fault.Usage("%s would hold Parquet; name it .parquet, or print the table with --format and no output", location)
	}
	out := &Output{URL: object.URL}
	if object.Size > 0 {
		out.Previous, err = openObject(ctx, store, object, location)
		// A damaged nightly result is to be restored, not removed.
		if errors.Is(err, fault.ErrData) && (!nightly || errors.Is(err, ErrNotOurs)) {
			return nil, fault.Usage("will not replace %s; choose another output, or remove it", err.Error())
		}
		if err != nil {
			return nil, err
		}
		if err := out.Previous.checkReplaceable(kind, nightly); err != nil {
			return nil, err
		}
	}
	out.Writer, err = store.Create(ctx, location, storage.Expectation{Exclusive: nightly, Version: object.Version})
	return out, err
}

func openObject(ctx context.Context, store storage.Store, object storage.Object, location string) (*Result, error) {
	file, err := parquetio.OpenTable(ctx, store, object, location)
	if err != nil {
		return nil, err
	}
	return Of(file)
}

func (r *Result) checkReplaceable(kind string, nightly bool) error {
	h := r.Header
	switch {
	case h.Kind != kind && (!IsResult(kind) || !IsResult(h.Kind)):
		return fault.Usage("will not replace %s, a file of the kind %q; choose another output, or remove it", r.Location, h.Kind)
	case h.Nightly != nil && !nightly:
		return fault.Usage("will not replace %s, which batch update made and whose inputs may be gone; choose another output, or remove it", r.Location)
	case h.Nightly == nil && nightly:
		return fault.Usage("%s was not made by batch update, so it cannot be added to; choose another output, or remove it", r.Location)
	}
	return nil
}

// WriteTable writes a table, and an annex if that is not nil. The header is read after the last row.
func WriteTable(ctx context.Context, out io.Writer, table *Table, annex *Annex) error {
	buffered := bufio.NewWriterSize(out, 256<<10)
	w := parquetio.NewWriter(buffered, table.Fields)
	scanErr := table.Scan(ctx, w.Write)
	writeErr := w.Wait() // also after a failure, so that no goroutine is left writing
	err := cmp.Or(scanErr, writeErr)
	if err != nil {
		return err
	}
	var writeAnnex func(io.Writer) error
	if annex != nil {
		writeAnnex = annex.write
		table.Header.Annex, err = annex.seal()
		if err != nil {
			return err
		}
	}
	metadata, err := table.Header.metadata()
	if err != nil {
		return err
	}
	if err := w.Close(metadata, writeAnnex); err != nil {
		return err
	}
	return buffered.Flush()
}

// Save writes a table without an annex to a location.
func Save(ctx context.Context, store storage.Store, location string, table *Table) error {
	out, err := Create(ctx, store, location, table.Header.Kind, false)
	if err != nil {
		return err
	}
	defer out.Abort()
	if err := WriteTable(ctx, out, table, nil); err != nil {
		return err
	}
	return out.Commit()
}
