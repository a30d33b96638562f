package resulttest

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/sink"
)

// SegmentedHeader describes a result whose key is the texts metric, by, segment and state.
func SegmentedHeader() *sink.Header {
	h := Header()
	for _, name := range []string{"metric", "by", "segment", "state"} {
		h.Key = append(h.Key, column.Field{Name: name, Type: column.String})
	}
	h.Labels = 3
	h.Settings.Reward = "orders=bought,revenue=price"
	return h
}
