package policy

import (
	"math"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// Pair stands for a state and an action.
type Pair uint64

// State is the state's number. It is below States if the policy has the state.
func (p Pair) State() int { return int(p >> 32) }

// Entry is below Entries if the policy has the pair.
func (p Pair) Entry() int { return int(uint32(p)) }

// StateKey returns the key of a pair's state. No Finder may be in use meanwhile.
func (p *Policy) StateKey(pair Pair) []byte {
	if other := pair.State() - p.States(); other >= 0 {
		return p.states.others.Key(int32(other))
	}
	return p.states.own.Key(int32(pair.State()))
}

// Load returns how many states and actions are in memory that the policy lacks, and the bytes that they take.
func (p *Policy) Load() (keys, bytes int64) {
	for _, n := range [...]*numbering{&p.states, &p.actions} {
		n.mutex.Lock()
		keys += int64(n.others.Len())
		bytes += n.others.Size()
		n.mutex.Unlock()
	}
	return keys, bytes
}

// numbering numbers the policy's own states or actions, and after those any others that turn up.
type numbering struct {
	own, others index.Bytes
	mutex       sync.Mutex
}

// number gives all others one number, unless they are to be distinct.
func (n *numbering) number(s *rowKeys, distinct bool) {
	n.own.FindAll(s.numbers, s.data, s.spans)
	if !slices.Contains(s.numbers, -1) {
		return
	}
	if distinct {
		n.mutex.Lock()
		defer n.mutex.Unlock()
	}
	for i, number := range s.numbers {
		if number >= 0 {
			continue
		}
		s.numbers[i] = int32(n.own.Len())
		if distinct {
			from, to := column.Bounds(s.spans[i])
			s.numbers[i] += n.others.Add(s.data[from:to])
		}
	}
}

// rowKeys holds the encoded keys of some rows, and room for their numbers.
type rowKeys struct {
	data    []byte
	spans   []uint64
	numbers []int32
}

func (s *rowKeys) set(columns []*column.Vector, rows []int32) {
	s.data = s.data[:0]
	s.spans = column.Resize(s.spans, len(rows))
	s.numbers = column.Resize(s.numbers, len(rows))
	for i, row := range rows {
		start := len(s.data)
		s.data = column.AppendRowKey(s.data, columns, int(row))
		s.spans[i] = column.Span(start, len(s.data))
	}
}

// UnknownState stands in for the probability in a state that the policy lacks.
const UnknownState = -1

// Finder looks rows up in a policy. Each goroutine has its own.
type Finder struct {
	Policy *Policy
	// Distinct gives different Pairs also to states and actions that the policy lacks, which then stay in memory.
	Distinct bool

	states, actions rowKeys
	spans           []uint64
	pairs           []Pair
	probabilities   []float64
}

// Find returns the pair and the probability of some rows of columns, which hold the state and then the action.
// They are valid until the next call. Each step goes over all rows, so that their cache misses overlap.
func (f *Finder) Find(columns []*column.Vector, rows []int32) ([]Pair, []float64) {
	p := f.Policy
	f.states.set(columns[:p.stateParts], rows)
	f.actions.set(columns[p.stateParts:], rows)
	p.states.number(&f.states, f.Distinct)
	p.actions.number(&f.actions, f.Distinct)
	f.spans = column.Fill(f.spans, 0, len(rows))
	f.pairs = column.Resize(f.pairs, len(rows))
	f.probabilities = column.Resize(f.probabilities, len(rows))
	for i, state := range f.states.numbers {
		if int(state) < p.States() {
			f.spans[i] = column.Span(int(p.starts[state]), int(p.starts[state+1]))
		}
	}
	for i, span := range f.spans {
		from, to := column.Bounds(span)
		if from < to {
			f.pairs[i] = Pair(p.entries[from].Key ^ p.entries[to-1].Key) // a prefetch: the value is replaced below
		}
	}
	for i, span := range f.spans {
		state := uint64(f.states.numbers[i]) << 32
		action := f.actions.numbers[i]
		f.pairs[i] = Pair(state | uint64(len(p.entries)+int(action)))
		f.probabilities[i] = UnknownState
		if span == 0 {
			continue
		}
		f.probabilities[i] = 0
		at := p.search(span, state|uint64(action))
		if int32(p.entries[at].Key) == action {
			f.pairs[i] = Pair(state | uint64(at))
			f.probabilities[i] = math.Float64frombits(p.entries[at].Value)
		}
	}
	return f.pairs, f.probabilities
}

// search returns the place of key in a span of the entries, if it is there. It has no branch for the keys, as that could not be predicted.
func (p *Policy) search(span, key uint64) int {
	at, end := column.Bounds(span)
	for n := end - at; n > 1; n -= n / 2 {
		at += n / 2 * int(column.Bit(p.entries[at+n/2].Key <= key))
	}
	return at
}
