// Package overlap tells whether two results were made from some of the same episodes, by a small sample of each.
package overlap

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/zeebo/xxh3"
)

// size is the number of episodes in a full sample.
const size = 128

// Sample holds the episodes whose names have the least hashes, in order of those. So samples merge,
// and two logs that share episodes have the same ones in their samples.
type Sample []fingerprint

type fingerprint struct {
	// Name is a hash of the id. Logs may use the same ids for different episodes, which Rewards and Key tell apart.
	Name uint64
	// Rewards is a hash of all the rewards, and Key one of the first state and action, or zero if those are not known.
	Rewards, Key uint32
}

func (f fingerprint) compare(other fingerprint) int {
	return cmp.Or(cmp.Compare(f.Name, other.Name), cmp.Compare(f.Rewards, other.Rewards), cmp.Compare(f.Key, other.Key))
}

// Union returns the sample of the episodes of both.
func (s Sample) Union(other Sample) Sample {
	both := slices.SortedFunc(slices.Values(slices.Concat(s, other)), fingerprint.compare)
	both = slices.CompactFunc(both, func(a, b fingerprint) bool { return a.Name == b.Name })
	return both[:min(len(both), size)]
}

// Overlaps reports whether the samples share some names, and all of those stand for the same episodes.
// Rewards show that. As a job may compute other rewards from the same log, so do keys that vary too much to agree by chance.
func (s Sample) Overlaps(other Sample) bool {
	const enough = 3 // fewer may well be alike by chance
	const enoughChanges = 16
	shared, keyChanges := 0, 0
	sameRewards := true
	var lastKey uint32
	for _, own := range s {
		at, found := slices.BinarySearchFunc(other, own.Name, func(f fingerprint, name uint64) int { return cmp.Compare(f.Name, name) })
		if !found {
			continue
		}
		theirs := other[at]
		shared++
		sameRewards = sameRewards && own.Rewards == theirs.Rewards
		switch {
		case own.Key == 0 || theirs.Key == 0:
		case own.Key != theirs.Key:
			return false
		case own.Key != lastKey:
			keyChanges++
			lastKey = own.Key
		}
	}
	return keyChanges >= enoughChanges || sameRewards && shared > 0 && shared >= min(enough, len(s), len(other))
}

// MarshalText implements encoding.TextMarshaler.
func (s Sample) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, []fingerprint(s))
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Sample) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*s = make(Sample, len(data)/binary.Size(fingerprint{}))
	_, err = binary.Decode(data, binary.LittleEndian, []fingerprint(*s))
	return err
}

// Sampler samples the episodes of one goroutine. The zero value is ready to use.
type Sampler struct{ kept []candidate }

// candidate has the code of its first key, which is spelled only once all episodes are in.
type candidate struct {
	fingerprint
	code uint64
}

// Add offers an episode, by the hash of its name, the code of its first key and its rewards.
func (s *Sampler) Add(name, code uint64, rewards []float64) {
	if len(s.kept) == size && name >= s.kept[size-1].Name {
		return
	}
	at, found := slices.BinarySearchFunc(s.kept, name, func(c candidate, name uint64) int { return cmp.Compare(c.Name, name) })
	if found {
		return
	}
	s.kept = slices.Insert(s.kept, at, candidate{fingerprint{Name: name, Rewards: uint32(xxh3.Hash(unsafecast.Slice[byte](rewards)))}, code})
	s.kept = s.kept[:min(len(s.kept), size)]
}

// Sample returns the sample. appendKey spells a code. It returns nil where the key is not known.
func (s *Sampler) Sample(appendKey func(dst []byte, code uint64) []byte) (sample Sample) {
	for _, c := range s.kept {
		if key := appendKey(nil, c.code); key != nil {
			c.Key = uint32(xxh3.Hash(key)) | 1
		}
		sample = append(sample, c.fingerprint)
	}
	return sample
}
