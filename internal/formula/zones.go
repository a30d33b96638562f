package formula

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// locations holds each *time.Location that has been loaded, by its name.
var locations sync.Map

func location(name string) (*time.Location, error) {
	if known, ok := locations.Load(name); ok {
		return known.(*time.Location), nil
	}
	name = strings.Clone(name)
	loaded, err := time.LoadLocation(name)
	if err == nil {
		locations.Store(name, loaded)
	}
	return loaded, err
}

// timezone gives the name of a zone, once it has checked it.
func timezone(name *node) *node {
	return eachDistinct(column.String, func(v []any) (any, error) {
		_, err := location(v[0].(string))
		return v[0], err
	}, name)
}

func inZone(x, name *node) *node {
	zone := timezone(name)
	if zone.failure != nil {
		panic(compileError{zone.failure})
	}
	return apply(x.typ, strict, func(k *call) { k.adopt(k.args[0].Vector) }, x, zone).with(traits{zone: zone})
}

func zoneOf(x *node) *node {
	if x.zone == nil {
		return textLiteral("UTC")
	}
	return usable(x.zone)
}

// commonZone returns the zone of an instant that is one of several arguments, which is known only if all have the same.
func commonZone(args []*node) *node {
	var zones []string
	for _, arg := range args {
		switch {
		case arg.typ.Kind != column.Timestamp && arg.typ.Kind != column.Date:
		case arg.zone == nil:
			zones = append(zones, "UTC")
		case arg.zone.isKnown(column.Text):
			zones = append(zones, arg.zone.constant.Text(0))
		default:
			zones = append(zones, "", "differs by row")
		}
	}
	zones = slices.Compact(zones)
	switch {
	case len(zones) > 1:
		return nullLiteral().with(traits{refusal: errors.New("the time zone of a time is not known here; put .In(timezone(...)) right before the method")})
	case len(zones) == 1 && zones[0] != "UTC":
		return textLiteral(zones[0])
	}
	return nil
}

// clock reads the instants of a kernel's first argument, in the zones that its second names.
type clock struct {
	location *time.Location
	// span is where the name of location lies in the batch in hand. All rows of a constant have the same.
	span  uint64
	batch *batch
	// offset is that of location, in seconds, from one Unix time up to another.
	offset, from, to int64
}

func (c *clock) setZone(k *call, row int) {
	if c.span != k.args[1].Words[row] || c.batch != k.batch {
		*c = clock{span: k.args[1].Words[row], batch: k.batch}
		c.location, _ = location(textAt(k.args[1], row)) // timezone has checked it
	}
}

func (c *clock) at(k *call, row int) time.Time {
	c.setZone(k, row)
	return k.args[0].Instant(row).In(c.location)
}

// localSeconds counts from 1970 on the zone's own clock. It costs far less than a time.Time.
func (c *clock) localSeconds(k *call, row int) int64 {
	c.setZone(k, row)
	seconds := int64(k.args[0].Words[row])
	unit := k.args[0].Type.Unit
	if unit < time.Second {
		seconds = floorDivide(seconds, int64(time.Second/unit))
	} else {
		seconds *= int64(unit / time.Second)
	}
	if seconds < c.from || seconds >= c.to {
		c.findOffset(time.Unix(seconds, 0).In(c.location))
	}
	return seconds + c.offset
}

func (c *clock) findOffset(t time.Time) {
	_, offset := t.Zone()
	start, end := t.ZoneBounds()
	c.offset = int64(offset)
	c.from = start.Unix()
	c.to = end.Unix()
	if end.IsZero() {
		c.to = math.MaxInt64
	}
}
