package pipeline_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"
	"go.uber.org/goleak"

	"github.com/mcbatch/mcbatch/internal/s3test"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

// hookedStore calls hook before each call to storage, and fails the call if that does.
type hookedStore struct {
	storage.Store
	hook func(call string) error
}

func (s hookedStore) List(ctx context.Context, input string) ([]storage.Entry, error) {
	if err := s.hook("list"); err != nil {
		return nil, err
	}
	return s.Store.List(ctx, input)
}

func (s hookedStore) Stat(ctx context.Context, location string) (storage.Object, error) {
	if err := s.hook("stat"); err != nil {
		return storage.Object{}, err
	}
	return s.Store.Stat(ctx, location)
}

func (s hookedStore) Open(ctx context.Context, object storage.Object) (storage.File, error) {
	if err := s.hook("open"); err != nil {
		return nil, err
	}
	file, err := s.Store.Open(ctx, object)
	return hookedFile{file, s.hook}, err
}

func (s hookedStore) Create(ctx context.Context, location string, expect storage.Expectation) (storage.Writer, error) {
	if err := s.hook("create"); err != nil {
		return nil, err
	}
	w, err := s.Store.Create(ctx, location, expect)
	return hookedWriter{w, s.hook}, err
}

type hookedFile struct {
	storage.File
	hook func(string) error
}

