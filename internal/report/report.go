// Package report turns a result into one HTML page that needs no network. docs/report.md describes its methods.
package report

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Summary says what a page holds.
type Summary struct {
	Output string `json:"output"`
	Keys   int64  `json:"keys"`
	// Listed is the number of rows in the page's table.
	Listed  int             `json:"listed"`
	Changes *compare.Counts `json:"changes,omitempty"`
}

// Write writes the page of a comparison to a location. The page's size does not grow with the result.
func Write(ctx context.Context, store storage.Store, c *compare.Comparison, location string) (*Summary, error) {
	if err := checkReplaceable(ctx, store, location); err != nil {
		return nil, err
	}
	p, err := newPage(ctx, c)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	if err := p.render(&html); err != nil {
		return nil, err
	}
	out, err := store.Create(ctx, location, storage.Expectation{})
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	if _, err := html.WriteTo(out); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	summary := &Summary{Output: location, Keys: p.Header.Summary.Keys, Listed: len(p.Table.Rows)}
	if c.Baseline != nil {
		summary.Changes = &c.Counts
	}
	return summary, out.Commit()
}

// signature is how every page starts.
const signature = `<!DOCTYPE html>
<html lang="en" data-generator="mcbatch report">`

// checkReplaceable refuses a location that holds anything but a page or an empty file.
func checkReplaceable(ctx context.Context, store storage.Store, location string) error {
	object, err := store.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) || err == nil && object.Size == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	start := make([]byte, min(object.Size, int64(len(signature))))
	err = storage.Read(ctx, store, object, func(file storage.File) error {
		_, err := file.ReadAt(start, 0)
		return err
	})
	if err == nil && string(start) != signature {
		return fault.Usage("will not replace %s, which is not a page that batch report made; choose another output, or remove it", location)
	}
	return err
}
