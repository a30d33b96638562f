package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// workspace is what one call of a command has to work with: storage, memory, and a way to report.
type workspace struct {
	store    *countingStore
	budget   budget
	spillDir string
	// overflow has the keys that do not fit in memory. Once a result is delivered, that closes it, as its table may still read them.
	overflow  *keys.Overflow
	delivered bool
	opener    reader.Opener
	started   time.Time
	notes     []string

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
	info, err := os.Stat(opts.spillDir())
	if opts.SpillDir != "" && (err != nil || !info.IsDir()) {
		return nil, nil, fault.Usage("--spill-dir %s is not a folder", opts.SpillDir)
	}
	store := opts.Store()
	if opts.adjust != nil {
		store = opts.adjust(&budget, store)
	}
	ctx, cancel := context.WithCancel(ctx)
	return &workspace{
		store: &countingStore{Store: store}, budget: budget, spillDir: opts.spillDir(), overflow: keys.NewOverflow(opts.spillDir(), budget.keys/2),
		started: time.Now(), onProgress: opts.Progress, cancel: cancel,
	}, ctx, nil
}

func (ws *workspace) onClose(cleanup func()) { ws.cleanups = append(ws.cleanups, cleanup) }

func (ws *workspace) close() {
	ws.cancel()
	for _, cleanup := range slices.Backward(ws.cleanups) {
		cleanup()
	}
	if !ws.delivered {
		ws.overflow.Close()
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

// readLog runs a command that reads a log, in a workspace. If the types that a sample gave to CSV or JSON may be
// why it failed, it runs it again with those of all rows. That is safe, as a command that fails writes nothing.
func readLog[T any](ctx context.Context, command spec.Command, given Options, run func(context.Context, *workspace, Options) (*T, error)) (*T, error) {
	attempt := func(exact bool) (*T, error) {
		opts := given
		ws, ctx, err := openWorkspace(ctx, command, &opts)
		if err != nil {
			return nil, err
		}
		defer ws.close()
		ws.opener = reader.Opener{Workers: ws.budget.workers, Cache: 2 * ws.budget.window, PageMemory: ws.budget.memory / 2, Exact: exact}
		if exact {
			ws.note("a sample did not show all columns and types, so the text was read again; --type can spare that")
		}
		return run(ctx, ws, opts)
	}
	result, err := attempt(false)
	if errors.Is(err, reader.ErrSampled) {
		return attempt(true)
	}
	return result, err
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
