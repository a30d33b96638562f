package episode

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// RowCounts accounts for every row, or for every step where rows hold lists:
// Read + CarriedIn = Counted + CarriedOut + Repeated + Filtered + Dropped.
type RowCounts struct {
	Read       int64 `json:"read"`
	CarriedIn  int64 `json:"carried_in"`
	Counted    int64 `json:"counted"`
	CarriedOut int64 `json:"carried_out"`
	Repeated   int64 `json:"repeated"`
	Filtered   int64 `json:"filtered"`
	Dropped    int64 `json:"dropped"`
	// Tied counts the rows with the same order as the one before, which input order placed.
	Tied int64 `json:"tied"`
	// AsLogged counts the steps in states that a policy of improve lacks, where it acts as the log does.
	AsLogged int64 `json:"as_logged,omitempty"`
}

// Add adds other's counts.
func (c *RowCounts) Add(other RowCounts) {
	c.Read += other.Read
	c.CarriedIn += other.CarriedIn
	c.Counted += other.Counted
	c.CarriedOut += other.CarriedOut
	c.Repeated += other.Repeated
	c.Filtered += other.Filtered
	c.Dropped += other.Dropped
	c.Tied += other.Tied
	c.AsLogged += other.AsLogged
}

// Cause is one kind of thing that stops a run until the user chooses.
type Cause int

// The causes.
const (
	WasTruncated Cause = iota
	NeverEnded
	Gap
	Conflict
	AfterEnd
	NullEpisode
	NullOrder
	NullKey
	NullReward
	RaggedLists
	Repeat
	Late
	LoneRow
	VaryingValue
	BadEpisodeValue
	Restart
	Reordered
	StepAgainstOrder
	Causes // how many there are
)

// FindingCount counts the cases of a cause, and locates the first in input order.
type FindingCount struct {
	Count  int64
	RowRef uint64
}

// Tally is what an assembler has seen.
type Tally struct {
	Rows RowCounts
	// These count episodes.
	Counted, Dropped, Filtered int64
	Findings                   [Causes]FindingCount
	// FlagBeforeFinalRow says that some episode had its end flag on the row before its last.
	FlagBeforeFinalRow bool
	// Of the episodes that may go on and have the flag on their last row, these count those taken for whole and those kept open.
	FlagOnFinalRow, Awaiting int64
	// Headless counts open episodes that lack only the first step, and LeastStep is where they start.
	Headless  int64
	LeastStep int64

	// SplitStarts counts the ids whose first rows lie in different files. RestartsAtTop says that a Restart is at the first row of both.
	SplitStarts   int64
	RestartsAtTop bool
	FlatRewards   FlatRewards
	// IDs counts the ids, and LargestID the rows of the one that has the most.
	IDs       int64
	LargestID FindingCount
	// FilteredReward is the sum of the finite rewards of the rows that --where removed.
	FilteredReward float64
}

func (s *FindingCount) add(other FindingCount) {
	if other.Count > 0 && (s.Count == 0 || other.RowRef < s.RowRef) {
		s.RowRef = other.RowRef
	}
	s.Count += other.Count
}

// Add adds what another assembler has seen.
func (t *Tally) Add(other *Tally) {
	t.Rows.Add(other.Rows)
	t.Counted += other.Counted
	t.Dropped += other.Dropped
	t.Filtered += other.Filtered
	for cause, count := range other.Findings {
		t.Findings[cause].add(count)
	}
	t.FlagBeforeFinalRow = t.FlagBeforeFinalRow || other.FlagBeforeFinalRow
	t.FlagOnFinalRow += other.FlagOnFinalRow
	t.Awaiting += other.Awaiting
	t.addHeadless(other.Headless, other.LeastStep)
	t.SplitStarts += other.SplitStarts
	t.RestartsAtTop = t.RestartsAtTop || other.RestartsAtTop
	t.FlatRewards.Add(other.FlatRewards)
	t.IDs += other.IDs
	if other.LargestID.Count > t.LargestID.Count {
		t.LargestID = other.LargestID
	}
	t.addFilteredReward(other.FilteredReward)
}

// AddFilteredReward takes rows as they are read. It has no branch, as filters are unpredictable.
func (t *Tally) AddFilteredReward(rows *Rows) {
	const exponent = 0x7ff << 52
	rewards := rows.Words[Reward]
	var sum float64
	for i, flags := range rows.Words[Flags][:len(rewards)] {
		counts := column.Bit(flags&Filtered != 0) & column.Bit(rewards[i]&exponent != exponent)
		sum += math.Float64frombits(rewards[i] & -counts)
	}
	t.addFilteredReward(sum)
}

// addFilteredReward saturates, as JSON has no infinity.
func (t *Tally) addFilteredReward(sum float64) {
	t.FilteredReward = max(min(t.FilteredReward+sum, math.MaxFloat64), -math.MaxFloat64)
}

// Filter moves an episode that was counted to those that --where-episode removes.
func (t *Tally) Filter(e *Episode) {
	t.uncount(e)
	t.Filtered++
	t.Rows.Filtered += int64(e.Rows)
}

// Reject moves an episode that was counted to those that are dropped, for a cause.
func (t *Tally) Reject(e *Episode, cause Cause) {
	t.uncount(e)
	t.Dropped++
	t.Rows.Dropped += int64(e.Rows)
	t.Findings[cause].add(FindingCount{1, e.End.RowRef})
}

func (t *Tally) uncount(e *Episode) {
	t.Counted--
	t.Rows.Counted -= int64(e.Rows)
}

// TakeAsLogged counts the ratios that are AsLogged, and makes them one.
func (t *Tally) TakeAsLogged(ratios []float64) {
	for step, ratio := range ratios {
		if ratio == AsLogged {
			ratios[step] = 1
			t.Rows.AsLogged++
		}
	}
}

func (t *Tally) addHeadless(count, step int64) {
	if count > 0 && (t.Headless == 0 || step < t.LeastStep) {
		t.LeastStep = step
	}
	t.Headless += count
}
