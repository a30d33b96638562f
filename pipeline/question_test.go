package pipeline_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/pipeline"
)

// question is what a world's settings ask about whole episodes, with a naive way to compute each part. A nil function was not asked.
type question struct {
	// state returns the state that a policy sees at step t, and how the key spells it.
	state   func(steps []trueStep, t int) (int64, string)
	keep    func(steps []trueStep) bool
	outcome func(steps []trueStep) float64
	sign    func(trueStep) float64
	metrics []metric
	by      []segmentation
	// horizon is in steps. span and per are in milliseconds, as the times are.
	horizon   int
	span, per int64
}

type metric struct {
	name, source string
	reward       func(steps []trueStep, t int) float64
	largest      bool
}

type segmentation struct {
	name, source string
	segment      func(steps []trueStep) string
}

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }

// spell puts the prefix of a step's columns in place of each @.
func (w *world) spell(source string) string {
	if w.grouping == "lists" {
		return strings.ReplaceAll(source, "@", "steps.")
	}
	return strings.ReplaceAll(source, "@", "")
}

// ask draws a question, and puts it in the settings. Half of all worlds ask none.
func (w *world) ask(hasPolicy bool) *question {
	q := &question{metrics: []metric{{source: "@reward", reward: func(steps []trueStep, t int) float64 { return steps[t].reward }}}}
	if w.chance(0.5) {
		return q
	}
	w.askState(q, hasPolicy)
	w.askMetrics(q)
	w.askOfEpisodes(q)
	w.askReturns(q)
	return q
}

func statesOf(steps []trueStep) (states []int64) {
	for _, step := range steps {
		states = append(states, step.state)
	}
	return states
}

func (w *world) askState(q *question, hasPolicy bool) {
	name := func(s trueStep) string { return spellStep(s).Name }
	var source string
	switch draw := w.rng.IntN(7); {
	case draw > 3:
		return
	case draw == 0 || hasPolicy:
		source = "small=lag(@small, 2) ?? @small"
		q.state = func(steps []trueStep, t int) (int64, string) {
			if t >= 2 {
				t -= 2
			}
			return steps[t].state, fmt.Sprint(steps[t].state)
		}
	case draw == 1:
		source = "before=lag(@name) ?? 'start',@name"
		q.state = func(steps []trueStep, t int) (int64, string) {
			if t == 0 {
				return 0, "start|" + name(steps[0])
			}
			return 0, name(steps[t-1]) + "|" + name(steps[t])
		}
	case draw == 2:
		source = "last=path(@small, 3)"
		q.state = func(steps []trueStep, t int) (int64, string) {
			return 0, strings.ReplaceAll(fmt.Sprint(statesOf(steps[max(t-2, 0):t+1])), " ", ", ")
		}
	default:
		source = "met=ever(@small == 1),left=min(steps_left(), 2),next=lead(@pair)[0] ?? -1"
		q.state = func(steps []trueStep, t int) (int64, string) {
			return 0, fmt.Sprint(slices.Contains(statesOf(steps[:t+1]), 1), "|", min(len(steps)-1-t, 2), "|", append(statesOf(steps), -1)[t+1])
		}
	}
	w.settings.State = []string{w.spell(source)}
}

func (w *world) askMetrics(q *question) {
	if w.chance(0.6) {
		return
	}
	q.metrics[0].name = "logged"
	if w.final != "arrival" { // where only the reward column is written a row later
		q.metrics = append(q.metrics, metric{name: "acted", source: "@action == 1", reward: func(steps []trueStep, t int) float64 { return float64(steps[t].action) }})
	}
	if w.final != "arrival" && w.chance(0.5) {
		q.metrics = append(q.metrics, metric{name: "sofar", source: "running_sum(@small) - step_index()", reward: func(steps []trueStep, t int) (sum float64) {
			for _, step := range steps[:t+1] {
				sum += float64(step.state)
			}
			return sum - float64(t)
		}})
	}
	var terms []string
	for _, m := range q.metrics {
		terms = append(terms, m.name+"="+w.spell(m.source))
	}
	w.settings.Reward = strings.Join(terms, ",")
}

func (w *world) askOfEpisodes(q *question) {
	s := &w.settings
	if w.chance(0.3) {
		s.WhereEpisode = w.spell("episode_length() != 2 and not episode_any(@small == 7)")
		q.keep = func(steps []trueStep) bool { return len(steps) != 2 && !slices.Contains(statesOf(steps), 7) }
	}
	if w.chance(0.3) {
		s.Outcome = w.spell("episode_max(@small) * 10")
		q.outcome = func(steps []trueStep) float64 { return float64(slices.Max(statesOf(steps)) * 10) }
	}
	q.by = []segmentation{
		{"entry", "episode_first(@name)", func(steps []trueStep) string { return spellStep(steps[0]).Name }},
		{"ones", "episode_any(@small == 1) ? episode_last(@action) : nil", func(steps []trueStep) string {
			if !slices.Contains(statesOf(steps), 1) {
				return "(null)"
			}
			return fmt.Sprint(steps[len(steps)-1].action)
		}},
	}[:pick(w.rng, 0, 0, 1, 2)]
	for _, by := range q.by {
		s.By = append(s.By, by.name+"="+w.spell(by.source))
	}
}

