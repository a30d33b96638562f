package pipeline

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// workspace is what one call of a command has to work with: storage, memory, and a way to report.
type workspace struct {
	store    *countingStore
	budget   budget
	spillDir string
	started  time.Time
	notes    []string

	onProgress func(Progress)
	progress   sync.Mutex
	cancel     context.CancelFunc
	cleanups   []func()
}

// openWorkspace checks the options. It returns a workspace, which must be closed, and the context to work in.
func openWorkspace(ctx context.Context, command spec.Command, opts *Options) (*workspace, context.Context, error) {
	if err := opts.check(command); err != nil {
		return nil, nil, err
	}
	budget, err := opts.budget()
	if err != nil {
		return nil, nil, err
	}
	if info, err := os.Stat(opts.spillDir()); opts.SpillDir != "" && (err != nil || !info.IsDir()) {
		return nil, nil, fault.Usage("--spill-dir %s is not a folder", opts.SpillDir)
	}
	store := opts.Store()
	if opts.adjust != nil {
		store = opts.adjust(&budget, store)
	}
	ctx, cancel := context.WithCancel(ctx)
	return &workspace{store: &countingStore{Store: store}, budget: budget, spillDir: opts.spillDir(), started: time.Now(), onProgress: opts.Progress, cancel: cancel}, ctx, nil
}

func (ws *workspace) onClose(cleanup func()) { ws.cleanups = append(ws.cleanups, cleanup) }

func (ws *workspace) close() {
	ws.cancel()
	for _, cleanup := range slices.Backward(ws.cleanups) {
		cleanup()
	}
}

// create starts an output, or returns nil if there is no location. It comes before any work, so that an output that cannot be written wastes none.
func (ws *workspace) create(ctx context.Context, location, kind string, nightly bool) (*sink.Output, error) {
	if location == "" {
		return nil, nil
	}
	out, err := sink.Create(ctx, ws.store, location, kind, nightly)
	if err != nil {
		return nil, err
	}
	ws.onClose(out.Abort)
	return out, nil
}

// openLog reads the schemas of some of a listing's files.
func (ws *workspace) openLog(ctx context.Context, listing *reader.Listing, entries []reader.Entry) (*reader.Log, error) {
	return reader.Open(ctx, ws.store, listing, entries, ws.budget.workers, 2*ws.budget.window)
}

func (ws *workspace) report(phase string, done, total int64) {
	if ws.onProgress != nil {
		ws.progress.Lock()
		defer ws.progress.Unlock()
		ws.onProgress(Progress{phase, done, total})
	}
}

func (ws *workspace) note(format string, args ...any) {
	ws.notes = append(ws.notes, fmt.Sprintf(format, args...))
}
