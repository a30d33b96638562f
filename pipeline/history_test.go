package pipeline_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/mcbatch/mcbatch/internal/s3test"
	"github.com/mcbatch/mcbatch/pipeline"
)

var (
	histories    = flag.Uint64("histories", 40, "how many random histories TestUpdateIsACachedRun tries")
	firstHistory = flag.Uint64("first-history", 0, "the seed of the first of them")
)

// TestUpdateIsACachedRun feeds a messy log in night by night, while its files are delayed, copied, compacted,
// rewritten and removed. After every night the result must equal one run, unless a file that it needs is gone.
func TestUpdateIsACachedRun(t *testing.T) {
	for seed := *firstHistory; seed < *firstHistory+*histories; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed)
			t.Logf("%+v %v keep-ids %v", h.messiness, h.settings.Flags(), time.Duration(h.keepIDs))
			for range 4 + h.rng.IntN(8) {
				h.deliver()
				h.disturb()
				if h.rng.IntN(8) > 0 && len(h.listed) > 0 { // or else the job has missed a night
					h.update()
				}
			}
		})
	}
}

// history is a log's folder as it changes.
type history struct {
	*testing.T
	*messyLog
	dir   string
	today int64
	// listed holds the files of the log, gone those that were read and removed, and read those that an update has seen as they are.
	listed, gone map[string][]messyRow
	read         map[string]bool
	// delayed holds the rows that are still to come.
	delayed  []messyRow
	lateness float64
	// removes says that files are removed once they are read.
	removes bool
	forget  bool
	keepIDs pipeline.Duration
	// files counts those that were written, of which newest was the last.
	files  int
	newest string
}

func newHistory(t *testing.T, seed uint64) *history {
	rng := rand.New(rand.NewPCG(seed, 15))
	h := &history{
		T: t, messyLog: newMessyLog(rng), dir: t.TempDir(), today: firstDay,
		listed: map[string][]messyRow{}, gone: map[string][]messyRow{}, read: map[string]bool{},
		lateness: pick(rng, 0, 0.02, 0.2), removes: rng.IntN(4) == 0, keepIDs: pipeline.Duration(pick(rng, time.Hour, 48*time.Hour, 0)),
	}
	return h
}

// write puts a file in the log, and in the folder that also keeps the files that are gone.
func (h *history) write(name string, rows []messyRow) {
	h.Logf("write %s: %d rows", name, len(rows))
	h.listed[name] = rows
	delete(h.read, name)
	h.newest = name
	h.files++
	for _, folder := range []string{"log", "whole"} {
		path := writeFile(h.T, filepath.Join(h.dir, folder, name), rows, parquet.MaxRowsPerRowGroup(20))
		check(h.T, os.Chtimes(path, time.Time{}, time.Unix(int64(h.files), 0)))
	}
}

// add writes a new file, which as a rule sorts last.
func (h *history) add(rows []messyRow) {
	h.write(fmt.Sprintf("%s-%d.parquet", pick(h.rng, "a", "b", "b", "b", "b", "b", "b", "b"), h.files), rows)
}

func (h *history) remove(name string, folders ...string) {
	h.Logf("remove %s from %v", name, folders)
	delete(h.listed, name)
	for _, folder := range folders {
		check(h.T, os.Remove(filepath.Join(h.dir, folder, name)))
	}
}

// deliver writes the rows of the next days, but for those that are late.
func (h *history) deliver() {
	h.today += pick[int64](h.rng, 1, 1, 1, 2, 5)
	rows := h.until(h.today*dayMillis + pick(h.rng, 0, 0, hourMillis, 9*hourMillis))
	rows = append(rows, h.delayed...)
	h.delayed = nil
	rows = slices.DeleteFunc(rows, func(row messyRow) bool {
		late := h.chance(h.lateness) || len(h.delayed) > 0 && h.delayed[len(h.delayed)-1].Event == row.Event
		if late {
			h.delayed = append(h.delayed, row)
		}
		return late
	})
	if h.rng.IntN(2) == 0 {
		slices.SortStableFunc(rows, func(a, b messyRow) int { return int(a.Time - b.Time) })
	}
	h.addInParts(rows)
}