func (f hookedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.hook("read"); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

type hookedWriter struct {
	storage.Writer
	hook func(string) error
}

func (w hookedWriter) Write(p []byte) (int, error) {
	if err := w.hook("write"); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

func (w hookedWriter) Commit() error {
	if err := w.hook("commit"); err != nil {
		return err
	}
	return errors.Join(w.Writer.Commit(), w.hook("the reply to a commit"))
}

func hooked(opts pipeline.Options, hook func(call string) error) pipeline.Options {
	opts.WrapStore(func(store storage.Store) storage.Store { return hookedStore{store, hook} })
	return opts
}

// twoNights is an update that has read the first of two nights, with an episode open between them.
type twoNights struct {
	opts          pipeline.Options
	first         []byte
	before, after table
}

func newTwoNights(t *testing.T) (n twoNights) {
	rng, dir := rand.New(rand.NewPCG(5, 5)), t.TempDir()
	steps := episodesOf(30, 7, func(s *step) { s.State, s.Reward = rng.Int64N(9), rng.Float64() })
	n.opts = pipeline.Options{Inputs: []string{filepath.Join(dir, "log")}, Output: filepath.Join(dir, "out", "values.parquet")}
	writeFile(t, filepath.Join(dir, "log", "1.parquet"), steps[:100])
	n.before = tableOf(t)(pipeline.Update(t.Context(), n.opts))
	n.first = readFile(t, n.opts.Output)
	writeFile(t, filepath.Join(dir, "log", "2.parquet"), steps[100:150], parquet.MaxRowsPerRowGroup(30))
	writeFile(t, filepath.Join(dir, "log", "3.parquet"), steps[150:])
	n.after = tableOf(t)(pipeline.Run(t.Context(), pipeline.Options{Inputs: n.opts.Inputs}))
	return n
}

// newRepair is a third night, on which the first night's file has been corrected, so that the others are read again.
func newRepair(t *testing.T) twoNights {
	n := newTwoNights(t)
	tableOf(t)(pipeline.Update(t.Context(), n.opts))
	n.first = readFile(t, n.opts.Output)
	corrected := episodesOf(30, 7, func(s *step) { s.State, s.Reward = 3, 2 })
	writeFile(t, filepath.Join(n.opts.Inputs[0], "1.parquet"), corrected[:100])
	n.after = tableOf(t)(pipeline.Run(t.Context(), pipeline.Options{Inputs: n.opts.Inputs}))
	return n
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func TestEveryStorageCallMayFail(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("new files", func(t *testing.T) { failEveryCall(t, newTwoNights(t)) })
	t.Run("a repair", func(t *testing.T) { failEveryCall(t, newRepair(t)) })
}

func failEveryCall(t *testing.T, n twoNights) {
	errInjected := errors.New("injected")
	for fail := int64(1); ; fail++ {
		check(t, os.WriteFile(n.opts.Output, n.first, 0o644))
		var calls atomic.Int64
		var failed string
		result, err := pipeline.Update(t.Context(), hooked(n.opts, func(call string) error {
			if calls.Add(1) != fail {
				return nil
			}
			failed = call
			return errInjected
		}))
		if failed == "" {
			sameTable(t, "without a failure", tableOf(t)(result, err), n.after)
			t.Logf("failed each of %d calls", fail-1)
			return
		}
		what := fmt.Sprintf("after call %d (%s) failed", fail, failed)
		if !errors.Is(err, errInjected) || errors.Is(err, pipeline.ErrData) || errors.Is(err, pipeline.ErrUsage) {
			t.Fatalf("%s, got %v, which does not invite a retry", what, err)
		}
		if left, _ := os.ReadDir(filepath.Dir(n.opts.Output)); len(left) != 1 || bytes.Equal(readFile(t, n.opts.Output), n.first) == (failed == "the reply to a commit") {
			t.Fatalf("%s, the output is wrong, or has %v beside it", what, left)
		}
		sameTable(t, what, tableOf(t)(pipeline.Update(t.Context(), n.opts)), n.after)
	}
}

func TestTwoUpdatesAtOnce(t *testing.T) {
	s3test.Start(t).Setenv(t)
	for _, output := range []string{filepath.Join(t.TempDir(), "values.parquet"), "s3://logs/values.parquet"} {
		n := newTwoNights(t)
		n.opts.Output = output
		// The second starts, and ends, while the first is about to commit.
		var second error
		_, first := pipeline.Update(t.Context(), hooked(n.opts, func(call string) error {
			if call == "commit" {
				other := n.opts
				other.KeepIDs++ // equal bytes would pass for one write whose reply was lost
				_, second = pipeline.Update(t.Context(), other)
			}
			return nil
		}))
		if (first == nil) == (second == nil) || !errors.Is(errors.Join(first, second), storage.ErrConflict) {
			t.Errorf("%s: the first gave %v, and the second %v", output, first, second)
		}
		sameTable(t, output, tableOf(t)(pipeline.Update(t.Context(), n.opts)), n.after)
	}
}

// TestADamagedResult changes each byte of a result in turn. Whatever is then read from it must be right.
func TestADamagedResult(t *testing.T) {
	t.Parallel()
	n := newTwoNights(t)
	stored, err := sink.Open(t.Context(), n.opts.Store(), n.opts.Output)
	check(t, err)
	footer := len(n.first) - 8 - int(binary.LittleEndian.Uint32(n.first[len(n.first)-8:]))
	annex := footer - int(stored.Header.Annex.Size)
	merge := pipeline.Options{Inputs: []string{n.opts.Output}}
	merge.OnUnfinished = "drop"
	for at := 0; at < len(n.first); at += 3 {
		damaged := bytes.Clone(n.first)
		damaged[at] ^= 0x10
		check(t, os.WriteFile(n.opts.Output, damaged, 0o644))
		if result, err := pipeline.Merge(t.Context(), merge); !errors.Is(err, pipeline.ErrData) {
			sameTable(t, fmt.Sprint("damage at byte ", at), tableOf(t)(result, err), n.before)
		}
		if at < annex || at >= footer {
			continue
		}
		if _, err := pipeline.Update(t.Context(), n.opts); err == nil || !strings.Contains(err.Error(), "annex fails its checksum") {
			t.Fatalf("damage at byte %d of the annex gave %v", at-annex, err)
		}
	}
}

func TestCancel(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	opts := logOf(t, episodesOf(500, 7, func(s *step) { s.State = s.Episode }))
	opts.Output, opts.SpillDir = filepath.Join(t.TempDir(), "values.parquet"), t.TempDir()
	opts.Shrink(20)
	for _, phase := range []string{"reading", "grouping", "writing"} {
		ctx, cancel := context.WithCancel(t.Context())
		opts.Progress = func(p pipeline.Progress) {
			if p.Phase == phase {
				cancel()
			}
		}
		_, err := pipeline.Run(ctx, opts)
		cancel()
		outputs, _ := os.ReadDir(filepath.Dir(opts.Output))
		if spilled, _ := os.ReadDir(opts.SpillDir); !errors.Is(err, context.Canceled) || len(outputs)+len(spilled) > 0 {
			t.Errorf("cancelled while %s: got %v, and the files %v %v", phase, err, outputs, spilled)
		}
	}
}
