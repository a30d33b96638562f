// Package sink writes results as Parquet and reads them back. docs/format.md describes the format.
package sink

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/internal/overlap"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// FormatVersion is the version of the format that this release writes, and the newest that it reads.
const FormatVersion = 2

// The kinds of file that have a header.
const (
	Values      = "values"
	Episodes    = "episodes"
	Policy      = "policy"
	Evaluation  = "evaluation"
	Linear      = "linear"
	Annotations = "annotations"
)

// IsResult reports whether files of a kind are those that run, merge and update write: a table of values, or a linear fit.
func IsResult(kind string) bool { return kind == Values || kind == Linear }

const checksumKey = spec.FooterKey + ".checksum"

// Header is what a file's footer says about it.
type Header struct {
	Format   int           `json:"format"`
	Kind     string        `json:"kind"`
	Settings spec.Settings `json:"settings,omitzero"`
	Summary  Summary       `json:"summary,omitzero"`

	spec.Schema
	Observed
	// MadeFrom holds, in an evaluation, the samples of the episodes from which its policy and its action values were made, by flag.
	MadeFrom map[string]overlap.Sample `json:"made_from,omitempty"`
	// Columns names the optional columns of a table of values, which its estimator chose.
	Columns []string `json:"columns,omitempty"`
	// Details is what the estimator has to say beside its table.
	Details json.RawMessage `json:"details,omitempty"`
	// Semantics is the oldest version of the expression semantics by which any of the rows were read.
	Semantics int `json:"semantics,omitempty"`

	// FlatRewards is the evidence so far that an inferred reward is an outcome.
	FlatRewards episode.FlatRewards `json:"flat_rewards,omitzero"`

	// Clock is the latest time on the log's last day, and Forgotten the latest of any id that has expired.
	Clock     *int64 `json:"clock,omitempty"`
	Forgotten *int64 `json:"forgotten,omitempty"`

	Partial   bool       `json:"partial,omitempty"`
	ShardSets []ShardSet `json:"shares,omitempty"`
	Nightly   *Nightly   `json:"nightly,omitempty"`
	Annex     *Extent    `json:"annex,omitempty"`
}

// Summary accounts for all that went into a result.
type Summary struct {
	Rows     episode.RowCounts `json:"rows"`
	Episodes EpisodeCounts     `json:"episodes"`
	// Keys is the number of rows of the table.
	Keys    int64               `json:"keys"`
	Objects int                 `json:"objects"`
	Returns histogram.Histogram `json:"returns"`
	Lengths histogram.Histogram `json:"lengths"`
	// FilteredReward is the sum of the rewards of the rows that --where removed.
	FilteredReward float64 `json:"filtered_reward,omitempty"`
}

// EpisodeCounts counts episodes. Truncated, Unfinished and Invalid ones are also among Counted or Dropped.
type EpisodeCounts struct {
	Counted int64 `json:"counted"`
	Dropped int64 `json:"dropped"`
	// Filtered counts those that --where-episode removed.
	Filtered   int64 `json:"filtered,omitempty"`
	Truncated  int64 `json:"truncated"`
	Unfinished int64 `json:"unfinished"`
	Invalid    int64 `json:"invalid"`
}

// Add adds the rows and episodes of another summary.
func (s *Summary) Add(other *Summary) {
	s.Rows.Add(other.Rows)
	s.Episodes.Counted += other.Episodes.Counted
	s.Episodes.Dropped += other.Episodes.Dropped
	s.Episodes.Filtered += other.Episodes.Filtered
	s.Episodes.Truncated += other.Episodes.Truncated
	s.Episodes.Unfinished += other.Episodes.Unfinished
	s.Episodes.Invalid += other.Episodes.Invalid
	s.FilteredReward = max(min(s.FilteredReward+other.FilteredReward, math.MaxFloat64), -math.MaxFloat64) // JSON has no infinity
	s.Returns.Merge(&other.Returns)
	s.Lengths.Merge(&other.Lengths)
}

// The kinds of ShardSet.
const (
	Shards = "shard"
	Stages = "stage"
)

// ShardSet says which parts of a divided job a result holds.
type ShardSet struct {
	Kind string `json:"kind"`
	// Of is a digest of the job's input, on which all parts must agree.
	Of    string `json:"of"`
	Count int    `json:"count"`
	Have  []int  `json:"have"`
}

// Lack says what a table does not hold yet, or is "" if it is whole.
func (h *Header) Lack() string {
	if len(h.ShardSets) > 0 {
		set := h.ShardSets[len(h.ShardSets)-1]
		return fmt.Sprintf("this result holds %d of %d %ss; merge it with the rest", len(set.Have), set.Count, set.Kind)
	}
	if open := h.Summary.Rows.CarriedOut; open > 0 {
		return humanize.Comma(open) + " rows of open episodes are carried, and are not in the table"
	}
	return ""
}

// Timed reports whether the rows have times.
func (h *Header) Timed() bool { return len(h.Order) > 0 && h.Order[0].IsInstant() }

// Nightly marks a result that update made.
type Nightly struct {
	// Revision goes up with each update that takes anything out of the result.
	Revision int `json:"revision,omitempty"`
	// Applied is, in version 1, when the last episode ended that a constant alpha has applied.
	Applied *episode.Moment `json:"applied,omitempty"`
	// FindsOrder says that no --order was given, so that a run would sort lists of steps by any list of times.
	FindsOrder bool `json:"finds_order,omitempty"`
	// MaxDropped is remembered, as the choices that it guards are.
	MaxDropped string `json:"max_dropped,omitempty"`
	// AwaitFinalRow says that the log puts its end flags on the row before an episode's last.
	AwaitFinalRow bool `json:"await_final_row,omitempty"`
}

// Checksum is the form in which the format stores a digest of bytes.
func Checksum(data []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(data)) }

func (h *Header) metadata() (map[string]string, error) {
	h.Format = FormatVersion
	encoded, err := json.Marshal(h)
	return map[string]string{spec.FooterKey: string(encoded), checksumKey: Checksum(encoded)}, err
}

// ErrNotOurs says that a Parquet file has no header.
var ErrNotOurs = fault.Data("it is a Parquet file, but not a result of batch")

func parseHeader(metadata map[string]string) (*Header, error) {
	encoded, ok := metadata[spec.FooterKey]
	if !ok {
		return nil, ErrNotOurs
	}
	// A newer version may have changed anything else.
	var version struct{ Format int }
	if json.Unmarshal([]byte(encoded), &version) == nil && version.Format > FormatVersion {
		return nil, fault.Data("it has format version %d, and this release reads up to %d; upgrade batch", version.Format, FormatVersion)
	}
	if Checksum([]byte(encoded)) != metadata[checksumKey] {
		return nil, fault.Data("its footer is damaged: it fails its checksum")
	}
	h := new(Header)
	if err := json.Unmarshal([]byte(encoded), h); err != nil {
		return nil, fault.Data("its footer is damaged: %w", err)
	}
	migrate(h)
	return h, nil
}