func (h *history) addInParts(rows []messyRow) {
	for len(rows) > 0 {
		n := pick(h.rng, len(rows), 1+h.rng.IntN(len(rows)))
		// A file of nothing but copies would rightly be taken for the one that is gone.
		for h.removes && n < len(rows) && slices.ContainsFunc(rows[n:], func(later messyRow) bool {
			return slices.ContainsFunc(rows[:n], func(row messyRow) bool { return row.Event == later.Event })
		}) {
			n++
		}
		h.add(rows[:n])
		rows = rows[n:]
	}
}

// disturb does to the files that have been read what happens to them in a data lake.
func (h *history) disturb() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(h.listed)), func(name string) bool { return !h.read[name] })
	if len(names) == 0 {
		return
	}
	first := h.rng.IntN(len(names))
	name, rows := names[first], slices.Clone(h.listed[names[first]])
	switch h.rng.IntN(12) {
	case 0: // redelivered
		if !h.removes && (h.settings.OnRepeat == "keep" || h.timed && h.grouping == "stream") {
			h.add(rows[h.rng.IntN(len(rows)):])
		}
	case 1: // moved
		h.remove(name, "log", "whole")
		h.add(rows)
	case 2, 3: // compacted
		rows = nil
		for _, name := range names[first:min(first+4, len(names))] {
			rows = append(rows, h.listed[name]...)
			h.remove(name, "log", "whole")
		}
		// Rows with ids and times are also known in a file that has others too.
		if newest := h.newest; h.timed && h.grouping != "lists" && h.listed[newest] != nil && !h.read[newest] && h.rng.IntN(2) == 0 {
			rows = append(rows, h.listed[newest]...)
			h.remove(newest, "log", "whole")
		}
		h.rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		h.add(rows)
	case 4: // corrected
		for i := range rows {
			if h.rng.IntN(5) == 0 {
				rows[i].Reward, rows[i].Terminated = new(h.rng.Float64()), h.rng.IntN(3) == 0
			}
		}
		h.write(name, rows)
	case 5: // with some rows deleted
		if rows = slices.DeleteFunc(rows, func(messyRow) bool { return h.rng.IntN(4) == 0 }); len(rows) > 0 {
			h.write(name, rows)
		}
	case 6: // backed out
		if !h.removes && len(h.listed) > 1 {
			h.remove(pick(h.rng, name, names[len(names)-1]), "log", "whole")
			h.forget = true
		}
	case 7: // copied, and deleted after the next update
		if !h.removes && h.timed && h.grouping != "lists" {
			h.add(rows)
			h.update()
			if h.read[h.newest] {
				h.remove(name, "log", "whole")
			}
		}
	default:
		if h.removes {
			h.gone[name] = rows
			h.remove(name, "log")
		}
	}
}

func (h *history) options(input string) pipeline.Options {
	opts := pipeline.Options{Inputs: []string{filepath.Join(h.dir, input)}}
	opts.Workers, opts.SpillDir = 1+h.rng.IntN(3), h.dir
	if h.rng.IntN(4) == 0 {
		opts.Shrink(30)
	}
	return opts
}

func (h *history) update() {
	opts := h.options("log")
	opts.Output, opts.Settings = filepath.Join(h.dir, "nightly.parquet"), h.settings
	if h.forget {
		opts.OnGone = "forget"
	}
	// An id that comes back after it has expired is a new episode, so that must not happen where ids are episodes.
	if h.grouping == "stream" || h.settings.Idle > 0 || h.wrongClocks+h.nulls+h.lateness == 0 {
		opts.KeepIDs = h.keepIDs
	}
	result, err := pipeline.Update(h.Context(), opts)
	if err != nil && len(h.gone) > 0 && strings.Contains(err.Error(), "which is gone") {
		h.Logf("stopped: %v", err)
		for _, name := range slices.Sorted(maps.Keys(h.gone)) {
			check(h.T, os.Link(filepath.Join(h.dir, "whole", name), filepath.Join(h.dir, "log", name)))
			h.listed[name] = h.gone[name]
		}
		clear(h.gone)
		result, err = pipeline.Update(h.Context(), opts)
	}
	if nothingLeft(err) {
		return
	}
	got := tableOf(h.T)(result, err)
	h.Logf("update: %+v %+v", result.Summary.Rows, *result.Summary.Changes)
	h.forget = false
	for name := range h.listed {
		h.read[name] = true
	}
	h.compare(got, &result.Summary)
}

func nothingLeft(err error) bool {
	return err != nil && strings.Contains(err.Error(), "every episode was dropped")
}

