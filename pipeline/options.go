// Package pipeline turns logs of episodes into tables of values. Run, Merge and
// Update are the commands of the same names: the batch program calls these very functions.
package pipeline

import (
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// The classes of error, for errors.Is. Any other error is a failure of storage or the system, and worth a retry.
var (
	// ErrUsage says that the options are wrong.
	ErrUsage = fault.ErrUsage
	// ErrData says that the input is wrong, or needs a choice; see FindingsError.
	ErrData = fault.ErrData
)

type (
	// Settings is all that decides a table, given a log.
	Settings = spec.Settings
	// Roles says what a log's columns mean.
	Roles = spec.Roles
	// Choices says what to do about findings.
	Choices = episode.Choices
	// Duration is a time.Duration.
	Duration = spec.Duration
)

// Options describes a job. Each field means what the flag of that name does, and may be left at its zero value.
// A command refuses the options that it does not use.
type Options struct {
	// Inputs holds files, folders, globs or tables, local or s3://bucket/key.
	Inputs []string
	// Snapshot chooses what is read of the one input that is a Delta or Iceberg table.
	Snapshot string `json:"snapshot"`
	// Records is read in place of Inputs. The caller releases it.
	Records array.RecordReader
	// Output is where the result is written, if anywhere.
	Output      string `json:"output"`
	EpisodesOut string `json:"episodes-out"`

	Settings
	// Explicit names, as flags do, the settings that are given although they are zero. Update would otherwise keep their last values.
	Explicit []string

	Partial          bool   `json:"partial"`
	Shard            Shard  `json:"shard"`
	NoAnnex          bool   `json:"no-annex"`
	DistinctEpisodes bool   `json:"distinct-episodes"`
	OnLate           string `json:"on-late"`
	OnChanged        string `json:"on-changed"`
	OnGone           string `json:"on-gone"`
	Rebuild          bool   `json:"rebuild"`
	DryRun           bool   `json:"dry-run"`
	// MaxDropped is a percentage, such as "1%".
	MaxDropped string `json:"max-dropped"`

	Resources
	// Progress, if not nil, is called as work gets done, from one goroutine at a time.
	Progress func(Progress)
}

// Shard is part Index, from zero, of Count. The zero value is the whole.
type Shard struct{ Index, Count int }

// Progress says how far a job is.
type Progress struct {
	// Phase is "reading", "grouping" or "writing". Reading starts again if a guess at the log's order was wrong.
	Phase string
	// Done and Total are in a unit of the phase's own. Total is zero when it is not known.
	Done, Total int64
}

const maxShards = 1 << 20

// check finds what is wrong with the options, before anything is read.
func (o *Options) check(command spec.Command) error {
	if err := spec.CheckOptions(command, o); err != nil {
		return err
	}
	shard := o.Shard
	switch {
	case len(o.Inputs) == 0 && o.Records == nil:
		return fault.Usage("no input was given")
	case len(o.Inputs) > 0 && o.Records != nil:
		return fault.Usage("give Inputs or Records, not both")
	case slices.Contains(o.Inputs, ""):
		return fault.Usage("an input is empty")
	case o.Records != nil && command&(spec.Merge|spec.Update) != 0:
		return fault.Usage("%v does not take Records", command)
	case o.Records != nil && o.Snapshot != "":
		return fault.Usage("Records have no Snapshot")
	case o.Records != nil && shard.Count > 0:
		return fault.Usage("Records cannot be sharded; use Partial")
	case shard != Shard{} && (shard.Index < 0 || shard.Index >= shard.Count || shard.Count > maxShards):
		return fault.Usage("--shard is %d/%d; it must be I/N with I from 0 to N-1, and N at most %d", shard.Index, shard.Count, maxShards)
	case o.EpisodesOut != "" && o.forMerging():
		return fault.Usage("--episodes-out needs the whole log; a partial result would list only some episodes")
	case o.EpisodesOut != "" && filepath.Clean(o.EpisodesOut) == filepath.Clean(o.Output):
		return fault.Usage("--episodes-out and --output name the same file")
	case o.forMerging() && (o.NoAnnex || o.Output == ""):
		return fault.Usage("a partial result or a stage is only good for merging, so it needs --output and its annex")
	}
	if _, err := parseMaxDropped(o.MaxDropped); err != nil {
		return err
	}
	return o.CheckRanges()
}

// forMerging reports whether the result is only a part of a job.
func (o *Options) forMerging() bool { return o.Partial || o.Shard.Count > 0 }
