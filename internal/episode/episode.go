package episode

import (
	"bytes"
	"cmp"
	"encoding/binary"
)

// Ending says how an episode ended.
type Ending uint8

// The endings.
const (
	EndedTerminated Ending = iota
	EndedTruncated
	EndedUnfinished
	EndedIdle
	EndedWithInput
)

func (e Ending) String() string {
	return [...]string{"terminated", "truncated", "unfinished", "idle", "end of input"}[e]
}

// Episode is a whole, checked episode. Its slices are valid only while it is being folded.
type Episode struct {
	ID ID
	// Unit is the hash of what was sampled independently, if that is not the episode.
	Unit uint64
	// An episode is folded once for each metric and segment. Both count from zero, and segment zero is the total.
	Metric, Segment int
	// Labels spells those two as the start of a key. It is empty if the key has no labels.
	Labels []byte
	// Rows is how many rows of the log it accounts for.
	Rows int
	// Keys, Rewards and Ratios have an entry for each step. Ratios is empty without a policy.
	Keys    []uint64
	Rewards []float64
	Ratios  []float64
	// Returns has the return from each step, unless plain gamma defines that. Discounts then has the factor from each step
	// to the next, if a return is its reward plus that multiple of the next return.
	Returns, Discounts []float64
	// Extra holds the extra columns, with an entry for each step and, if Cut is set, one for the state at the cut.
	Extra [][]uint64
	// Final holds the extra columns of a final row of the log, which is no step. It is empty if there is none.
	Final []uint64
	// If Rules.KeepRefs is, Refs locates each step, and Steps has its number if the log has those.
	Refs   []uint64
	Steps  []uint64
	Ending Ending
	// Cut says that the return goes on past the last step with the value of CutKey.
	Cut    bool
	CutKey uint64
	// End is when it ended: at its last row, or when the pause after that grew too long.
	End Moment
	// Stretch, unless zero, is the same for episodes that follow each other in the log with none between them.
	Stretch int64
}

// Series returns rewards, and a gamma under which their discounted sums are the episode's returns.
func (e *Episode) Series(gamma float64) ([]float64, float64) {
	if e.Returns != nil {
		return e.Returns, 0
	}
	return e.Rewards, gamma
}

// Moment is a point in the sequence of a log.
type Moment struct {
	Order    int64  `json:"order"`
	OrderKey []byte `json:"tail,omitempty"`
	RowRef   uint64 `json:"place"`
}

// Before compares by order, and then by place.
func (m *Moment) Before(other *Moment) bool {
	return cmp.Or(cmp.Compare(m.Order, other.Order), bytes.Compare(m.OrderKey, other.OrderKey), cmp.Compare(m.RowRef, other.RowRef)) < 0
}

// AppendKey adds bytes that sort as Before does.
func (m *Moment) AppendKey(dst []byte) []byte {
	dst = append(binary.BigEndian.AppendUint64(dst, uint64(m.Order)^1<<63), m.OrderKey...)
	return binary.BigEndian.AppendUint64(dst, m.RowRef)
}

// PolicyError says that a step cannot be weighted.
type PolicyError struct {
	RowRef, Key uint64
	// Unknown says that the policy lacks the state, or that its Probability is out of range. Otherwise that is the propensity.
	Unknown     bool
	Probability float64
}

func (*PolicyError) Error() string { return "a step cannot be weighted" }
