package keys

import (
	"math/bits"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// A Numberer starts again once it has this many keys, or bytes of them.
const (
	maxNumbers = 1 << 17
	maxBytes   = 12 << 20
)

// Numberer gives rows with the same key the same small number, so that what is costly to learn of a key can be
// kept by number. Each goroutine has its own. The zero value is ready to use.
//
// It numbers each part's values, a dictionary once, and then pairs of numbers. So a row costs a lookup of one word for each part.
type Numberer struct {
	// Numbers has one for each row. Fresh lists a row for each number that is new, or now stands for another key.
	Numbers, Fresh []int32

	parts []part
	pairs []pairs
	// seen has an entry for each number, and unseen counts those that no row has had, as a dictionary may hold any.
	seen   []bool
	unseen int
	// served counts the rows since it last started again. bypass is the number of rows that will still be taken for new, without a lookup.
	served, bypass int
}

// Number takes the next rows, and reports whether all that was kept by number may go.
func (n *Numberer) Number(columns []*column.Vector) (forgot bool) {
	if n.parts == nil || n.isFull() {
		n.restart(len(columns))
	}
	rows := columns[0].Len()
	forgot = len(n.seen) == 0
	if n.bypass > 0 {
		n.bypass -= rows
		n.Fresh = column.Sequence(n.Fresh, 0, rows)
		n.Numbers = n.Fresh
		return forgot
	}
	n.served += rows
	n.Numbers = n.parts[0].number(columns[0])
	n.Fresh = n.Fresh[:0]
	count := n.parts[0].count()
	for p := range n.pairs {
		next := &n.parts[p+1]
		seconds := next.number(columns[p+1])
		n.pairs[p].number(n.Numbers, seconds, next.count())
		count = len(n.pairs[p].index.Keys)
	}
	n.unseen += count - len(n.seen)
	seen := column.Grow(&n.seen, count)
	if n.unseen == 0 {
		return forgot
	}
	for row, number := range n.Numbers {
		if !seen[number] {
			seen[number] = true
			n.Fresh = append(n.Fresh, int32(row))
		}
	}
	n.unseen -= len(n.Fresh)
	return forgot
}

func (n *Numberer) isFull() bool {
	var size int64
	for i := range n.parts {
		size += n.parts[i].bytes.Size()
	}
	return len(n.seen) > maxNumbers || size > maxBytes
}

func (n *Numberer) restart(parts int) {
	held := len(n.seen)
	seldomRepeated := n.served < held+held/4
	*n = Numberer{parts: make([]part, parts), pairs: make([]pairs, parts-1)}
	if seldomRepeated { // numbering such keys only costs time
		n.bypass = 32 * maxNumbers
	}
}

// Learn keeps in known, by number, what has been learned of each of the numberer's fresh rows.
func Learn[T any](known *[]T, n *Numberer, learned []T) {
	all := column.Grow(known, max(len(n.seen), len(n.Fresh)))
	for i, row := range n.Fresh {
		all[n.Numbers[row]] = learned[i]
	}
}

type part struct {
	words index.Words
	bytes index.Bytes
	// entries holds the number of each entry of dict.
	dict             *column.Vector
	entries, numbers []int32
	key              []byte
	flat             column.Vector
	spans            []uint64
}

// pairs numbers pairs of numbers. While those are small, a grid stands before the index.
type pairs struct {
	index index.Words
	// grid holds a pair's number plus one, at first<<shift | second.
	grid  []int32
	shift int
}

const maxGrid = 1 << 18

// number replaces each of firsts with the number of its pair. All seconds are below count.
func (p *pairs) number(firsts, seconds []int32, count int) {
	if shift := bits.Len(uint(count)); shift != p.shift {
		p.grid = p.grid[:0]
		p.shift = shift
	}
	for i := p.lookUp(firsts, seconds); i < len(firsts); i += 1 + p.lookUp(firsts[i+1:], seconds[i+1:]) {
		at := int(firsts[i])<<p.shift | int(seconds[i])
		firsts[i] = p.index.Add(uint64(firsts[i])<<32 | uint64(seconds[i]))
		if at < maxGrid {
			column.Grow(&p.grid, at+1)[at] = firsts[i] + 1
		}
	}
}

// lookUp stops at the first pair that the grid lacks. With no call in it, the loop keeps all it needs in registers.
func (p *pairs) lookUp(firsts, seconds []int32) int {
	grid, shift := p.grid, p.shift&63
	for i, second := range seconds[:len(firsts)] {
		at := uint(firsts[i])<<shift | uint(second)
		if at >= uint(len(grid)) || grid[at] == 0 {
			return i
		}
		firsts[i] = grid[at] - 1
	}
	return len(firsts)
}

func (p *part) count() int { return len(p.words.Keys) + p.bytes.Len() }

func (p *part) number(v *column.Vector) []int32 {
	if v.Dict == nil {
		p.numbers = p.numberFlat(p.numbers, v)
		return p.numbers
	}
	if p.dict != v.Dict {
		p.dict = v.Dict
		p.entries = p.numberFlat(p.entries, v.Dict)
	}
	p.numbers = column.Gather(p.numbers, p.entries, v.Index)
	return p.numbers
}

func (p *part) numberFlat(numbers []int32, v *column.Vector) []int32 {
	numbers = column.Resize(numbers, v.Len())
	switch {
	case v.Type.IsWord():
		numbers = p.words.AddAll(numbers, v.Words)
	case v.Type.IsBytes():
		p.bytes.AddAll(numbers, v.Data, v.Words)
	case v.Type.Elem().IsWord():
		// A number needs to be the same only for the same key, so the words serve as they lie.
		elems := unsafecast.Slice[byte](v.Elems.Flat(&p.flat).Words)
		p.spans = column.Resize(p.spans, len(numbers))
		for i, span := range v.Words {
			p.spans[i] = 8 * span // both ends
		}
		p.bytes.AddAll(numbers, elems, p.spans)
	default:
		for i := range numbers {
			p.key = v.AppendKey(p.key[:0], i)
			numbers[i] = p.bytes.Add(p.key)
		}
	}
	return numbers
}
