package pipeline

import (
	"encoding/json"
	"time"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// Summary is the account of a job, as --json prints it.
type Summary struct {
	// Kind is that of the table's header.
	Kind     string   `json:"-"`
	Output   string   `json:"output,omitempty"`
	Settings Settings `json:"settings"`
	// The counts cover the whole result. After Update they cover that update, and Total has the whole.
	sink.Summary
	Total *sink.Summary `json:"total,omitempty"`
	// Details is what the estimator has to say beside its table. For a merge of evaluations, it is an Evaluation.
	Details json.RawMessage `json:"details,omitempty"`
	// ByUnit says that units were the samples for standard errors and intervals, and not episodes.
	ByUnit bool `json:"by_unit,omitempty"`
	// Partial says that open episodes were carried, and are not in the table.
	Partial bool `json:"partial"`
	// UpToDate says that Update found nothing new, and wrote nothing.
	UpToDate bool `json:"up_to_date,omitempty"`
	// Changes is what Update has found in the log. DryRun says that it has only looked.
	Changes *Changes `json:"update,omitempty"`
	DryRun  bool     `json:"dry_run,omitempty"`
	// Shuffled says that all rows had to be grouped by episode first.
	Shuffled     bool     `json:"shuffled"`
	BytesRead    int64    `json:"bytes_read"`
	BytesWritten int64    `json:"bytes_written"`
	BytesSpilled int64    `json:"bytes_spilled"`
	Seconds      float64  `json:"seconds"`
	Notes        []string `json:"notes,omitempty"`
}

func newSummary(ws *workspace, p *plan, h *sink.Header, counts sink.Summary) Summary {
	return Summary{
		Kind: h.Kind, Output: p.location, Settings: h.Settings, Summary: counts, Details: h.Details, ByUnit: h.ByUnit(), Partial: h.Partial, Notes: ws.notes,
		BytesRead: ws.store.read.Load(), BytesWritten: ws.store.written.Load(), Seconds: time.Since(ws.started).Seconds(),
	}
}

// countLanes accounts for what some lanes have seen.
func countLanes(lanes []*lane) sink.Summary {
	var t episode.Tally
	for _, l := range lanes {
		t.Add(&l.tally)
	}
	s := sink.Summary{Rows: t.Rows, FilteredReward: t.FilteredReward, Episodes: sink.EpisodeCounts{
		Counted: t.Counted, Dropped: t.Dropped, Filtered: t.Filtered,
		Truncated: t.Findings[episode.WasTruncated].Count, Unfinished: t.Findings[episode.NeverEnded].Count,
	}}
	for _, cause := range []episode.Cause{episode.Gap, episode.Conflict, episode.AfterEnd, episode.NullOrder, episode.NullKey, episode.NullReward, episode.RaggedLists, episode.VaryingValue, episode.BadEpisodeValue} {
		s.Episodes.Invalid += t.Findings[cause].Count
	}
	for _, l := range lanes {
		s.Returns.Merge(&l.returns)
		s.Lengths.Merge(&l.lengths)
	}
	return s
}

// countPass accounts for what a pass itself has seen.
func countPass(p *pass) sink.Summary {
	s := countLanes(p.lanes())
	s.Rows.Read = p.tally.Rows.Read
	for _, o := range p.plan.objects() {
		if o.From < o.To {
			s.Objects++
		}
	}
	return s
}

// countAll adds to the counts of a pass those of the plan's priors.
func countAll(p *plan, own *sink.Summary) (total sink.Summary) {
	total.Add(own)
	for _, prior := range p.priors {
		if prior.Taken {
			total.Add(&prior.Header.Summary)
		}
	}
	total.Objects = p.files.CountRead()
	// Rows carried between the inputs cancel out. Only one stage of a merge trades rows with other results.
	rows := &total.Rows
	open := rows.Read - rows.Counted - rows.Repeated - rows.Filtered - rows.Dropped
	rows.CarriedOut = max(open, own.Rows.CarriedOut)
	rows.CarriedIn = rows.CarriedOut - open
	return total
}
