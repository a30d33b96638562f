package episode

import (
	"encoding/binary"
	"errors"
	"math"
	"sort"
)

// Forever is the Until of an id that can have no more rows.
const Forever = math.MaxInt64

// IDRange is consecutive ids that a run or a result has counted, dropped or carried.
type IDRange struct {
	// ID is the first of More+1 ids with consecutive Low words.
	ID   ID
	More uint64
	// From and Last are the earliest and latest order of their rows.
	From, Last int64
	// Until is the latest order at which another row would belong to an episode already counted.
	Until int64
	// Open says that all rows were carried, and none counted.
	Open bool
	// EndedAtFlag says that a stream ended at an end flag, so that another result may hold more of it.
	EndedAtFlag bool
	// StartsMidEpisode says that the rows of a stream start in mid-episode.
	StartsMidEpisode bool
	// Origin is zero for this run, and else one more than the number of an input result.
	Origin int
}

// End is the last id of the range.
func (c *IDRange) End() ID { return ID{c.ID.High, c.ID.Low + c.More} }

// Absorb extends c over next if that follows it and is like it.
func (c *IDRange) Absorb(next *IDRange) bool {
	end := c.End()
	if next.ID.High != end.High || next.ID.Low != end.Low+1 || next.ID.Low == 0 || c.Until != Forever ||
		next.Until != Forever || c.Open != next.Open || c.EndedAtFlag != next.EndedAtFlag || c.Origin != next.Origin {
		return false
	}
	c.More = c.More + next.More + 1
	c.From = min(c.From, next.From)
	c.Last = max(c.Last, next.Last)
	return true
}

// IDRangeKeySize is the length of a range's key.
const IDRangeKeySize = 16

// AppendKey adds the bytes that ranges sort by.
func (c *IDRange) AppendKey(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, c.ID.High), c.ID.Low)
}

// The bits of a range's first byte say which fields follow it.
const (
	rangeOpen = 1 << iota
	rangeEndedAtFlag
	rangeMore
	rangeLast
	rangeFrom
	rangeUntil
	rangeOrigin
	rangeStartsMidEpisode
)

// AppendValue adds the rest of the range. docs/format.md has the layout.
func (c *IDRange) AppendValue(dst []byte) []byte {
	at := len(dst)
	dst = append(dst, 0)
	add := func(bit byte, present bool, value int64) {
		if present {
			dst = binary.AppendVarint(dst, value)
			dst[at] |= bit
		}
	}
	if c.Open {
		dst[at] |= rangeOpen
	}
	if c.EndedAtFlag {
		dst[at] |= rangeEndedAtFlag
	}
	if c.StartsMidEpisode {
		dst[at] |= rangeStartsMidEpisode
	}
	add(rangeMore, c.More != 0, int64(c.More))
	add(rangeLast, c.Last != 0, c.Last)
	add(rangeFrom, c.From != c.Last, c.Last-c.From)
	add(rangeUntil, c.Until != Forever, c.Until-c.Last)
	add(rangeOrigin, c.Origin != 0, int64(c.Origin))
	return dst
}

// ErrIDRange says that stored ranges cannot be decoded.
var ErrIDRange = errors.New("a list of episode ids is malformed")

// Read sets c from a key and the value that starts data, and returns what follows it.
func (c *IDRange) Read(key, data []byte) (rest []byte, err error) {
	if len(key) < IDRangeKeySize || len(data) == 0 {
		return nil, ErrIDRange
	}
	present := data[0]
	data = data[1:]
	next := func(bit byte) int64 {
		if present&bit == 0 {
			return 0
		}
		value, used := binary.Varint(data)
		data = data[max(used, 0):]
		if used <= 0 {
			err = ErrIDRange
		}
		return value
	}
	c.ID = ID{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
	c.Open = present&rangeOpen != 0
	c.EndedAtFlag = present&rangeEndedAtFlag != 0
	c.StartsMidEpisode = present&rangeStartsMidEpisode != 0
	c.More = uint64(next(rangeMore))
	c.Last = next(rangeLast)
	c.From = c.Last - next(rangeFrom)
	c.Until = Forever
	if present&rangeUntil != 0 {
		c.Until = c.Last + next(rangeUntil)
	}
	c.Origin = int(next(rangeOrigin))
	return data, err
}

// EachIDRange gives use each range in data, where each key is followed by its value.
func EachIDRange(data []byte, use func(*IDRange) error) (err error) {
	var next IDRange
	for len(data) > 0 {
		key := data[:min(IDRangeKeySize, len(data))]
		data, err = next.Read(key, data[len(key):])
		if err != nil {
			return err
		}
		if err := use(&next); err != nil {
			return err
		}
	}
	return nil
}

// IDRanges is a sorted list of ranges that do not overlap.
type IDRanges []IDRange

// Find returns the range that covers id, or nil.
func (list IDRanges) Find(id ID) *IDRange {
	i := sort.Search(len(list), func(i int) bool { return list[i].End().Compare(id) >= 0 })
	if i == len(list) || list[i].ID.Compare(id) > 0 {
		return nil
	}
	return &list[i]
}
