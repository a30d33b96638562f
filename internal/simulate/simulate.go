// Package simulate writes logs of three textbook problems whose values are known.
package simulate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Random is the name of the policy that takes every action equally often.
const Random = "random"

// An episode's id is its seed times maxEpisodes, plus its number.
const (
	maxEpisodes = 1_000_000_000
	maxSeed     = math.MaxInt64/maxEpisodes - 1
)

// markKey in a footer says that a file is a simulated log, which may be replaced.
const markKey = "mcbatch.simulated"

// Options says what to simulate.
type Options struct {
	Environment, Dir string
	Episodes, Seed   int64
	// MaxSteps truncates an episode.
	MaxSteps int
	// Policy is a policy file, or Random. States that it lacks, or all if it is empty, follow the book's policy.
	Policy          string
	ExploringStarts bool
}

// Summary says what was written.
type Summary struct {
	Output    string `json:"output"`
	Episodes  int64  `json:"episodes"`
	Rows      int64  `json:"rows"`
	Truncated int64  `json:"truncated"`
	// Uncovered counts the states that the policy file lacks.
	Uncovered int64 `json:"uncovered_states"`
}

// Names lists the environments.
func Names() []string { return slices.Sorted(maps.Keys(environments)) }

// Run writes one file, named for the environment and the seed, in the folder.
func Run(ctx context.Context, store storage.Store, opts Options) (*Summary, error) {
	switch {
	case environments[opts.Environment] == nil:
		return nil, fault.Usage("there is no environment %q; choose %s", opts.Environment, strings.Join(Names(), ", "))
	case opts.Episodes < 1 || opts.Episodes > maxEpisodes || opts.Seed < 0 || opts.Seed > maxSeed || opts.MaxSteps < 1:
		return nil, fault.Usage("--episodes must be from 1 to %d, --seed from 0 to %d, and --max-steps at least 1", maxEpisodes, int64(maxSeed))
	}
	s := &simulation{Options: opts, environment: environments[opts.Environment](), rng: rand.New(rand.NewPCG(uint64(opts.Seed), 0))}
	s.summary.Output = fmt.Sprintf("%s/%s-seed-%d.parquet", strings.TrimSuffix(opts.Dir, "/"), opts.Environment, opts.Seed)
	if err := s.prepare(ctx, store); err != nil {
		return nil, err
	}
	out, err := create(ctx, store, s.summary.Output)
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	buffered := bufio.NewWriter(out)
	if err := s.write(ctx, parquetio.NewWriter(buffered, s.logFields())); err != nil {
		return nil, err
	}
	if err := buffered.Flush(); err != nil {
		return nil, err
	}
	return &s.summary, out.Commit()
}

