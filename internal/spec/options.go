package spec

import (
	"strings"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/textio"
)

// Command is a set of the commands that compute.
type Command uint8

// The commands.
const (
	Run Command = 1 << iota
	Inspect
	Merge
	Update
	Evaluate
	Annotate

	// readers read a log, estimators make a table of one, and mergers take results that may have open episodes.
	readers    = Run | Inspect | Update | Evaluate | Annotate
	estimators = Run | Update
	mergers    = readers | Merge
)

var commandNames = map[Command]string{Run: "run", Inspect: "inspect", Merge: "merge", Update: "update", Evaluate: "evaluate", Annotate: "annotate"}

func (c Command) String() string { return commandNames[c] }

// Option is a flag, a key of the config file, and the field whose JSON name is Name.
type Option struct {
	Name, Shorthand string
	// Commands are those that take it. The others refuse it.
	Commands Command
	// Usage is its line of help. A word in backquotes names its value.
	Usage   string
	Choices []string
	// Joined lets a flag whose field is one string be repeated. Its values are joined with commas.
	Joined bool
	// MayDiffer lets results be added up that differ in this setting.
	MayDiffer bool
}

// Topic is a group of options in the help.
type Topic struct {
	Title   string
	Options []Option
}

var endChoices = []string{episode.End, episode.Drop, episode.Bootstrap}

