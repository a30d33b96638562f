package episode

import (
	"encoding/binary"
	"errors"
	"math"
	"sort"
)

// Forever is the Until of an id that can have no more rows.
const Forever = math.MaxInt64

// Claim says that a run or a result has dealt with some ids.
type Claim struct {
	// ID is the first of More+1 ids with consecutive Low words.
	ID   ID
	More uint64
	// From and Last are the earliest and latest order of their rows.
	From, Last int64
	// Until is the latest order at which another row would belong to an episode already counted.
	Until int64
	// Open says that all rows were carried, and none counted.
	Open bool
	// Clean says that a stream ended at an end flag, so that another result may hold more of it.
	Clean bool
	// Stray says that the rows of a stream start in mid-episode.
	Stray bool
	// Origin is zero for this run, and else one more than the number of an input result.
	Origin int
}

// End is the last id of the claim.
func (c *Claim) End() ID { return ID{c.ID.High, c.ID.Low + c.More} }

// Absorb extends c over next if that follows it and is like it.
func (c *Claim) Absorb(next *Claim) bool {
	end := c.End()
	if next.ID.High != end.High || next.ID.Low != end.Low+1 || next.ID.Low == 0 || c.Until != Forever ||
		next.Until != Forever || c.Open != next.Open || c.Clean != next.Clean || c.Origin != next.Origin {
		return false
	}
	c.More = c.More + next.More + 1
	c.From = min(c.From, next.From)
	c.Last = max(c.Last, next.Last)
	return true
}

// ClaimKeySize is the length of a claim's key.
const ClaimKeySize = 16

// AppendKey adds the bytes that claims sort by.
func (c *Claim) AppendKey(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, c.ID.High), c.ID.Low)
}

// The bits of a claim's first byte say which fields follow it.
const (
	claimOpen = 1 << iota
	claimClean
	claimMore
	claimLast
	claimFrom
	claimUntil
	claimOrigin
	claimStray
)

// AppendValue adds the rest of the claim. docs/format.md has the layout.
func (c *Claim) AppendValue(dst []byte) []byte {
	at := len(dst)
	dst = append(dst, 0)
	add := func(bit byte, present bool, value int64) {
		if present {
			dst = binary.AppendVarint(dst, value)
			dst[at] |= bit
		}
	}
	if c.Open {
		dst[at] |= claimOpen
	}
	if c.Clean {
		dst[at] |= claimClean
	}
	if c.Stray {
		dst[at] |= claimStray
	}
	add(claimMore, c.More != 0, int64(c.More))
	add(claimLast, c.Last != 0, c.Last)
	add(claimFrom, c.From != c.Last, c.Last-c.From)
	add(claimUntil, c.Until != Forever, c.Until-c.Last)
	add(claimOrigin, c.Origin != 0, int64(c.Origin))
	return dst
}

var errClaim = errors.New("a list of episode ids is malformed")

// Read sets c from a key and the value that starts data, and returns what follows it.
func (c *Claim) Read(key, data []byte) (rest []byte, err error) {
	if len(key) < ClaimKeySize || len(data) == 0 {
		return nil, errClaim
	}
	present, data := data[0], data[1:]
	next := func(bit byte) int64 {
		if present&bit == 0 {
			return 0
		}
		value, used := binary.Varint(data)
		data = data[max(used, 0):]
		if used <= 0 {
			err = errClaim
		}
		return value
	}
	*c = Claim{ID: ID{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}, Until: Forever,
		Open: present&claimOpen != 0, Clean: present&claimClean != 0, Stray: present&claimStray != 0, More: uint64(next(claimMore)), Last: next(claimLast)}
	c.From = c.Last - next(claimFrom)
	if present&claimUntil != 0 {
		c.Until = c.Last + next(claimUntil)
	}
	c.Origin = int(next(claimOrigin))
	return data, err
}

// Claims is a sorted list of claims that do not overlap.
type Claims []Claim

// Find returns the claim that covers id, or nil.
func (list Claims) Find(id ID) *Claim {
	i := sort.Search(len(list), func(i int) bool { return list[i].End().Compare(id) >= 0 })
	if i == len(list) || list[i].ID.Compare(id) > 0 {
		return nil
	}
	return &list[i]
}
