package pipeline_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/pipeline"
)

// nightlyJob is a folder of files, and the result that updates keep of it.
type nightlyJob struct {
	*testing.T
	pipeline.Options
}

func newNightlyJob(t *testing.T) *nightlyJob {
	dir := t.TempDir()
	return &nightlyJob{t, pipeline.Options{Inputs: []string{filepath.Join(dir, "log")}, Output: filepath.Join(dir, "values.parquet")}}
}

func (j *nightlyJob) path(name string) string { return filepath.Join(j.Inputs[0], name+".parquet") }

func (j *nightlyJob) remove(name string) { check(j.T, os.Remove(j.path(name))) }

func (j *nightlyJob) update() *pipeline.Summary {
	j.Helper()
	result, err := pipeline.Update(j.Context(), j.Options)
	tableOf(j.T)(result, err)
	return &result.Summary
}

func (j *nightlyJob) mustStop(message string) {
	j.Helper()
	_, err := pipeline.Update(j.Context(), j.Options)
	if !errors.Is(err, pipeline.ErrData) || !strings.Contains(err.Error(), message) {
		j.Fatalf("got %v, want %q", err, message)
	}
}

func (j *nightlyJob) run() table {
	return tableOf(j.T)(pipeline.Run(j.Context(), pipeline.Options{Inputs: j.Inputs, Settings: j.Settings}))
}

func (j *nightlyJob) merged() table {
	return tableOf(j.T)(pipeline.Merge(j.Context(), pipeline.Options{Inputs: []string{j.Output}}))
}

type event struct {
	ID         int64   `parquet:"episode_id"`
	Time       int64   `parquet:"timestamp,timestamp(millisecond)"`
	State      int64   `parquet:"state"`
	Reward     float64 `parquet:"reward"`
	Terminated bool    `parquet:"terminated"`
}

// eventsOf returns episodes of one row with random ids, on one day.
func eventsOf(day, count int64) (events []event) {
	rng := rand.New(rand.NewPCG(uint64(day), 1))
	for i := range count {
		events = append(events, event{rng.Int64(), (firstDay+day)*dayMillis + i, i % 5, float64(i % 7), true})
	}
	return events
}

func TestAnIDIsKnownHoweverLateItReturns(t *testing.T) {
	t.Parallel()
	j := newNightlyJob(t)
	j.OnInvalid = "drop"
	for _, day := range []int64{0, 5, 10, 15} {
		writeFile(t, j.path(fmt.Sprint(day)), eventsOf(day, 5000))
		j.update()
	}
	// The row comes after the end of its episode, which run drops.
	last := eventsOf(20, 5000)
	last[0].ID = eventsOf(0, 1)[0].ID
	writeFile(t, j.path("20"), last)
	if dropped := j.update().Total.Episodes.Dropped; dropped != 1 {
		t.Errorf("%d episodes were dropped, want one", dropped)
	}
	sameTable(t, "update", j.merged(), j.run())
}

func TestAFileThatVanishesAsAPartOfItComesAgain(t *testing.T) {
	t.Parallel()
	original := eventsOf(0, 1000)
	for _, missing := range []int{1, 100, 400} {
		start := func(t *testing.T) (j *nightlyJob, withOriginal table) {
			j = newNightlyJob(t)
			j.OnRepeat = "drop"
			writeFile(t, j.path("original"), original)
			j.update()
			// New rows of the same day must not make up for the missing ones.
			more := eventsOf(1, 1000)
			for i := range more {
				more[i].Time -= dayMillis - hourMillis
			}
			writeFile(t, j.path("new"), more)
			writeFile(t, j.path("part"), original[missing:])
			withOriginal = j.run()
			j.remove("original")
			j.mustStop("some of its rows but not all")
			return j, withOriginal
		}
		t.Run(fmt.Sprint("rewritten without ", missing), func(t *testing.T) {
			j, _ := start(t)
			j.OnChanged = "rewrite"
			j.update()
			sameTable(t, "update", j.merged(), j.run())
		})
		t.Run(fmt.Sprint("delivered again without ", missing), func(t *testing.T) {
			j, want := start(t)
			j.OnLate = "drop"
			j.update()
			sameTable(t, "update", j.merged(), want)
		})
	}
}

// The one new file has all the sampled rows of the old one, and more rows of its day. Only the ids show what it lacks.
func TestAPartOfAVanishedFileAmongNewRows(t *testing.T) {
	t.Parallel()
	j := newNightlyJob(t)
	j.OnRepeat = "drop"
	events := eventsOf(0, 2000)
	writeFile(t, j.path("original"), events[:1000])
	j.update()
	writeFile(t, j.path("part"), events[1:])
	want := j.run()
	j.remove("original")
	j.mustStop("some of its rows but not all")
	j.OnChanged, j.OnLate = "new", "drop"
	j.update()
	sameTable(t, "update", j.merged(), want)
}

// Without ids no audit would notice, as every row is an episode of its own.
func TestAPartOfAVanishedFileWithoutIDs(t *testing.T) {
	t.Parallel()
	j := newNightlyJob(t)
	j.State, j.Reward, j.Order = []string{"states"}, "rewards", []string{"time"}
	j.Episode, j.Step, j.Terminated, j.Truncated = []string{"none"}, "none", "none", "none"
	var rows []messyRow
	for i := range int64(200) {
		rows = append(rows, messyRow{Time: firstDay*dayMillis + i, States: []string{"home"}, Rewards: []float64{float64(i)}})
	}
	writeFile(t, j.path("original"), rows)
	j.update()
	j.remove("original")
	writeFile(t, j.path("part"), rows[60:])
	j.mustStop("some of its rows but not all")
	j.OnChanged = "rewrite"
	j.update()
	sameTable(t, "update", j.merged(), j.run())
}