// Topics is the table of all options. A new option needs a row here and a field with its name.
var Topics = []Topic{
	{"What an episode is", []Option{
		{Name: "episode", Commands: readers, Usage: "`EXPR` that identifies an episode; none makes the input one stream"},
		{Name: "stream", Commands: readers, Usage: "`EXPR` that identifies rows that run on, such as a user's, to be cut at end flags and pauses"},
		{Name: "idle", Commands: readers, Usage: "end an episode at a pause longer than this `DURATION`"},
		{Name: "step", Commands: readers, Usage: "`EXPR` that counts up by one in an episode"},
		{Name: "order", Commands: readers, Usage: "`EXPR` to sort an episode's rows by, where there is no step"},
		{Name: "terminated", Commands: readers, Usage: "`EXPR` that says that the episode ended at this row"},
		{Name: "truncated", Commands: readers, Usage: "`EXPR` that says that a limit cut the episode at this row"},
		{Name: "event-id", Commands: readers, Usage: "`EXPR` that identifies an event; of an episode's rows with one id, only the first counts"},
		{Name: "window", Commands: readers, Usage: "count only the episodes whose last row lies in this `DURATION` of the log's last days, such as 28d"},
		{Name: "final-row", Commands: readers, Usage: "an episode's last row holds only its final state"},
		{Name: "steps", Commands: readers, Usage: "a row is an episode, with a step for each element of this `LIST`, or of NAME=EXPR"},
		{Name: "where", Commands: readers, Usage: "keep only the rows for which `EXPR` holds"},
		{Name: "where-episode", Commands: readers, Usage: "keep only the episodes for which `EXPR` holds, such as episode_length() > 1"},
	}},
	{"States and rewards", []Option{
		{Name: "state", Commands: readers, Usage: "`EXPR` for the state; a,b or a second --state makes a composite"},
		{Name: "features", Commands: estimators | Inspect | Annotate, Usage: "`EXPR` for features of a linear fit, in place of --state: numbers, text, lists or tiles(); may be repeated"},
		{Name: "action", Commands: readers, Usage: "`EXPR` for the action, which makes the table Q"},
		{Name: "reward", Commands: readers, Usage: "`EXPR` for the reward that followed the row's action; repeat it as NAME=EXPR for several metrics", Joined: true},
		{Name: "outcome", Commands: readers, Usage: "`EXPR` for a reward of the whole episode, given at its last step"},
		{Name: "by", Commands: estimators | Evaluate | Inspect | Annotate, Usage: "give values for each segment of episodes by this `EXPR`, and in total; may be repeated"},
		{Name: "reward-on-arrival", Commands: readers, Usage: "a row's reward belongs to the step into it"},
	}},
	{"Returns", []Option{
		{Name: "gamma", Commands: readers, Usage: "the discount, a `NUMBER` from 0 to 1 (default 1)"},
		{Name: "per", Commands: readers, Usage: "apply --gamma once for each `DURATION` of time, and not for each step"},
		{Name: "horizon", Commands: readers, Usage: "count only the rewards within this `LIMIT`: a number of steps, or a duration such as 30m"},
		{Name: "return", Commands: readers, Usage: "the `KIND` of return: sum (the default), max, or NAME=max for one metric"},
		{Name: "sign", Commands: readers, Usage: "`EXPR`, 1 or -1, that multiplies each step's return, as for the player to move"},
	}},
	{"Estimators", []Option{
		{Name: "method", Commands: estimators, Usage: "Monte Carlo (the default) or batch TD(0)", Choices: []string{MonteCarlo, TD}},
		{Name: "visit", Commands: estimators | Annotate, Usage: "which visits of an episode count (default first)", Choices: []string{FirstVisit, EveryVisit}},
		{Name: "alpha", Commands: estimators, Usage: "track a changing system with this constant step `SIZE`"},
		{Name: "initial", Commands: estimators, Usage: "the `VALUE` that --alpha starts from"},
		{Name: "ridge", Commands: estimators, Usage: "the penalty on the weights of --features, a `NUMBER` relative to each one's variance (default 1e-8)"},
		{Name: "unit", Commands: estimators | Evaluate, Usage: "`EXPR` for what was sampled independently, such as the user, for stderr and the interval (default the stream with --idle, else none)"},
	}},
	{"Annotations", []Option{
		{Name: "values", Commands: Annotate, Usage: "take the settings and the values from this `RESULT`, a table or a linear fit"},
		{Name: "lambda", Commands: Annotate, Usage: "give generalised advantages, with this `NUMBER` from 0 to 1"},
		{Name: "copy", Commands: Annotate, Usage: "add these `COLUMNS` of the log, as in a,b"},
	}},
	{"Another policy", []Option{
		// Policies are compared by their digests, not by their paths.
		{Name: "policy", Commands: estimators | Evaluate, Usage: "estimate for the policy in this Parquet `FILE`, by importance sampling", MayDiffer: true},
		{Name: "target", Commands: estimators | Evaluate, Usage: "`EXPR` for the probability that another policy gives the logged action, in place of --policy"},
		{Name: "propensity", Commands: estimators | Evaluate, Usage: "`EXPR` for the probability with which the logged action was taken"},
		{Name: "weighting", Commands: estimators, Usage: "the kind of importance sampling (default weighted)", Choices: []string{Weighted, Ordinary}},
		{Name: "clip", Commands: estimators | Evaluate, Usage: "cap importance weights at this `NUMBER`"},
		{Name: "in-sample", Commands: Evaluate | Merge, Usage: "evaluate a policy even on the episodes that it or --q was made from", MayDiffer: true},
	}},
	{"When the log needs a choice", []Option{
		{Name: "on-truncated", Commands: mergers, Usage: "what to do with truncated episodes", Choices: endChoices},
		{Name: "on-unfinished", Commands: mergers, Usage: "what to do with episodes that have no end flag", Choices: endChoices},
		{Name: "on-invalid", Commands: mergers, Usage: "what to do with episodes that have gaps, conflicts or nulls", Choices: []string{episode.Drop}},
		{Name: "on-repeat", Commands: mergers, Usage: "what to do with equal rows in a log without steps", Choices: []string{episode.Keep, episode.Drop}},
		{Name: "on-restart", Commands: mergers, Usage: "what to do with ids that start at the same order in two files", Choices: []string{episode.Join}},
		{Name: "max-dropped", Commands: mergers, Usage: "stop before writing if the choices would drop more than this `SHARE` of the rows, such as 1%"},
		{Name: "final-flag", Commands: mergers, Usage: "with --final-row, which row has the end flag, where the log cannot tell", Choices: []string{episode.Before, episode.Last}},
	}},
	{"Night by night", []Option{
		{Name: "dry-run", Commands: Update, Usage: "read only the new files, say what else would be read and why, and write nothing"},
		{Name: "rebuild", Commands: Update, Usage: "start again from the listed files, with the stored settings and any that are given, such as --window none"},
		{Name: "on-gone", Commands: Update, Usage: "what to do, this time, with the episodes of files that are no longer listed (default keep, and forget in a table)", Choices: []string{"keep", "forget"}},
		{Name: "on-late", Commands: Update, Usage: "what to do, this time, with late rows whose days cannot be recomputed, as files are gone", Choices: []string{episode.Drop}},
		{Name: "on-changed", Commands: Update, Usage: "this time, skip changed files whose days cannot be recomputed; or count new files that share rows with a gone file as new, or as its rewrite", Choices: []string{"skip", "new", "rewrite"}},
		{Name: "keep-ids", Commands: Update, Usage: "keep the ids of counted episodes for this `DURATION` of the log's time (default 7d with --idle or --stream, and else for good)", MayDiffer: true},
	}},
	{"CSV and JSON lines", []Option{
		// Results are compared by the types that their columns took.
		{Name: "type", Commands: readers, Usage: "`COLUMN=TYPE` in place of the inferred type: " + strings.Join(textio.TypeNames, ", "), MayDiffer: true},
	}},
	{"Delta and Iceberg tables", []Option{
		{Name: "snapshot", Commands: readers, Usage: "read the version, snapshot, branch or tag with this `ID`, not the current one"},
	}},
	{"Shards", []Option{
		{Name: "shard", Commands: Run | Merge | Evaluate, Usage: "do part `I/N` of the job, with I from 0, for batch merge to finish"},
		{Name: "partial", Commands: Run | Merge | Evaluate, Usage: "carry the episodes that may go on elsewhere, for a later merge"},
		{Name: "first-step", Commands: Run | Update | Evaluate, Usage: "the step `NUMBER` with which a whole episode starts", MayDiffer: true},
		{Name: "carry-all", Commands: Run | Evaluate, Usage: "carry every episode, so that batch merge can drop redelivered ones", MayDiffer: true},
		{Name: "distinct-episodes", Commands: Merge, Usage: "equal ids in different results are different episodes"},
	}},
	{"Output", []Option{
		{Name: "output", Shorthand: "o", Commands: Run | Merge | Update | Evaluate | Annotate, Usage: "write the result to this `FILE` or s3:// URL"},
		{Name: "episodes-out", Commands: Run, Usage: "also write each episode's length and return to this `FILE`"},
		{Name: "no-annex", Commands: Run | Merge | Evaluate, Usage: "leave out what a later merge would need"},
	}},
}
