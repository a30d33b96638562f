package pipeline_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/mcbatch/mcbatch/pipeline"
)

// A world is random episodes, and one of the many ways to spell them as a log.
type world struct {
	rng *rand.Rand
	spelling
	settings pipeline.Settings
	episodes []trueEpisode
}

type spelling struct {
	// sequence is what places rows: "step", "order" or "input".
	sequence string
	// grouping is what makes episodes: "id", "stream", "none" (one stream), "idle" or "lists".
	grouping string
	// final is where an episode's final state is: nowhere, or in a row that has the flag ("flagged"),
	// that follows it ("after"), or that has the last reward ("arrival").
	final string
	// arrangement is "together", "by time" or "shuffled".
	arrangement                       string
	flags, filtered, repeats, invalid bool
}

type trueEpisode struct {
	id      int64
	steps   []trueStep
	ending  string
	invalid bool
}

type trueStep struct {
	state, action int64
	reward        float64
	filtered      bool
	time          int64
	// A question sets these. The return is the reward plus discount times the next return.
	key      string
	discount float64
}

func pick[T any](rng *rand.Rand, options ...T) T { return options[rng.IntN(len(options))] }

const (
	idle   = time.Minute
	states = 30
)

func newWorld(seed uint64) *world {
	rng := rand.New(rand.NewPCG(seed, 1))
	chance := func(p float64) bool { return rng.Float64() < p }
	w := &world{rng: rng, spelling: spelling{
		sequence: pick(rng, "step", "step", "order", "input"), grouping: pick(rng, "id", "id", "id", "stream", "none", "idle", "lists"),
		final: pick(rng, "", "", "", "flagged", "after", "arrival"), arrangement: pick(rng, "together", "together", "by time", "shuffled"),
		flags: chance(0.8), filtered: chance(0.3), repeats: chance(0.2), invalid: chance(0.2),
	}}
	streams := w.grouping == "stream" || w.grouping == "none"
	if w.grouping == "idle" && w.sequence == "input" {
		w.sequence = "order"
	}
	if w.arrangement == "shuffled" && (w.sequence == "input" || streams && w.sequence == "step") {
		w.arrangement = "by time"
	}
	w.flags = w.flags || streams
	w.repeats = w.repeats && (w.sequence != "input" && !streams || w.sequence == "order" || w.grouping == "lists")
	w.chooseSettings()
	w.play(streams)
	return w
}

func (w *world) chooseSettings() {
	rng, s := w.rng, &w.settings
	s.Gamma, s.Visit = new(pick(rng, 1, 0.9, 0)), pick(rng, "first", "every")
	s.OnTruncated, s.OnUnfinished, s.OnInvalid, s.OnRepeat = pick(rng, "end", "drop"), pick(rng, "end", "drop"), "drop", "drop"
	s.State = []string{pick(rng, "small", "wide", "name", "small,name", "pair")}
	id := []string{pick(rng, "id", "label", "id,label")}
	s.Step, s.Order, s.Terminated, s.Truncated, s.Reward = "none", []string{"none"}, "none", "none", "reward"
	switch w.sequence {
	case "step":
		s.Step = "index"
	case "order":
		s.Order = []string{pick(rng, "time", "time", "time,label", "stamp")}
	}
	switch w.grouping {
	case "id":
		s.Episode = id
	case "stream":
		s.Stream = id
	case "none":
		s.Episode = []string{"none"}
	case "idle":
		s.Idle, s.Order, s.OnUnfinished = pipeline.Duration(idle), []string{"time"}, "end"
		*pick(rng, &s.Episode, &s.Stream) = id
	case "lists":
		s.Step, s.Reward, s.State, s.Episode = "none", "steps.reward", []string{pick(rng, "steps.small", "steps.name", "steps.pair")}, id
		if !w.repeats && rng.IntN(2) == 0 {
			s.Episode = []string{"none"}
		}
	}
	field := func(name string) string {
		if w.grouping == "lists" {
			return "steps." + name
		}
		return name
	}
	if w.flags {
		s.Terminated, s.Truncated = field("terminated"), field("truncated")
	}
	if w.filtered {
		s.Where = field("keep")
	}
	if rng.IntN(4) == 0 {
		s.Action = []string{field("action")}
	}
	s.FinalRow, s.RewardOnArrival = w.final == "flagged" || w.final == "after", w.final == "arrival"
	if s.FinalRow && w.sequence != "step" && (s.Stream != nil || w.grouping == "none") {
		s.FinalFlag = map[string]string{"flagged": "last", "after": "before"}[w.final]
	}
}

