package reader

import (
	"math"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// GroupTimes is what a file's statistics say of the times in a row group.
type GroupTimes struct {
	// First and Last are in nanoseconds.
	First, Last int64
	// The group has at most Rows rows, and just so many if Exact is set.
	Rows  int64
	Exact bool

	object *Object
	group  int
}

// GroupTimes describes the row groups in which every row has a time between known bounds.
// There are none unless the order is a plain column of times.
func (y *Layout) GroupTimes() (groups []GroupTimes) {
	if !y.HasClock() || !y.log.hasColumn(y.rowOrder[0]) {
		return nil
	}
	name := y.rowOrder[0]
	for _, o := range y.log.Objects {
		if o.field(name) < 0 || o.From >= o.To {
			continue
		}
		rows := map[int]int64{}
		for _, s := range o.source.Splits(Request{Columns: []int{o.field(name)}, From: o.From, To: o.To, Workers: 1, TaskRows: math.MaxInt32}) {
			rows[s.Group] += s.Values
		}
		for group, count := range rows {
			bounds, known := o.Bounds(group, name)
			if !known || bounds.MayBeNull || !bounds.Type.IsInstant() {
				continue
			}
			unit := int64(bounds.Type.Unit)
			if bounds.Type.Is(column.Date) {
				unit = int64(24 * time.Hour)
			}
			if bounds.Min < math.MinInt64/unit || bounds.Max > math.MaxInt64/unit { // such a time is read as null
				continue
			}
			// A table may have deleted rows that its file still counts.
			groups = append(groups, GroupTimes{bounds.Min * unit, bounds.Max * unit, count, !storage.IsImmutable(o.Version), o, group})
		}
	}
	return groups
}

type groupOf struct {
	object *Object
	group  int
}

// Skip leaves those groups, and no others, out of the plans that are made next.
func (y *Layout) Skip(groups []GroupTimes) {
	y.skipped = make(map[groupOf]bool, len(groups))
	for _, g := range groups {
		y.skipped[groupOf{g.object, g.group}] = true
	}
}
