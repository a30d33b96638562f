package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// chooseLabels returns the prefix of the keys of one metric, in total over all segments.
func chooseLabels(ctx context.Context, q *sink.Result, metric string) ([]byte, error) {
	labels := column.New(column.Types(q.Header.Key[:q.Header.Labels])...)
	values := map[string]string{"by": "all"}
	metrics, err := listMetrics(ctx, q)
	if err != nil {
		return nil, err
	}
	switch {
	case slices.Contains(metrics, metric):
		values["metric"] = metric
	case metric == "" && len(metrics) == 1:
		values["metric"] = metrics[0]
	case len(metrics) > 0:
		return nil, fault.Usage("%s has the metrics %s; name the one to improve with --metric", q.Location, strings.Join(metrics, ", "))
	case metric != "":
		return nil, fault.Usage("%s has no metrics, so --metric does not apply", q.Location)
	}
	for i, v := range labels {
		v.AppendBytes([]byte(values[q.Header.Key[i].Name]))
	}
	return column.AppendRowKey(nil, labels, 0), nil
}

// listMetrics returns none for a result without named rewards.
func listMetrics(ctx context.Context, q *sink.Result) (metrics []string, err error) {
	if !q.Header.HasMetric() {
		return nil, nil
	}
	err = q.Scan(ctx, func(columns []*column.Vector) error {
		for i := range columns[0].Len() {
			if len(metrics) == 0 || metrics[len(metrics)-1] != string(columns[0].Bytes(i)) {
				metrics = append(metrics, string(columns[0].Bytes(i)))
			}
		}
		return nil
	})
	return metrics, err
}
