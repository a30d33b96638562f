package policy

import (
	"math"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// Pair stands for a state and an action.
type Pair uint64

// State is the state's number. It is below States if the policy has the state.
func (p Pair) State() int { return int(p >> 32) }

// Entry is below Entries if the policy has the pair.
func (p Pair) Entry() int { return int(uint32(p)) }

// AppendKey adds the key of a pair's state and action. It returns nil if the policy has no such state, or no such action in any.
func (p *Policy) AppendKey(dst []byte, pair Pair) []byte {
	action := pair.Entry() - p.Entries()
	if action < 0 {
		action = int(int32(p.entries[pair.Entry()].Key))
	}
	if pair.State() >= p.States() || action >= p.actions.Len() {
		return nil
	}
	return append(append(dst, p.states.Key(int32(pair.State()))...), p.actions.Key(int32(action))...)
}

// LackedState returns the key of a pair's state that the policy lacks, if it is among the first such that were met.
func (p *Policy) LackedState(pair Pair) (key []byte, known bool) {
	p.lacked.mutex.Lock()
	defer p.lacked.mutex.Unlock()
	key, known = p.lacked.keys[int32(pair.State())]
	return key, known
}

// lackedStates remembers some states that the policy lacks by their numbers, for messages.
type lackedStates struct {
	mutex sync.Mutex
	keys  map[int32][]byte
	bytes int
}

func (l *lackedStates) add(states *rowKeys, own int) {
	const maxBytes, entryBytes = 4 << 20, 64
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i, number := range states.numbers {
		if int(number) >= own && l.bytes < maxBytes && l.keys[number] == nil {
			l.keys[number] = slices.Clone(states.key(i))
			l.bytes += len(states.key(i)) + entryBytes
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

func (s *rowKeys) key(i int) []byte {
	from, to := column.Bounds(s.spans[i])
	return s.data[from:to]
}

// number looks the keys up, and reports whether it found all. Any other gets a number past the known ones
// from its hash, so that it takes no memory, and has the same number in every shard.
func (s *rowKeys) number(known *index.Bytes) (foundAll bool) {
	known.FindAll(s.numbers, s.data, s.spans)
	foundAll = true
	for i, number := range s.numbers {
		if number < 0 {
			s.numbers[i] = int32(known.Len()) + int32(xxh3.Hash(s.key(i))>>34)
			foundAll = false
		}
	}
	return foundAll
}

// UnknownState stands in for the probability in a state that the policy lacks.
const UnknownState = -1

// Finder looks rows up in a policy. Each goroutine has its own.
type Finder struct {
	Policy *Policy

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
	if !f.states.number(&p.states) {
		p.lacked.add(&f.states, p.States())
	}
	f.actions.number(&p.actions)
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
