package pipeline

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/reader"
)

func notePassedFiles(ws *workspace, listing *reader.Listing) {
	if listing != nil && len(listing.Passed) > 0 {
		ws.note("skipped %s of another kind, such as %s", Count(int64(len(listing.Passed)), "file"), slices.Min(listing.Passed))
	}
}

// addNotes notes what a pass has seen that is no finding, but may surprise.
func addNotes(ctx context.Context, p *pass) {
	ws := p.ws
	t := &p.tally
	notePassedFiles(ws, p.plan.listing)
	noteRowsPastWindow(p)
	noteThinEvidence(p)
	if share := t.DominantShare(); share > 0 {
		ws.note("one id holds %.0f%% of the rows, from %s; if it is a bot or a default value, remove it with --where", 100*share, example(ctx, p, t.LargestID.RowRef))
	}
	if t.Awaiting > t.Counted && p.rules.FinalFlag == "" {
		ws.note("%s with an end flag stayed open, in case a final row follows; if the flag is on the final row, use --final-flag last", Count(t.Awaiting, "episode"))
	}
	if t.Headless > max(t.Counted, 1) {
		ws.note("%s with an end flag stayed open for lack of step %d; if steps start at %d, use --first-step %[3]d",
			Count(t.Headless, "episode"), p.rules.FirstStep, t.LeastStep)
	}
}

// noteSnapshots says what was read of each table, so that the job can be repeated with --snapshot.
func noteSnapshots(ws *workspace, listing *reader.Listing) {
	for _, table := range listing.Tables {
		switch {
		case table.Guessed != "":
			ws.note("read snapshot %s of the Iceberg table by its newest metadata file, %s; only its catalog knows whether that was committed", table.Snapshot, table.Guessed)
		case table.Snapshot != "":
			ws.note("read snapshot %s of the %s table %s", table.Snapshot, table.Format, table.Root)
		}
	}
}
