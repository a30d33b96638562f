package simulate

import (
	"cmp"
	"math/rand/v2"

	"github.com/mcbatch/mcbatch/internal/column"
)

// environment is a small problem of Sutton and Barto's, with numbered states and actions.
type environment struct {
	// fields describes the parts of a state, and states holds each state's.
	fields  []column.Field
	states  [][]any
	actions []string
	start   func(*rand.Rand) int
	// step returns the next state, or ended.
	step func(rng *rand.Rand, state, action int) (next int, reward float64)
	// usual, if not nil, is the action of the book's policy. Otherwise that policy is uniform.
	usual func(state int) int
}

const ended = -1

var environments = map[string]func() *environment{"random-walk": randomWalk, "gridworld": gridworld, "blackjack": blackjack}

func part(name string, t column.Type) column.Field {
	return column.Field{Name: "state." + name, Type: t, Struct: "state"}
}

// randomWalk is example 6.2.
func randomWalk() *environment {
	return &environment{
		fields:  []column.Field{{Name: "state", Type: column.String}},
		states:  [][]any{{"A"}, {"B"}, {"C"}, {"D"}, {"E"}},
		actions: []string{"left", "right"},
		start:   func(*rand.Rand) int { return 2 },
		step: func(_ *rand.Rand, state, action int) (int, float64) {
			next := state + 2*action - 1 // left of the first state is ended
			if next == 5 {
				return ended, 1
			}
			return next, 0
		},
	}
}

// gridworld is example 4.1. Its states are the cells 1 to 14; the corners 0 and 15 end an episode.
func gridworld() *environment {
	const side = 4
	e := &environment{
		fields:  []column.Field{part("row", column.Int32), part("col", column.Int32)},
		actions: []string{"up", "down", "left", "right"},
	}
	for cell := 1; cell < side*side-1; cell++ {
		e.states = append(e.states, []any{cell / side, cell % side})
	}
	moves := [][2]int{{-1, 0}, {1, 0}, {0, -1}, {0, 1}}
	e.start = func(rng *rand.Rand) int { return rng.IntN(len(e.states)) }
	e.step = func(_ *rand.Rand, state, action int) (int, float64) {
		row := min(max((state+1)/side+moves[action][0], 0), side-1)
		col := min(max((state+1)%side+moves[action][1], 0), side-1)
		next := row*side + col - 1 // the first corner is ended
		if next == len(e.states) {
			return ended, -1
		}
		return next, -1
	}
	return e
}

// hand is a blackjack hand. A soft one counts an ace as 11.
type hand struct {
	sum  int
	soft bool
}

func (h hand) add(card int) hand {
	h.sum += card
	if card == 1 && h.sum <= 11 {
		h.sum += 10
		h.soft = true
	}
	if h.sum > 21 && h.soft {
		h.sum -= 10
		h.soft = false
	}
	return h
}

func draw(rng *rand.Rand) int { return min(rng.IntN(13)+1, 10) }

// drawTo draws until the sum is at least least.
func (h hand) drawTo(rng *rand.Rand, least int) hand {
	for h.sum < least {
		h = h.add(draw(rng))
	}
	return h
}

// blackjack is example 5.1, with an infinite deck. A natural counts as any other 21, which keeps states Markov.
func blackjack() *environment {
	const hit, stick = 0, 1
	e := &environment{
		fields:  []column.Field{part("player_sum", column.Int32), part("dealer_card", column.Int32), part("usable_ace", column.Boolean)},
		actions: []string{hit: "hit", stick: "stick"},
	}
	encode := func(h hand, dealer int) int { return ((h.sum-12)*10+dealer-1)*2 + int(column.Bit(h.soft)) }
	decode := func(state int) (hand, int) { return hand{state/20 + 12, state%2 == 1}, state/2%10 + 1 }
	for state := range 200 {
		h, dealer := decode(state)
		e.states = append(e.states, []any{h.sum, dealer, h.soft})
	}
	e.start = func(rng *rand.Rand) int { return encode(hand{}.drawTo(rng, 12), draw(rng)) }
	e.usual = func(state int) int {
		player, _ := decode(state)
		if player.sum >= 20 {
			return stick
		}
		return hit
	}
	e.step = func(rng *rand.Rand, state, action int) (int, float64) {
		player, shown := decode(state)
		if action == hit {
			player = player.add(draw(rng))
			if player.sum > 21 {
				return ended, -1
			}
			return encode(player, shown), 0
		}
		dealer := hand{}.add(shown).drawTo(rng, 17)
		if dealer.sum > 21 {
			return ended, 1
		}
		return ended, float64(cmp.Compare(player.sum, dealer.sum))
	}
	return e
}
