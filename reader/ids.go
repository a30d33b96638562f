package reader

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
)

// idBuffers has the buffers for finding ids.
type idBuffers struct {
	changes []uint64
	blocks  []int32
	key     []byte
	// entries holds the id of each entry of dict.
	dict    *column.Vector
	entries []episode.ID
	// interleaved says that the id changed at most rows of the last batch.
	interleaved bool
}

// findRuns cuts n rows where the id changes.
func (s *Scanner) findRuns(n int) {
	starts := column.Resize(s.IDRows, n+1)
	starts[0] = 0
	runs := 1
	parts := s.IDParts
	switch {
	case len(parts) == 0:
	case s.ids.interleaved: // nearly every row starts a run, so comparing first would save nothing
		starts = column.Sequence(starts, 0, n)
		runs = n
	case len(parts) == 1 && parts[0].Dict != nil:
		runs = changes(starts, parts[0].Index, &s.ids.blocks)
	case len(parts) == 1 && parts[0].Type.IsWord() && parts[0].Nulls == nil:
		runs = changes(starts, parts[0].Words, &s.ids.blocks)
	default:
		changed := column.Fill(s.ids.changes, 0, n)
		for _, part := range parts {
			markChanges(changed, part)
		}
		for i := 1; i < n; i++ {
			starts[runs] = int32(i)
			runs += int(changed[i])
		}
		s.ids.changes = changed
	}
	s.IDRows = starts[:runs]
	s.identify()
	s.joinRuns(n)
}

// joinRuns joins neighbours with one id, which rows have that were not compared, or that differ as 0 and -0 do.
func (s *Scanner) joinRuns(n int) {
	b := &s.batch
	ids := b.IDs
	starts := s.IDRows
	runs := 1
	for i := 1; i < len(ids); i++ {
		id := ids[i]
		fresh := column.Bit((ids[i].High^ids[i-1].High)|(ids[i].Low^ids[i-1].Low) != 0)
		ids[runs] = id
		starts[runs] = starts[i]
		runs += int(fresh)
	}
	b.IDs = ids[:runs]
	s.IDRows = starts[:runs]
	b.Ends = append(append(b.Ends[:0], starts[1:runs]...), int32(n))
	s.ids.interleaved = 4*runs > 3*n
}

// changes adds to starts[0] the rows that differ from the one before, and returns how many starts there are.
// It has no branch, as the end of an episode cannot be predicted. It first lists the blocks that hold any.
func changes[T int32 | uint64](starts []int32, values []T, blocks *[]int32) int {
	eights, rest := column.Blocks(values[1:])
	*blocks = column.Resize(*blocks, len(eights))
	changed := *blocks
	count := uint64(0)
	previous := values[0]
	for i := range eights {
		b := &eights[i]
		changed[count] = int32(i)
		count += column.Bit((b[0]^previous)|(b[1]^previous)|(b[2]^previous)|(b[3]^previous)|(b[4]^previous)|(b[5]^previous)|(b[6]^previous)|(b[7]^previous) != 0)
		previous = b[7]
	}
	n := 1
	scan := func(from, to int) {
		for i := from; i < to; i++ {
			starts[n] = int32(i)
			n += int(column.Bit(values[i] != values[i-1]))
		}
	}
	for _, block := range changed[:count] {
		scan(8*int(block)+1, 8*int(block)+9)
	}
	scan(len(values)-len(rest), len(values))
	return n
}

func markChanges(changed []uint64, v *column.Vector) {
	switch {
	case v.Dict != nil:
		for i := 1; i < len(changed); i++ {
			changed[i] |= column.Bit(v.Index[i] != v.Index[i-1])
		}
	case v.Type.IsBytes():
		for i := 1; i < len(changed); i++ {
			changed[i] |= column.Bit(!bytes.Equal(v.Bytes(i), v.Bytes(i-1)))
		}
	default:
		for i := 1; i < len(changed); i++ {
			changed[i] |= column.Bit(v.Words[i] != v.Words[i-1])
		}
	}
	for i := 1; i < len(v.Nulls); i++ {
		changed[i] |= column.Bit(v.Nulls[i] != v.Nulls[i-1])
	}
}

// identify sets the id of each of IDRows. docs/format.md says how, as results store ids.
func (s *Scanner) identify() {
	parts := s.IDParts
	ids := column.Resize(s.batch.IDs, len(s.IDRows))
	switch {
	case len(parts) == 0:
		clear(ids)
	case len(parts) == 1 && parts[0].Type.IsWord():
		float := parts[0].Type.Kind == column.Float
		for i, row := range s.IDRows {
			v, at := parts[0].At(int(row))
			ids[i] = episode.ID{Low: v.Words[at]}
			if float && v.Words[at] == 1<<63 {
				ids[i].Low = 0
			}
		}
	case len(parts) == 1 && parts[0].Type.IsBytes() && parts[0].Dict != nil:
		entries := s.ids.hashDictionary(parts[0].Dict)
		for i, row := range s.IDRows {
			ids[i] = entries[parts[0].Index[row]]
		}
	case len(parts) == 1 && parts[0].Type.IsBytes():
		for i, row := range s.IDRows {
			ids[i] = hashID(parts[0].Bytes(int(row)))
		}
	default:
		for i, row := range s.IDRows {
			s.ids.key = column.AppendRowKey(s.ids.key[:0], parts, int(row))
			ids[i] = hashID(s.ids.key)
		}
	}
	for _, part := range parts {
		missing := part.Missing()
		for i := 0; missing != nil && i < len(ids); i++ {
			if missing[s.IDRows[i]] {
				ids[i] = episode.NullID
			}
		}
	}
	s.batch.IDs = ids
}

func (f *idBuffers) hashDictionary(dict *column.Vector) []episode.ID {
	if f.dict != dict {
		f.dict = dict
		f.entries = column.Resize(f.entries, dict.Len())
		for i := range f.entries {
			f.entries[i] = hashID(dict.Bytes(i))
		}
	}
	return f.entries
}

func hashID(key []byte) episode.ID {
	hash := xxh3.Hash128(key)
	return episode.ID{High: hash.Hi, Low: hash.Lo}
}