func (w *world) play(streams bool) {
	rng, count, ids := w.rng, 1+w.rng.IntN(60), 1000
	switch w.grouping {
	case "stream", "idle":
		ids = 1 + rng.IntN(5)
	case "none":
		ids = 1
	}
	clocks, base, offset := map[int64]int64{}, pick[int64](rng, 0, -7, 1<<40), pick(rng, 0, 1e9)
	var latest int64
	for n := range count {
		e := trueEpisode{id: base + int64(n%ids), ending: pick(rng, "terminated", "terminated", "terminated", "truncated", "unfinished")}
		switch {
		case !w.flags:
			e.ending = ""
		case n == 0 || streams && n+ids < count && e.ending == "unfinished":
			e.ending = "terminated"
		}
		now := clocks[e.id] + rng.Int64N(100_000)
		if w.arrangement == "together" {
			now = latest
		} else if n > 0 {
			now = max(now, w.episodes[0].steps[len(w.episodes[0].steps)-1].time+10)
		}
		now += idle.Milliseconds() + 10
		for range 1 + rng.IntN(pick(rng, 2, 8, 60)) {
			now += 2 + rng.Int64N(idle.Milliseconds()-2)
			e.steps = append(e.steps, trueStep{
				state: rng.Int64N(pick[int64](rng, 3, states)), action: rng.Int64N(2),
				reward: offset + math.Round(rng.NormFloat64()*100)/10, filtered: w.filtered && rng.IntN(4) == 0 && n+len(e.steps) > 0, time: now,
			})
		}
		// The first episode always counts, since a run that drops them all fails.
		e.invalid = w.invalid && rng.IntN(5) == 0 && n > 0 && !e.steps[0].filtered && w.final != "arrival"
		clocks[e.id], latest, w.episodes = now, now, append(w.episodes, e)
	}
}

// fileStep and fileRow have every column that any spelling uses.
type fileStep struct {
	Small      int32    `parquet:"small,dict"`
	Wide       int64    `parquet:"wide"`
	Name       string   `parquet:"name,dict"`
	Pair       []int32  `parquet:"pair,list"`
	Action     int64    `parquet:"action"`
	Propensity float64  `parquet:"propensity"`
	Reward     *float64 `parquet:"reward,optional"`
	Terminated bool     `parquet:"terminated"`
	Truncated  bool     `parquet:"truncated"`
	Keep       bool     `parquet:"keep"`
}

type fileRow struct {
	ID    int64  `parquet:"id,dict"`
	Label string `parquet:"label"`
	Index int32  `parquet:"index,delta"`
	Time  int64  `parquet:"time,timestamp(millisecond)"`
	Stamp string `parquet:"stamp"`
	fileStep
	Steps []fileStep `parquet:"steps,list"`
}

func wide(state int64) int64 { return (state - 3) * 0x123456789abcd }

func spellStep(s trueStep) fileStep {
	return fileStep{Small: int32(s.state), Wide: wide(s.state), Name: fmt.Sprint("page-of-a-long-name-", s.state), Pair: []int32{int32(s.state), 7},
		Action: s.action, Propensity: propensity(s), Reward: &s.reward, Keep: !s.filtered}
}

func propensity(s trueStep) float64 { return 0.3 + 0.4*float64(s.action) }