func (w *world) askReturns(q *question) {
	s := &w.settings
	timed := s.Order[0] == "time" && w.grouping != "lists"
	if timed && *s.Gamma < 1 && w.chance(0.5) {
		q.per = 20_000
		s.Per = pipeline.Duration(20 * time.Second)
	}
	if w.chance(0.3) {
		s.Sign = w.spell("@action == 1 ? 1 : -1")
		q.sign = func(step trueStep) float64 { return float64(2*step.action - 1) }
	}
	if s.Bootstraps() {
		return
	}
	switch {
	case timed && w.chance(0.5):
		q.span, s.Horizon = 90_000, "90s"
	case w.chance(0.3):
		q.horizon, s.Horizon = 3, "3"
	}
	if last := &q.metrics[len(q.metrics)-1]; w.chance(0.3) {
		last.largest = true
		s.Return = []string{strings.TrimPrefix(last.name+"=max", "=")}
	}
}

// answer returns the episodes as the estimator is to see them: one for each metric and segment, whose steps have their keys and discounts.
// An episode with a cut has it as its last step.
func (q *question) answer(w *world, episodes [][]trueStep, cuts map[int]trueStep) (answered [][]trueStep, answeredCuts map[int]trueStep) {
	answeredCuts = map[int]trueStep{}
	for n, steps := range episodes {
		cut, isCut := cuts[n]
		if isCut {
			steps = append(slices.Clone(steps), cut)
		}
		if len(steps) == 0 || q.keep != nil && !q.keep(steps) {
			continue
		}
		for _, m := range q.metrics {
			for _, label := range q.labels(m, steps) {
				seen := q.measure(w, m, steps, isCut)
				for t := range seen {
					seen[t].key = label + seen[t].key
				}
				if isCut {
					answeredCuts[len(answered)] = seen[len(seen)-1]
					seen = seen[:len(seen)-1]
				}
				answered = append(answered, seen)
			}
		}
	}
	return answered, answeredCuts
}

func (q *question) labels(m metric, steps []trueStep) []string {
	name := strings.TrimPrefix(m.name+"|", "|")
	if len(q.by) == 0 {
		return []string{name}
	}
	labels := []string{name + "all||"}
	for _, by := range q.by {
		labels = append(labels, name+by.name+"|"+by.segment(steps)+"|")
	}
	return labels
}

// measure gives each step its key, and a reward and a discount from which its return follows.
func (q *question) measure(w *world, m metric, steps []trueStep, isCut bool) []trueStep {
	seen, rewards := slices.Clone(steps), make([]float64, len(steps))
	for t := range steps {
		rewards[t] = m.reward(steps, t)
	}
	if q.outcome != nil && !isCut {
		rewards[len(steps)-1] += q.outcome(steps)
	}
	for t, step := range steps {
		seen[t].key = q.key(w, seen, steps, t)
		seen[t].reward, seen[t].discount = q.signOf(step)*q.returnAt(w, m, steps, rewards, t), 0
		if next := min(t+1, len(steps)-1); w.settings.Bootstraps() {
			seen[t].reward = q.signOf(step) * rewards[t]
			seen[t].discount = q.signOf(step) * q.signOf(steps[next]) * q.discount(w, steps, t, next)
		}
	}
	return seen
}

func (q *question) key(w *world, seen, steps []trueStep, t int) string {
	if q.state == nil {
		return w.key(steps[t])
	}
	var key string
	seen[t].state, key = q.state(steps, t)
	if len(w.settings.Action) > 0 {
		return fmt.Sprint(key, "|", steps[t].action)
	}
	return key
}

func (q *question) signOf(step trueStep) float64 {
	if q.sign == nil {
		return 1
	}
	return q.sign(step)
}

func (q *question) discount(w *world, steps []trueStep, t, u int) float64 {
	if q.per > 0 {
		return math.Pow(*w.settings.Gamma, float64(steps[u].time-steps[t].time)/float64(q.per))
	}
	return math.Pow(*w.settings.Gamma, float64(u-t))
}

func (q *question) returnAt(w *world, m metric, steps []trueStep, rewards []float64, t int) float64 {
	var terms []float64
	for u := t; u < len(steps) && u-t < cmp.Or(q.horizon, len(steps)) && steps[u].time-steps[t].time <= cmp.Or(q.span, math.MaxInt64); u++ {
		terms = append(terms, q.discount(w, steps, t, u)*rewards[u])
	}
	if m.largest {
		return floats.Max(terms)
	}
	return floats.Sum(terms)
}
