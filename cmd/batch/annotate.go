package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

func (a *app) annotate() *cobra.Command {
	c := &cobra.Command{
		Use:   "annotate INPUT... [-o OUT]",
		Short: "Give each step of a log its return, value and advantage",
		Long: `Write a row for each counted step, in input order, with its return, value and
advantage. The value is that of the step's state in the log's other episodes,
or comes from the table or the linear fit that --values names.

` + rolesHelp,
		Example: `  batch annotate logs --gamma 0.99 --copy action -o steps.parquet
  batch annotate rollouts --state prompt_id --outcome score -o advantages.parquet
  batch annotate new-logs --values values.parquet --lambda 0.95 -o scored.parquet`,
	}
	a.formatFlag(c)
	return a.compute(c, spec.Annotate, pipeline.Annotate)
}

// describeMethod says how the values of a result were estimated.
func describeMethod(s *pipeline.Summary) string {
	if s.Kind != sink.Annotations {
		return s.Settings.Estimator()
	}
	method := s.Settings.Estimator() + ", with each step's own episode left out"
	if s.Settings.Values != "" {
		method = "the values of " + display.Safe(s.Settings.Values)
	}
	if lambda := s.Settings.Lambda; lambda != nil {
		method += fmt.Sprint("; generalised advantages, lambda ", *lambda)
	}
	return method
}

// addHeldOut adds the held-out errors of a linear fit.
func (l *lines) addHeldOut(kind string, details json.RawMessage) {
	const most = 10
	var fit estimate.LinearDetails
	if kind != sink.Linear || json.Unmarshal(details, &fit) != nil {
		return
	}
	for _, e := range fit.HeldOut[:min(len(fit.HeldOut), most)] {
		labels := ""
		if len(e.Labels) > 0 {
			labels = display.Safe(strings.TrimSpace(strings.Join(e.Labels, " "))) + ": "
		}
		l.add("held out", "%smean squared error %.4g, and %.4g for a constant, on %s", labels, e.Error, e.Constant, pipeline.Count(e.Steps, "step"))
	}
	if rest := len(fit.HeldOut) - most; rest > 0 {
		l.add("held out", "and %d more, which --json gives", rest)
	}
}
