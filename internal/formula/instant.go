package formula

import (
	"fmt"
	"time"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// instantLayouts are the spellings of ISO 8601 that loggers write. Each takes fractions of a second too.
var instantLayouts = []string{
	time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 UTC", "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
}

// instantParser tries first the layout that worked last. It takes a time without a zone to be in UTC.
type instantParser int

func (p *instantParser) parse(text string) (time.Time, bool) {
	for range instantLayouts {
		if instant, err := time.Parse(instantLayouts[*p], text); err == nil {
			return instant, true
		}
		*p = (*p + 1) % instantParser(len(instantLayouts))
	}
	return time.Time{}, false
}

// parseInstants is date() over a column.
func parseInstants(texts *node, fail func(error)) *node {
	var parser instantParser
	first, end := time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC)
	return apply(column.Nanos, func(out *column.Vector, args []*column.Vector) *column.Vector {
		for i := range out.Words {
			if args[0].IsNull(i) {
				out.SetNull(i)
				continue
			}
			text := unsafecast.String(args[0].Bytes(i))
			instant, ok := parser.parse(text)
			if out.Words[i] = uint64(instant.UnixNano()); !ok || instant.Before(first) || !instant.Before(end) {
				fail(fmt.Errorf("%q is no ISO 8601 time of the years 1678 to 2261", text))
				out.SetNull(i)
			}
		}
		return out
	}, texts)
}
