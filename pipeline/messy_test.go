package pipeline_test

import (
	"math/rand/v2"
	"time"

	"github.com/mcbatch/mcbatch/pipeline"
)

// messyRow has every column that a messy log may use. Steps is for logs with an episode in each row.
type messyRow struct {
	ID         *int64    `parquet:"id,optional"`
	Index      *int32    `parquet:"index,optional"`
	Time       int64     `parquet:"time,optional,timestamp(millisecond)"`
	Event      int64     `parquet:"event"`
	State      string    `parquet:"state"`
	Reward     *float64  `parquet:"reward,optional"`
	Terminated bool      `parquet:"terminated"`
	Truncated  bool      `parquet:"truncated"`
	Keep       bool      `parquet:"keep"`
	States     []string  `parquet:"states,list"`
	Rewards    []float64 `parquet:"rewards,list"`
}

const (
	hourMillis = int64(time.Hour / time.Millisecond)
	dayMillis  = 24 * hourMillis
	firstDay   = 20_500
	messyIdle  = 3 * time.Hour
)

// messyLog makes the rows of a log day by day, with faults that no oracle but Run need explain.
type messyLog struct {
	rng      *rand.Rand
	settings pipeline.Settings
	messiness
	sources []messySource
	serial  int64
}

type messiness struct {
	// grouping is "id", "stream" or "lists".
	grouping            string
	flags, steps, timed bool
	// These are chances for each row.
	ties, nulls, strayFlags, gaps, copies, wrongClocks float64
}

// messySource is a user, or whatever else has one episode after another.
type messySource struct {
	id, time int64
	step     int32
	// ending says that a flag has been written, and that a final row follows.
	ending bool
}

func newMessyLog(rng *rand.Rand) *messyLog {
	maybe := func(chance float64) float64 { return pick(rng, 0, 0, chance) }
	m := &messyLog{rng: rng, messiness: messiness{
		grouping: pick(rng, "id", "id", "stream", "stream", "stream", "lists"),
		flags:    rng.IntN(4) > 0, steps: rng.IntN(3) == 0, timed: rng.IntN(6) > 0,
		ties: maybe(0.25), nulls: maybe(0.01), strayFlags: maybe(0.05), gaps: maybe(0.03), copies: maybe(0.05), wrongClocks: maybe(0.02),
	}}
	m.chooseRoles()
	m.chooseEstimator()
	for range pick(rng, 1, 3, 8) {
		m.serial++
		m.sources = append(m.sources, messySource{id: m.serial, time: firstDay*dayMillis + rng.Int64N(dayMillis)})
	}
	return m
}

func (m *messyLog) chooseRoles() {
	rng, s := m.rng, &m.settings
	s.State, s.Reward = []string{"state"}, "reward"
	s.Step, s.Order, s.Terminated, s.Truncated, s.Unit = "none", []string{"none"}, "none", "none", "none"
	s.OnTruncated, s.OnUnfinished = pick(rng, "end", "drop"), pick(rng, "end", "drop")
	s.OnInvalid, s.OnRepeat, s.OnRestart = "drop", pick(rng, "keep", "drop"), "join"
	id := []string{pick(rng, "id", "string(id)")}
	if m.timed {
		s.Order = []string{pick(rng, "time", "time", "time", "time,event")}
	}
	if m.timed && rng.IntN(5) == 0 {
		s.Window = pipeline.Duration(pick(rng, 2, 5, 12) * 24 * int(time.Hour))
	}
	if m.grouping == "lists" {
		s.State, s.Reward, s.Episode = []string{"states"}, "rewards", pick(rng, id, []string{"none"})
		return
	}
	*map[string]*[]string{"id": &s.Episode, "stream": &s.Stream}[m.grouping] = id
	if m.timed && (!m.flags || rng.IntN(2) == 0) {
		s.Idle = pipeline.Duration(messyIdle)
	}
	m.flags = m.flags || s.Idle == 0
	if m.flags {
		s.Terminated, s.Truncated = "terminated", "truncated"
	}
	if m.steps {
		s.Step = "index"
	}
	if rng.IntN(4) == 0 {
		s.Where = "keep"
	}
	if m.flags && rng.IntN(4) == 0 {
		*pick(rng, &s.FinalRow, &s.FinalRow, &s.RewardOnArrival) = true
		s.FinalFlag = pick(rng, "before", "last")
	}
	if rng.IntN(6) == 0 {
		s.EventID = "floor(event / 2)"
	}
}

func (m *messyLog) chooseEstimator() {
	rng, s := m.rng, &m.settings
	s.Gamma, s.Visit = new(0.9), pick(rng, "first", "every")
	switch rng.IntN(10) {
	case 0:
		s.Method, s.Visit = "td", "every"
	case 1:
		if s.Window == 0 {
			s.Alpha, s.Initial = 0.1, 2
		}
	case 2:
		if m.grouping != "lists" {
			s.State = []string{"state,before=lag(state) ?? ''"}
		}
	}
}

func (m *messyLog) chance(p float64) bool { return m.rng.Float64() < p }

// until returns the rows up to a time.
func (m *messyLog) until(end int64) (rows []messyRow) {
	for i := range m.sources {
		for source := &m.sources[i]; source.time < end; {
			row := m.next(source)
			if m.chance(m.gaps) {
				continue
			}
			rows = append(rows, row)
			if m.chance(m.copies) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func (m *messyLog) next(source *messySource) messyRow {
	rng := m.rng
	m.serial++
	row := messyRow{
		ID: new(source.id), Index: new(source.step), Time: source.time, Event: m.serial, State: pick(rng, "a", "b", "c", "d"),
		Reward: new(rng.Float64()), Keep: rng.IntN(5) > 0, Terminated: m.chance(m.strayFlags),
	}
	for range 1 + rng.IntN(3) {
		row.States = append(row.States, pick(rng, "a", "b", "c"))
		row.Rewards = append(row.Rewards, rng.Float64())
	}
	source.step++
	if !m.chance(m.ties) {
		source.time += 1 + rng.Int64N(messyIdle.Milliseconds())
	}
	ends := source.ending || m.grouping == "lists"
	if !source.ending && rng.IntN(4) == 0 {
		*pick(rng, &row.Terminated, &row.Terminated, &row.Truncated) = true
		source.ending = m.settings.FinalFlag == "before"
		ends = !source.ending
	}
	if ends {
		*source = messySource{id: source.id, time: source.time + pick(rng, 0, 0, 4*hourMillis, 20*hourMillis)}
		if m.grouping != "stream" {
			source.id = m.serial
		}
	}
	m.spoil(&row)
	return row
}

func (m *messyLog) spoil(row *messyRow) {
	if m.chance(m.wrongClocks) {
		row.Time = pick(m.rng, 1+m.rng.Int64N(2*dayMillis), row.Time+m.rng.Int64N(12*dayMillis), row.Time-m.rng.Int64N(12*dayMillis), row.Time+900*dayMillis)
	}
	if !m.chance(m.nulls) {
		return
	}
	switch m.rng.IntN(6) {
	case 0:
		row.ID = nil
	case 1:
		row.Index = nil
	case 2:
		row.Time = 0
	default:
		row.Reward = nil
	}
}
