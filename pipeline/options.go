// Package pipeline turns logs of episodes into tables of values. Run, Merge and
// Update are the commands of the same names: the batch program calls these very functions.
package pipeline

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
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
	Settings = sink.Settings
	// Roles says what a log's columns mean.
	Roles = reader.Roles
	// Choices says what to do about findings.
	Choices = episode.Choices
	// Duration is a time.Duration.
	Duration = spec.Duration
)

// Options describes a job. Each field means what the flag of that name does, and may be left at its zero value.
type Options struct {
	// Inputs holds files, folders or globs, local or s3://bucket/key.
	Inputs []string
	// Records is read in place of Inputs. The caller releases it.
	Records array.RecordReader
	// Output is where the result is written, if anywhere.
	Output      string
	EpisodesOut string

	Settings

	Partial          bool
	Shard            Shard
	NoAnnex          bool
	DistinctEpisodes bool
	OnLate           string
	OnChanged        string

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

// The choices for an object that has changed, or seems to have moved.
const skip, takeAsNew = "skip", "new"

func oneOf(flag, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fault.Usage("--%s is %q; it must be %s", flag, value, strings.Join(allowed, " or "))
}

// rule is a usage error if broken is set.
func rule(broken bool, format string, args ...any) error {
	if broken {
		return fault.Usage(format, args...)
	}
	return nil
}

// check finds what is wrong with each option by itself.
func (o *Options) check() error {
	gamma := *cmp.Or(o.Gamma, new(1.0))
	return cmp.Or(
		rule(len(o.Inputs) == 0 && o.Records == nil, "no input was given"),
		rule(len(o.Inputs) > 0 && o.Records != nil, "give Inputs or Records, not both"),
		rule(slices.Contains(o.Inputs, ""), "an input is empty"),
		rule(!(gamma >= 0 && gamma <= 1), "--gamma is %v; it must be from 0 to 1", gamma),
		rule(!(o.Alpha >= 0 && o.Alpha <= 1), "--alpha is %v; it must be above 0 and at most 1", o.Alpha),
		rule(math.IsNaN(o.Initial) || math.IsInf(o.Initial, 0), "--initial must be a finite number"),
		rule(o.Idle < 0 || o.Idle > maxDuration, "--idle must be above zero and at most ten years"),
		rule(o.KeepIDs < 0 || o.KeepIDs > maxDuration, "--keep-ids must be above zero and at most ten years"),
		rule(o.Shard != Shard{} && (o.Shard.Index < 0 || o.Shard.Index >= o.Shard.Count || o.Shard.Count > maxShards),
			"--shard is %d/%d; it must be I/N with I from 0 to N-1, and N at most %d", o.Shard.Index, o.Shard.Count, maxShards),
		rule(o.EpisodesOut != "" && (o.Partial || o.Shard.Count > 0), "--episodes-out needs the whole log; a partial result would list only some episodes"),
		rule(o.EpisodesOut != "" && filepath.Clean(o.EpisodesOut) == filepath.Clean(o.Output), "--episodes-out and --output name the same file"),
		oneOf("visit", o.Visit, sink.FirstVisit, sink.EveryVisit),
		oneOf("method", o.Method, sink.MonteCarlo, sink.TD),
		oneOf("weighting", o.Weighting, sink.Weighted, sink.Ordinary),
		oneOf("on-truncated", o.OnTruncated, episode.End, episode.Drop, episode.Bootstrap),
		oneOf("on-unfinished", o.OnUnfinished, episode.End, episode.Drop, episode.Bootstrap),
		oneOf("on-invalid", o.OnInvalid, episode.Drop),
		oneOf("on-repeat", o.OnRepeat, episode.Keep, episode.Drop),
		oneOf("final-flag", o.FinalFlag, episode.Before, episode.Last),
		oneOf("on-late", o.OnLate, episode.Drop),
		oneOf("on-changed", o.OnChanged, skip, takeAsNew),
	)
}

const (
	maxDuration = Duration(10 * 366 * 24 * 3600e9)
	maxShards   = 1 << 20
)

// settle checks that settings go together in that mode, and fills in their defaults.
func settle(s *Settings, mode episode.Mode) (err error) {
	err = cmp.Or(
		rule(s.FinalFlag != "" && !s.FinalRow && !s.RewardOnArrival, "--final-flag needs --final-row"),
		rule(s.Initial != 0 && s.Alpha == 0, "--initial needs --alpha"),
		rule(s.Policy == "" && (s.Weighting != "" || s.Propensity != ""), "--weighting and --propensity need --policy"),
		rule(s.Policy != "" && s.Alpha > 0, "--policy and --alpha cannot be used together"),
		rule(s.Bootstraps() && (s.Policy != "" || s.Alpha > 0), "--method td and bootstrap cannot be used with --policy or --alpha"),
		rule(s.Bootstraps() && mode != episode.Finish, "--method td and bootstrap need the whole log, so they work only in a plain run"),
		rule(s.Method == sink.TD && s.Visit == sink.FirstVisit, "--method td learns from every visit; leave out --visit first"),
		rule(s.Alpha > 0 && mode == episode.Partial, "--alpha depends on the order of episodes, so it works in run and update, and not across shards"),
		rule(s.CarryAll && mode == episode.Nightly, "--carry-all is for shards; update would never count anything"),
	)
	if s.Method == sink.TD {
		s.Visit = sink.EveryVisit
	}
	s.Gamma, s.Visit, s.Method = cmp.Or(s.Gamma, new(1.0)), cmp.Or(s.Visit, sink.FirstVisit), cmp.Or(s.Method, sink.MonteCarlo)
	if s.Policy != "" {
		s.Weighting = cmp.Or(s.Weighting, sink.Weighted)
	}
	// The next update may run in another folder.
	if err == nil && mode == episode.Nightly && s.Policy != "" && !storage.Remote(s.Policy) {
		s.Policy, err = filepath.Abs(s.Policy)
	}
	return err
}