func create(ctx context.Context, store storage.Store, location string) (storage.Writer, error) {
	existing, err := parquetio.Locate(ctx, store, location)
	switch {
	case errors.Is(err, fault.ErrData) || err == nil && existing.Metadata[markKey] == "":
		return nil, fault.Usage("will not replace %s, which is not a simulated log; choose another folder, or remove it", location)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	return store.Create(ctx, location, storage.Expectation{})
}

type simulation struct {
	Options
	*environment
	rng     *rand.Rand
	summary Summary
	// parts has a row for each state, and actionNames for each action.
	parts       []*column.Vector
	actionNames *column.Vector
	// probabilities holds the policy, by state and action.
	probabilities [][]float64
}

var actionField = column.Field{Name: "action", Type: column.String}

func (s *simulation) logFields() []column.Field {
	fields := slices.Concat(
		[]column.Field{{Name: "episode_id", Type: column.Int64}, {Name: "step", Type: column.Int32}}, s.fields,
		[]column.Field{actionField, {Name: "propensity", Type: column.Float64}, {Name: "reward", Type: column.Float64},
			{Name: "terminated", Type: column.Boolean}, {Name: "truncated", Type: column.Boolean}})
	for i := 1; i < len(fields); i++ {
		fields[i].Repetitive = fields[i].Type != column.Boolean
	}
	return fields
}

func (s *simulation) uniform() []float64 {
	return slices.Repeat([]float64{1 / float64(len(s.actions))}, len(s.actions))
}

func (s *simulation) prepare(ctx context.Context, store storage.Store) (err error) {
	s.parts = column.New(column.Types(s.fields)...)
	s.actionNames = column.New(column.String)[0]
	for _, name := range s.actions {
		s.actionNames.AppendBytes([]byte(name))
	}
	for state, values := range s.states {
		for i, value := range values {
			err = errors.Join(err, s.parts[i].AppendGo(value))
		}
		probabilities := s.uniform()
		if s.usual != nil && s.Policy != Random {
			clear(probabilities)
			probabilities[s.usual(state)] = 1
		}
		s.probabilities = append(s.probabilities, probabilities)
	}
	if err != nil || s.Policy == "" || s.Policy == Random {
		return err
	}
	return s.loadPolicy(ctx, store)
}

func (s *simulation) loadPolicy(ctx context.Context, store storage.Store) error {
	table, err := policy.Load(ctx, store, s.Policy, math.MaxInt64)
	if err != nil {
		return err
	}
	fields := slices.Clone(s.fields)
	for i := range fields {
		fields[i].Name = fields[i].OwnName()
	}
	target, err := table.Bind(fields, []column.Field{actionField})
	if err != nil {
		return err
	}
	// rows has one state at a time, with each action.
	finder := policy.Finder{Policy: target}
	all := column.Sequence(nil, 0, len(s.actions))
	rows := append(column.New(column.Types(fields)...), s.actionNames)
	for state := range s.states {
		for i, part := range s.parts {
			rows[i].Take(part, column.Fill(nil, int32(state), len(all)))
		}
		_, probabilities := finder.Find(rows, all)
		if probabilities[0] == policy.UnknownState {
			s.summary.Uncovered++
			continue
		}
		copy(s.probabilities[state], probabilities)
		if floats.Sum(probabilities) < 0.999 {
			return fault.Data("the policy %s has actions other than %s in the state %s", s.Policy, strings.Join(s.actions, ", "), column.RowText(s.parts, state))
		}
	}
	return nil
}

func (s *simulation) write(ctx context.Context, w *parquetio.Writer) error {
	const batchRows = 1 << 14
	columns := column.New(column.Types(s.logFields())...)
	for s.summary.Episodes < s.Episodes {
		column.Clear(columns)
		for s.summary.Episodes < s.Episodes && columns[0].Len() < batchRows {
			s.play(columns)
		}
		if err := errors.Join(w.Write(columns), ctx.Err()); err != nil {
			_ = w.Wait() // so that nothing is written after the output is aborted
			return err
		}
	}
	return w.Close(map[string]string{markKey: s.Environment}, nil)
}

// play adds the rows of one episode.
func (s *simulation) play(columns []*column.Vector) {
	states := columns[2 : 2+len(s.parts)]
	rest := columns[2+len(s.parts):]
	state := s.start(s.rng)
	probabilities := s.probabilities[state]
	if s.ExploringStarts {
		state = s.rng.IntN(len(s.states))
		probabilities = s.uniform()
	}
	for step := range s.MaxSteps {
		action := s.choose(probabilities)
		next, reward := s.step(s.rng, state, action)
		truncated := column.Bit(next != ended && step+1 == s.MaxSteps)
		columns[0].AppendWord(uint64(s.Seed*maxEpisodes + s.summary.Episodes))
		columns[1].AppendWord(uint64(step))
		for i, v := range states {
			v.AppendValue(s.parts[i], state)
		}
		rest[0].AppendValue(s.actionNames, action)
		rest[1].AppendWord(math.Float64bits(probabilities[action]))
		rest[2].AppendWord(math.Float64bits(reward))
		rest[3].AppendWord(column.Bit(next == ended))
		rest[4].AppendWord(truncated)
		s.summary.Rows++
		s.summary.Truncated += int64(truncated)
		if next == ended {
			break
		}
		state = next
		probabilities = s.probabilities[next]
	}
	s.summary.Episodes++
}

// choose draws an action. If rounding leaves the sum of probabilities short, the last possible action gets the rest.
func (s *simulation) choose(probabilities []float64) (action int) {
	u := s.rng.Float64()
	for a, p := range probabilities {
		if p > 0 && u >= 0 {
			action = a
			u -= p
		}
	}
	return action
}