func TestAFileThatOutlivesItsPartialCopyStillCounts(t *testing.T) {
	t.Parallel()
	j := newNightlyJob(t)
	j.OnRepeat = "drop"
	original := eventsOf(0, 1000)
	writeFile(t, j.path("original"), original)
	writeFile(t, j.path("part"), original[1:])
	j.update()
	want := j.run()
	j.remove("original")
	j.update()
	sameTable(t, "update", j.merged(), want)
}

func TestAFileAndItsCopyGoInOneCompaction(t *testing.T) {
	t.Parallel()
	j := newNightlyJob(t)
	j.OnRepeat = "drop"
	for _, name := range []string{"original", "copy"} {
		writeFile(t, j.path(name), eventsOf(0, 100))
	}
	j.update()
	j.remove("original")
	j.remove("copy")
	writeFile(t, j.path("compacted"), slices.Concat(eventsOf(1, 100), eventsOf(0, 100)))
	j.update()
	sameTable(t, "update", j.merged(), j.run())
}

// The types in which one log may store the same value.
type (
	asMillis struct {
		X int64 `parquet:"x,timestamp(millisecond)"`
	}
	asMicros struct {
		X int64 `parquet:"x,timestamp(microsecond)"`
	}
	asDate struct {
		X int32 `parquet:"x,date"`
	}
	asCents struct {
		X int64 `parquet:"x,decimal(2:12)"`
	}
	asMills struct {
		X int64 `parquet:"x,decimal(3:18)"`
	}
	asInt struct {
		X int64 `parquet:"x"`
	}
	asFloat struct {
		X float64 `parquet:"x"`
	}
)

// listRow is an episode without an id or a time.
type listRow[T any] struct {
	Value   T         `parquet:"value"`
	Rewards []float64 `parquet:"rewards,list"`
}

func compactAs[From, To any](from func(int64) From, to func(int64) To) func(*testing.T) {
	return func(t *testing.T) {
		for _, state := range []string{"value.x", "value.x,other=1"} {
			var before []listRow[From]
			var after []listRow[To]
			for i := range int64(40) {
				before = append(before, listRow[From]{from(i % 7), []float64{float64(i)}})
				after = append(after, listRow[To]{to(i % 7), []float64{float64(i)}})
			}
			j := newNightlyJob(t)
			j.State, j.Reward = []string{state}, "rewards"
			writeFile(t, j.path("a"), before[:20])
			writeFile(t, j.path("b"), before[20:])
			j.update()
			j.remove("a")
			j.remove("b")
			slices.Reverse(after)
			writeFile(t, j.path("compacted"), after)
			if s := j.update(); s.Changes.Files.Replaced != 2 || s.Total.Episodes.Counted != 40 {
				t.Errorf("--state %s: %+v, %+v", state, s.Changes.Files, s.Total.Episodes)
			}
		}
	}
}

func TestRowsCompactedIntoAnotherTypeCountOnce(t *testing.T) {
	t.Parallel()
	millis := func(days int64) asMillis { return asMillis{days * dayMillis} }
	cents := func(n int64) asCents { return asCents{10 * n} }
	t.Run("time unit", compactAs(millis, func(days int64) asMicros { return asMicros{days * dayMillis * 1000} }))
	t.Run("date to time", compactAs(func(days int64) asDate { return asDate{int32(days)} }, millis))
	t.Run("decimal scale", compactAs(cents, func(n int64) asMills { return asMills{100 * n} }))
	t.Run("decimal to float", compactAs(cents, func(n int64) asFloat { return asFloat{float64(n) / 10} }))
	t.Run("integer to decimal", compactAs(func(n int64) asInt { return asInt{n} }, func(n int64) asCents { return asCents{100 * n} }))
}

// windowOfDays has a period for each of so many days.
func windowOfDays(t *testing.T, days, rowsADay int64, state func(day, row int64) int64) *nightlyJob {
	j := newNightlyJob(t)
	var events []event
	for day := range days {
		for row, e := range eventsOf(day, rowsADay) {
			e.State = state(day, int64(row))
			events = append(events, e)
		}
	}
	writeFile(t, j.path("all"), events)
	j.Window = pipeline.Duration(time.Duration(days) * 24 * time.Hour)
	return j
}

// All but the first few periods are queued, and go through the transform later.
func TestQueuedPeriodsCountAsInARun(t *testing.T) {
	t.Parallel()
	j := windowOfDays(t, 12, 60, func(day, row int64) int64 { return day + row%3 })
	j.By = []string{"state % 2"}
	j.WhereEpisode = "episode_sum(reward) > 1"
	j.Shrink(30)
	if filtered := j.update().Episodes.Filtered; filtered != 12*18 {
		t.Errorf("%d episodes were filtered, want %d", filtered, 12*18)
	}
	sameTable(t, "update", j.merged(), j.run())
}

// The model of each day has the same states. All of them together would not fit in the memory.
func TestMemoryDoesNotGrowWithThePeriods(t *testing.T) {
	t.Parallel()
	j := windowOfDays(t, 90, 10_000, func(_, row int64) int64 { return row })
	j.Method = "td"
	j.Memory = pipeline.MinMemory
	if keys := j.update().Keys; keys != 10_000 {
		t.Errorf("got %d states", keys)
	}
}
