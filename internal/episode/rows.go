// Package episode turns rows in any order into whole, checked episodes.
package episode

import (
	"bytes"
	"cmp"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// ID identifies an episode or a stream: a single number as itself in Low, and anything else by a 128-bit hash.
type ID struct{ High, Low uint64 }

// NullID is the id of rows that have none.
var NullID = ID{^uint64(0), ^uint64(0)}

// Hash decides an id's bucket. Results store open steps by it, so it is a part of their format.
func (id ID) Hash() uint64 { return index.Mix(id.Low ^ index.Mix(id.High)) }

// Compare orders ids.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.High, other.High), cmp.Compare(id.Low, other.Low))
}

// The columns of Rows. Results store their numbers.
const (
	Key    = iota // a code of package keys
	Reward        // a float64
	Flags
	RowRef // see NewRowRef
	Step
	Order // sorts as an int64; nanoseconds for a time
	Ratio // the target policy's probability over the logged one, as a float64
	columnCount
)

// The bits of Flags. Results store them.
const (
	Terminated = 1 << iota
	Truncated
	Filtered      // --where removed the row
	Final         // the row holds only a final state
	NoKey         // a part of the key is null or NaN
	NoOrder       // the order is null; in results of the first release, or the step
	Ragged        // the row's lists differ in length
	NoPolicy      // the policy lacks the state, or Ratio holds a target that is no probability
	BadPropensity // Ratio holds the propensity instead
	TooLate       // the row belongs to an episode that is counted; it is never stored
	_             // Filtered << 8; see flaggedBytes
	NoStep        // the step is null
	Continues     // so may the rows that go on from this one, as with TooLate

	ends      = Terminated | Truncated
	unordered = NoOrder | NoStep
)

// AsLogged stands for a Ratio of one at a step where the policy is the logged one, until the step has been counted.
const AsLogged = -1

const rowBits = 36

// The limits of a row reference.
const (
	MaxObjects    = 1 << (63 - rowBits)
	MaxObjectRows = 1 << rowBits
)

// NewRowRef packs an object's number and a row in it, so that references sort in input order.
func NewRowRef(object int, row int64) uint64 { return uint64(object)<<rowBits | uint64(row) }

// SplitRowRef undoes NewRowRef.
func SplitRowRef(ref uint64) (object int, row int64) {
	return int(ref >> rowBits), int64(ref & (MaxObjectRows - 1))
}

// Rows is steps as columns of words. A column that the log does not have is empty.
type Rows struct {
	Words [columnCount][]uint64
	// Extra holds further columns, which travel with the rows and take part only in the test for repeats.
	Extra [][]uint64
	// OrderKeys holds the order as a key, when one word cannot hold it.
	OrderKeys column.Vector
}

// width is the number of columns of words, the extra ones included.
func (r *Rows) width() int { return columnCount + len(r.Extra) }

// column returns column c, with the extra ones numbered from columnCount.
func (r *Rows) column(c int) *[]uint64 {
	if c < columnCount {
		return &r.Words[c]
	}
	return &r.Extra[c-columnCount]
}

// Len is the number of rows.
func (r *Rows) Len() int { return len(r.Words[Key]) }

// Floats views Reward or Ratio.
func (r *Rows) Floats(c int) []float64 { return unsafecast.Slice[float64](r.Words[c]) }

// Reset removes all rows, and keeps the memory.
func (r *Rows) Reset() {
	for c := range r.width() {
		words := r.column(c)
		*words = (*words)[:0]
	}
	r.OrderKeys.Reset(column.Type{Kind: column.Binary})
}

// reserve makes room for that many rows in all, in the columns that have any.
func (r *Rows) reserve(rows int) {
	for c := range r.width() {
		if words := r.column(c); len(*words) > 0 {
			*words = column.Room(*words, rows-len(*words))
		}
	}
}

// Append adds a copy of rows [from, to) of src.
func (r *Rows) Append(src *Rows, from, to int) {
	column.Grow(&r.Extra, len(src.Extra))
	for c := range src.width() {
		if words, own := *src.column(c), r.column(c); len(words) > 0 {
			*own = append(column.Room(*own, to-from), words[from:to]...)
		}
	}
	for i := from; i < to && src.OrderKeys.Len() > 0; i++ {
		r.OrderKeys.AppendBytes(src.OrderKeys.Bytes(i))
	}
}

// take sets r to the rows of src at picks. It shares the bytes of src's order keys.
func (r *Rows) take(src *Rows, picks []int32) {
	column.Grow(&r.Extra, len(src.Extra))
	for c := range src.width() {
		words, own := *src.column(c), r.column(c)
		*own = (*own)[:0]
		if len(words) > 0 {
			*own = column.Gather(*own, words, picks)
		}
	}
	r.OrderKeys.Words = r.OrderKeys.Words[:0]
	if src.OrderKeys.Len() > 0 {
		r.OrderKeys.Take(&src.OrderKeys, picks)
	}
}

// word returns a row's value in a column that may be absent.
func (r *Rows) word(c int, i int32) int64 {
	if len(r.Words[c]) == 0 {
		return 0
	}
	return int64(r.Words[c][i])
}

// CompareOrder is zero for two rows that are tied.
func (r *Rows) CompareOrder(a, b int32) int {
	if x, y := r.word(Order, a), r.word(Order, b); x != y {
		return cmp.Compare(x, y)
	}
	return r.compareOrderKeys(a, b)
}

func (r *Rows) compareOrderKeys(a, b int32) int {
	if r.OrderKeys.Len() == 0 {
		return 0
	}
	return bytes.Compare(r.OrderKeys.Bytes(int(a)), r.OrderKeys.Bytes(int(b)))
}

// compareValues is zero for rows that say the same, wherever they lie.
func (r *Rows) compareValues(a, b int32) int {
	for _, c := range [...]int{Flags, Key, Reward, Step, Ratio} {
		x, y := r.word(c, a), r.word(c, b)
		// The code of a null key means nothing, and -0 is 0.
		if c == Key && r.Words[Flags][a]&NoKey != 0 || c == Reward && x<<1 == 0 && y<<1 == 0 {
			continue
		}
		if x != y {
			return cmp.Compare(x, y)
		}
	}
	for _, words := range r.Extra {
		if words[a] != words[b] {
			return cmp.Compare(words[a], words[b])
		}
	}
	return 0
}
