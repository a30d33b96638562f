package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

// numberLog gathers the rows of a log that is too long to be written as text.
type numberLog struct {
	fields  []column.Field
	columns []*column.Vector
}

// newNumberLog takes the names of the columns. All hold whole numbers, but for reward and propensity.
func newNumberLog(names ...string) *numberLog {
	l := new(numberLog)
	for _, name := range names {
		field := column.Field{Name: name, Type: column.Int64}
		if name == "reward" || name == "propensity" {
			field.Type = column.Float64
		}
		l.fields = append(l.fields, field)
	}
	l.columns = column.New(column.Types(l.fields)...)
	return l
}

func (l *numberLog) add(row ...float64) {
	for i, v := range l.columns {
		if v.Type.Kind == column.Float {
			v.AppendFloat(row[i])
		} else {
			v.AppendWord(uint64(row[i]))
		}
	}
}

func (l *numberLog) write(t testing.TB, path string) string {
	t.Helper()
	var data bytes.Buffer
	w := parquetio.NewWriter(&data, l.fields)
	check(t, w.Write(l.columns))
	check(t, w.Close(nil, nil))
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data.Bytes(), 0o644))
	return path
}

// mdp is a random problem that can be solved exactly. An episode starts in any state, and pays 0 or 1 at its end.
type mdp struct {
	// moves and logged go by state and action.
	moves  [][]move
	logged chances
}

// chances is a policy: the probability of each action in each state.
type chances [][]float64

type move struct {
	next [3]int
	// end is the chance that the episode ends, and win the chance that it then pays.
	end, win float64
}

// newMDP gives the logged policy a few usual actions in each state, which tend to be good ones, and many rare ones.
func newMDP(rng *rand.Rand, states, actions int, skew float64) *mdp {
	m := new(mdp)
	for range states {
		moves, shares := make([]move, actions), make([]float64, actions)
		for a := range moves {
			moves[a] = move{[3]int{rng.IntN(states), rng.IntN(states), rng.IntN(states)}, 0.1 + 0.2*rng.Float64(), rng.Float64()}
			shares[a] = math.Exp(skew * (moves[a].win*2 + rng.NormFloat64()))
		}
		floats.Scale(1/floats.Sum(shares), shares)
		m.moves = append(m.moves, moves)
		m.logged = append(m.logged, shares)
	}
	return m
}

func (m *mdp) actionValue(state, action int, values []float64) float64 {
	move := m.moves[state][action]
	return move.end*move.win + (1-move.end)*(values[move.next[0]]+values[move.next[1]]+values[move.next[2]])/3
}

// solve returns the value of each state. Each sweep leaves at most 0.9 of the error.
func (m *mdp) solve(policy chances) []float64 {
	values := make([]float64, len(policy))
	for range 200 {
		for state, shares := range policy {
			value := 0.0
			for action, share := range shares {
				value += share * m.actionValue(state, action, values)
			}
			values[state] = value
		}
	}
	return values
}

func (m *mdp) worth(policy chances) float64 {
	return floats.Sum(m.solve(policy)) / float64(len(policy))
}

// towardsBest returns the policy that takes the best action with that probability, and otherwise acts as logged.
func (m *mdp) towardsBest(probability float64) (policy chances) {
	values := m.solve(m.logged)
	for state, logged := range m.logged {
		actionValues := make([]float64, len(logged))
		for action := range logged {
			actionValues[action] = m.actionValue(state, action, values)
		}
		shares := floats.ScaleTo(make([]float64, len(logged)), 1-probability, logged)
		shares[floats.MaxIdx(actionValues)] += probability
		policy = append(policy, shares)
	}
	return policy
}

// play writes episodes of the logged policy. Their ids always start at zero.
func (m *mdp) play(t testing.TB, rng *rand.Rand, episodes int) string {
	log := newNumberLog("episode_id", "state", "action", "propensity", "reward")
	for id := range episodes {
		for state, ended := rng.IntN(len(m.moves)), false; !ended; {
			action, shares := 0, m.logged[state]
			for u := rng.Float64(); u > shares[action] && action < len(shares)-1; action++ {
				u -= shares[action]
			}
			move := m.moves[state][action]
			ended = rng.Float64() < move.end
			log.add(float64(id), float64(state), float64(action), shares[action], bit(ended && rng.Float64() < move.win))
			state = move.next[rng.IntN(3)]
		}
	}
	return log.write(t, filepath.Join(t.TempDir(), "log.parquet"))
}

func bit(b bool) float64 { return float64(column.Bit(b)) }

func (c chances) write(t testing.TB) string {
	var text strings.Builder
	text.WriteString("state action probability:float")
	for state, shares := range c {
		for action, share := range shares {
			fmt.Fprintf(&text, "\n%d %d %v", state, action, share)
		}
	}
	return writeLog(t, filepath.Join(t.TempDir(), "policy.parquet"), text.String())
}

// readPolicy reads a policy of improve, which acts as logged in the states that it lacks.
func (m *mdp) readPolicy(t testing.TB, path string) chances {
	policy := slices.Clone(m.logged)
	listed := map[int]bool{}
	for _, row := range parseTable(t, batch(t, "show", path, "--format", "csv"), 2) {
		state := int(row["state"])
		if !listed[state] {
			listed[state] = true
			policy[state] = make([]float64, len(m.logged[state]))
		}
		policy[state][int(row["action"])] = row["probability"]
	}
	return policy
}
