package ledger

import (
	"context"
	"encoding/json"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// calendarBlock counts a result's rows by day, so that a merge finds the clock that one run would.
const calendarBlock = "calendar"

// StoreCalendar adds a calendar to an annex.
func StoreCalendar(annex *sink.Annex, calendar episode.Calendar) error {
	encoded, err := json.Marshal(calendar)
	if err != nil {
		return err
	}
	return annex.Add(calendarBlock, 0, encoded)
}

// Clock joins the calendar of a log with those of earlier results, and returns the clock of them all.
// It also returns the calendar for the job's result, which is nil if a result of version 1 has brought only its clock.
func Clock(ctx context.Context, log episode.Calendar, priors []*Prior) (clock int64, own episode.Calendar, err error) {
	all, own := episode.Calendar{}, episode.Calendar{}
	all.Merge(log)
	own.Merge(log)
	clock = episode.NoClock
	for _, p := range priors {
		if len(p.BlocksOf(calendarBlock)) == 0 && p.Header.Clock != nil {
			clock = max(clock, *p.Header.Clock)
		}
		err := p.ReadKind(ctx, calendarBlock, func(data []byte) error {
			var calendar episode.Calendar
			if err := json.Unmarshal(data, &calendar); err != nil {
				return p.Damaged(err)
			}
			all.Merge(calendar)
			if p.Taken {
				own.Merge(calendar)
			}
			return nil
		})
		if err != nil {
			return 0, nil, err
		}
	}
	if clock != episode.NoClock {
		own = nil
	}
	return max(clock, all.Clock()), own, nil
}
