package pipeline

import (
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// parseMaxDropped returns the percentage in a text such as "1%". Without a text, it is 100.
func parseMaxDropped(text string) (float64, error) {
	if text == "" {
		return 100, nil
	}
	number, isPercentage := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	if err != nil || !isPercentage && percent != 0 || !(percent >= 0 && percent <= 100) {
		return 0, fault.Usage("--max-dropped is %q; it must be a percentage from 0%% to 100%%, such as 1%%", text)
	}
	return percent, nil
}

// checkDropped stops a pass whose drop choices would drop more of its rows than --max-dropped allows.
func checkDropped(p *pass) error {
	limit, err := parseMaxDropped(p.plan.maxDropped)
	if err != nil {
		return err
	}
	counts := countPass(p)
	if p.plan.history == nil { // a merge answers for its inputs too
		counts = countAll(p.plan, &counts)
	}
	read := counts.Rows.Read + counts.Rows.CarriedIn
	dropped := counts.Rows.Dropped + p.tally.Findings[episode.Repeat].Count
	if 100*float64(dropped) <= limit*float64(read) {
		return nil
	}
	return fault.Data("%s of %s would be dropped (%.3g%%), which is over --max-dropped %s",
		Count(dropped, "row"), Count(read, "row"), 100*float64(dropped)/float64(read), p.plan.maxDropped)
}