func (w *world) rowsOf(e trueEpisode) (rows []fileRow) {
	steps := slices.Clone(e.steps)
	if w.final != "" {
		steps = append(steps, trueStep{state: 1, reward: 12345, time: steps[len(steps)-1].time + 1})
	}
	if w.final == "arrival" {
		// A row takes its reward with it when it is filtered, so each kept row has that of the kept row before.
		arriving := 777.0
		for i := range steps {
			if !steps[i].filtered {
				steps[i].reward, arriving = arriving, steps[i].reward
			}
		}
	}
	for i, s := range steps {
		const epoch = 1_700_000_000_000
		rows = append(rows, fileRow{ID: e.id, Label: fmt.Sprint("user-", e.id), Index: int32(i), Time: epoch + s.time, Stamp: fmt.Sprintf("%020d", s.time), fileStep: spellStep(s)})
	}
	flagged := &rows[len(rows)-1]
	if w.final == "after" {
		flagged = &rows[len(rows)-2]
	}
	flagged.Terminated, flagged.Truncated = e.ending == "terminated", e.ending == "truncated" || e.ending == "terminated" && e.id%3 == 0
	if e.invalid {
		rows[0].Reward = nil
	}
	if w.grouping != "lists" {
		return rows
	}
	whole := rows[len(rows)-1]
	for _, row := range rows {
		whole.Steps = append(whole.Steps, row.fileStep)
	}
	return []fileRow{whole}
}

// files cuts the log into files. The first holds the first episode alone, which shows update where end flags go.
func (w *world) files() [][]fileRow {
	var rows []fileRow
	for _, e := range w.episodes[1:] {
		for _, row := range w.rowsOf(e) {
			if rows = append(rows, row); w.repeats && w.rng.IntN(10) == 0 {
				rows = append(rows, row)
			}
		}
	}
	switch w.arrangement {
	case "by time":
		slices.SortStableFunc(rows, func(a, b fileRow) int { return cmp.Compare(a.Time, b.Time) })
	case "shuffled":
		w.rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	files := [][]fileRow{w.rowsOf(w.episodes[0])}
	for most := 1 + len(rows)/(1+w.rng.IntN(6)); len(rows) > 0; {
		n := min(w.rng.IntN(most+1), len(rows))
		files, rows = append(files, rows[:n]), rows[n:]
	}
	return files
}

func writeFile[T any](t testing.TB, path string, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, parquet.WriteFile(path, rows, options...))
	return path
}

// write writes file number n with row groups and pages of random sizes.
func (w *world) write(t testing.TB, dir string, n int, rows []fileRow) string {
	return writeFile(t, filepath.Join(dir, fmt.Sprintf("part-%d.parquet", n)), rows, parquet.MaxRowsPerRowGroup(pick[int64](w.rng, 7, 40, 1000)),
		parquet.PageBufferSize(pick(w.rng, 64, 1<<14)), parquet.DataPageVersion(pick(w.rng, 1, 2)))
}

// key spells a step's key as the table does.
func (w *world) key(s trueStep) string {
	spelled := spellStep(s)
	key := map[string]any{"small": s.state, "wide": spelled.Wide, "name": spelled.Name, "pair": fmt.Sprintf("[%d, 7]", s.state),
		"small,name": fmt.Sprint(s.state, "|", spelled.Name)}[strings.TrimPrefix(w.settings.State[0], "steps.")]
	if len(w.settings.Action) > 0 {
		return fmt.Sprint(key, "|", s.action)
	}
	return fmt.Sprint(key)
}

// counted returns the steps of the episodes that count and, by episode, the row at which a return is cut for bootstrap.
func (w *world) counted() (episodes [][]trueStep, cuts map[int]trueStep) {
	cuts = map[int]trueStep{}
	for _, e := range w.episodes {
		choice := map[string]string{"truncated": w.settings.OnTruncated, "unfinished": w.settings.OnUnfinished}[e.ending]
		if e.invalid && (choice != "bootstrap" || len(e.steps) > 1) || choice == "drop" {
			continue
		}
		steps := slices.DeleteFunc(slices.Clone(e.steps), func(s trueStep) bool { return s.filtered })
		if choice == "bootstrap" {
			last := len(steps) - 1
			if last > 0 {
				cuts[len(episodes)] = steps[last]
			}
			steps = steps[:last]
		}
		episodes = append(episodes, steps)
	}
	return episodes, cuts
}
