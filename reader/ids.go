package reader

import (
	"bytes"
	"context"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
)

// identifier has the buffers for finding ids.
type identifier struct {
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
	b := &s.batch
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
	// Rows that were not compared, or differ as 0 and -0 do, can have one id.
	ids, starts := b.IDs, s.IDRows
	runs = 1
	for i := 1; i < len(ids); i++ {
		id := ids[i]
		fresh := column.Bit((ids[i].High^ids[i-1].High)|(ids[i].Low^ids[i-1].Low) != 0)
		ids[runs], starts[runs] = id, starts[i]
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
	changed, count, previous := *blocks, uint64(0), values[0]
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

func (f *identifier) hashDictionary(dict *column.Vector) []episode.ID {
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

var errFound = errors.New("found")

// IDAt spells the id of a row, for a message, as rows carry only a hash of it. It returns "" if the row cannot be read again.
func (p *Plan) IDAt(ctx context.Context, ref uint64) string {
	return p.spellRow(ctx, ref, func(s *Scanner, rows int, columns []*column.Vector) []*column.Vector {
		return evalAll(nil, s.id, rows, columns)
	})
}

// RewardAt is IDAt for the columns that the reward reads.
func (p *Plan) RewardAt(ctx context.Context, ref uint64) string {
	return p.spellRow(ctx, ref, func(s *Scanner, _ int, columns []*column.Vector) (read []*column.Vector) {
		if s.reward == nil {
			return nil
		}
		for _, c := range s.reward.Inputs {
			read = append(read, columns[c])
		}
		return read
	})
}

// spellRow reads a row again, and spells its values in the vectors that pick makes of its batch.
func (p *Plan) spellRow(ctx context.Context, ref uint64, pick func(s *Scanner, rows int, columns []*column.Vector) []*column.Vector) (text string) {
	object, row := episode.SplitRowRef(ref)
	s, err := p.layout.NewScanner()
	if err != nil {
		return ""
	}
	for holder := range p.splitsFrom(ctx, object, row) {
		err := s.source.scan(ctx, holder, func(first int64, rows int, columns []*column.Vector) error {
			if row >= first+int64(rows) {
				return nil
			}
			if picked := pick(s, rows, columns); len(picked) > 0 {
				text = column.RowText(picked, int(row-first))
			}
			return errFound
		})
		if err != nil {
			break
		}
	}
	return text
}