func (h *history) compare(got table, summary *pipeline.Summary) {
	whole := h.options("whole")
	whole.Settings = h.settings
	counts := summary.Total
	entry := pipeline.Run
	if h.settings.Alpha > 0 { // which does not merge, so one update of the whole log stands in for the run
		whole.Output, whole.Rebuild = filepath.Join(h.dir, "at-once.parquet"), true
		entry = pipeline.Update
	} else {
		merged, err := pipeline.Merge(h.Context(), h.options("nightly.parquet"))
		if nothingLeft(err) {
			return
		}
		got = tableOf(h.T)(merged, err)
		counts = &merged.Summary.Summary
	}
	result, err := entry(h.Context(), whole)
	if nothingLeft(err) && len(got) == 0 {
		return
	}
	sameTable(h.T, fmt.Sprint("day ", h.today-firstDay), got, tableOf(h.T)(result, err))
	want := &result.Summary.Summary
	if result.Summary.Total != nil {
		want = result.Summary.Total
	}
	if slices.ContainsFunc(result.Summary.Notes, func(note string) bool { return strings.HasSuffix(note, "before the window") }) {
		// The run has not seen all rows that do not count.
		want.Rows.Read, want.Rows.Filtered, want.Rows.Dropped = counts.Rows.Read, counts.Rows.Filtered, counts.Rows.Dropped
	}
	if counts.Rows != want.Rows || counts.Episodes != want.Episodes {
		h.Fatalf("day %d: counted %+v %+v, want %+v %+v", h.today-firstDay, counts.Rows, counts.Episodes, want.Rows, want.Episodes)
	}
}

func TestFilesMovedInS3CountOnce(t *testing.T) {
	server := s3test.Start(t)
	server.Setenv(t)
	m := newMessyLog(rand.New(rand.NewPCG(1, 1)))
	dir := t.TempDir()
	for day := range int64(3) {
		writeFile(t, filepath.Join(dir, fmt.Sprint(day, ".parquet")), m.until((firstDay+2+day)*dayMillis))
	}
	// Rows of lists without ids or times, which nothing but their contents tells apart.
	opts := pipeline.Options{Output: "s3://logs/values.parquet"}
	opts.State, opts.Reward, opts.Episode, opts.Order = []string{"states"}, "rewards", []string{"none"}, []string{"none"}
	opts.Step, opts.Terminated, opts.Truncated = "none", "none", "none"
	want := tableOf(t)(pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{dir}, Settings: opts.Settings}))
	for i, prefix := range []string{"inbox", "archive"} {
		server.Upload(t, dir, prefix)
		opts.Inputs = []string{"s3://logs/" + prefix}
		result, err := pipeline.Update(t.Context(), opts)
		sameTable(t, prefix, tableOf(t)(result, err), want)
		if changes := result.Summary.Changes; changes.Files.Replaced != 3*i || len(changes.Recomputed) > 0 {
			t.Errorf("%s: %+v", prefix, changes)
		}
	}
}

// TestUpdateAccountsForWhatItDrops removes files once they are read, and goes on by the choices that drop rows.
func TestUpdateAccountsForWhatItDrops(t *testing.T) {
	for seed := *firstHistory; seed < *firstHistory+*histories/2; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed)
			h.removes, h.nulls, h.settings.Window = true, 0, 0
			t.Logf("%+v %v", h.messiness, h.settings.Flags())
			var rows int64
			for range 8 {
				h.deliver()
				if len(h.listed) == 0 {
					continue
				}
				opts := h.options("log")
				opts.Output, opts.Settings, opts.OnLate = filepath.Join(h.dir, "nightly.parquet"), h.settings, "drop"
				opts.KeepIDs = h.keepIDs
				result, err := pipeline.Update(t.Context(), opts)
				// A wrong clock that is set right needs a repair, which no choice can drop.
				if nothingLeft(err) || err != nil && strings.Contains(err.Error(), "the clock went back") {
					return
				}
				tableOf(t)(result, err)
				for name, file := range h.listed {
					for _, row := range file {
						rows += int64(map[bool]int{false: 1, true: len(row.States)}[h.grouping == "lists"])
					}
					h.remove(name, "log")
				}
				if total := result.Summary.Total.Rows; total.Read != rows {
					t.Fatalf("the result accounts for %+v of %d rows", total, rows)
				}
			}
		})
	}
}
