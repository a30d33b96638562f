// Package report turns a result into one HTML page that needs no network. docs/report.md describes its methods.
package report

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// Options holds the locations of a report. Baseline may be empty.
type Options struct{ Result, Baseline, Output string }

// Summary says what a page holds.
type Summary struct {
	Output string `json:"output"`
	Keys   int64  `json:"keys"`
	// Listed is the number of rows in the page's table.
	Listed  int      `json:"listed"`
	Changes *Changes `json:"changes,omitempty"`
}

// Write writes a page. Its memory and the page's size do not grow with the result.
func Write(ctx context.Context, store storage.Store, opts Options) (*Summary, error) {
	result, err := sink.OpenValues(ctx, store, opts.Result)
	if err != nil {
		return nil, err
	}
	var baseline *sink.Result
	if opts.Baseline != "" {
		if baseline, err = sink.OpenValues(ctx, store, opts.Baseline); err != nil {
			return nil, err
		}
	}
	if err := checkReplaceable(ctx, store, opts.Output); err != nil {
		return nil, err
	}
	p, err := newPage(ctx, result, baseline)
	if err != nil {
		return nil, err
	}
	out, err := store.Create(ctx, opts.Output, storage.Expectation{})
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	buffered := bufio.NewWriter(out)
	if err := cmp.Or(p.render(buffered), buffered.Flush(), ctx.Err()); err != nil {
		return nil, err
	}
	summary := &Summary{Output: opts.Output, Keys: result.Header.Summary.Keys, Listed: len(p.Table.Rows)}
	if p.Comparison != nil {
		summary.Changes = &p.Comparison.Changes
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
