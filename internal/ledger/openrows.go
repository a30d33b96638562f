package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// OpenRows moves the rows of open episodes to an annex and back. Each goroutine has its own.
//
// A block is one segment, and then the values that its codes stand for. docs/format.md has the layout.
type OpenRows struct {
	// Schema is that of the job, and Key and Extra are its codecs.
	Schema *spec.Schema
	Key    *keys.Codec
	Extra  []*keys.Codec
	// Weighted says that rows have a policy's ratios.
	Weighted bool
	// DistinctEpisodes keeps the ids of different priors apart.
	DistinctEpisodes bool

	rows         episode.Batch
	segments     episode.Segments
	codes        index.Words
	data, buffer []byte
}

var errOpenRows = errors.New("its open steps are malformed")

// Store moves a bucket of carried rows to the annex.
func (o *OpenRows) Store(carried *spill.Buckets, bucket int, annex *sink.Annex) error {
	const blockRows = 1 << 16
	flush := func() error {
		if o.rows.Len() == 0 {
			return nil
		}
		defer o.rows.Reset()
		return annex.Add(sink.StepsBlock, bucket, o.encode())
	}
	o.rows.Reset()
	err := carried.Drain(bucket, &o.buffer, func(segment []byte) error {
		_, err := o.segments.Read(&o.rows, segment)
		if err != nil || o.rows.Len() < blockRows {
			return err
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// Encode returns a block of those rows, for Load.
func (o *OpenRows) Encode(b *episode.Batch) []byte {
	o.rows.Reset()
	o.rows.AppendRuns(b)
	return o.encode()
}

// encode replaces the codes in the rows with places in lists of values, and returns the block.
func (o *OpenRows) encode() []byte {
	var lists []byte
	for c, codec := range o.Extra {
		if !codec.Direct() {
			o.number(o.rows.Extra[c], 0)
			lists = binary.AppendUvarint(lists, uint64(len(o.codes.Keys)))
			lists = codec.AppendList(lists, o.codes.Keys)
		}
	}
	o.number(o.rows.Words[episode.Key], episode.NoKey)
	o.data = o.segments.Append(o.data[:0], &o.rows, 0, len(o.rows.IDs))
	o.data = append(o.data, lists...)
	o.data = o.Key.AppendList(o.data, o.codes.Keys)
	return o.data
}

// number replaces codes with their places in o.codes, or with zero in rows that have the flag.
func (o *OpenRows) number(codes []uint64, absent uint64) {
	o.codes.Reset()
	for i, code := range codes {
		codes[i] = 0
		if o.rows.Words[episode.Flags][i]&absent == 0 {
			codes[i] = uint64(o.codes.Add(code))
		}
	}
}

// OpenBlocks returns the blocks of open rows that belong to one stage of a merge, in batches of a size to share among workers.
// With no stages, it returns all.
func (p *Prior) OpenBlocks(stage, stages int) (batches [][]sink.Block) {
	const batchSize = 4 << 20
	size := int64(batchSize)
	for _, block := range sink.OfKind(p.blocks, sink.StepsBlock) {
		if block.Bucket*stages/spill.Fanout != stage {
			continue
		}
		if size >= batchSize {
			batches = append(batches, nil)
			size = 0
		}
		last := &batches[len(batches)-1]
		*last = append(*last, block)
		size += block.Size
	}
	return batches
}

// Load gives use the rows of each block, with the job's codes, row references and columns.
func (o *OpenRows) Load(ctx context.Context, p *Prior, blocks []sink.Block, use func(*episode.Batch) error) error {
	return p.ReadBlocks(ctx, blocks, func(data []byte) error {
		err := o.decode(p, data)
		if errors.Is(err, errOpenRows) || errors.Is(err, keys.ErrList) {
			return p.Damaged(err)
		}
		if err != nil {
			return fault.Data("%s: the key of an open step: %w", p.Location, err)
		}
		return use(&o.rows)
	})
}

func (o *OpenRows) decode(p *Prior, data []byte) error {
	rows := &o.rows
	rows.Reset()
	data, err := o.segments.Read(rows, data)
	if err != nil {
		return errOpenRows
	}
	if len(o.Schema.Order) == 0 {
		rows.Words[episode.Order], rows.OrderKeys.Words = nil, nil
	}
	if !o.hasColumnsOfSchema() {
		return errOpenRows
	}
	for c := range o.Extra {
		data, err = o.decodeExtra(c, p.Header.Extra[c].Type, data)
		if err != nil {
			return err
		}
	}
	codes, _, err := o.Key.ReadList(data, p.Header.RowKey(), math.MaxInt)
	if err != nil {
		return err
	}
	if err := o.lookUp(rows.Words[episode.Key], codes, episode.NoKey); err != nil {
		return err
	}
	for run, id := range rows.IDs {
		if o.DistinctEpisodes && id != episode.NullID {
			rows.IDs[run].High ^= index.Mix(uint64(p.Number))
		}
	}
	refs := rows.Words[episode.RowRef]
	for i, ref := range refs {
		var valid bool
		refs[i], valid = p.Renumber(ref)
		if !valid {
			return errOpenRows
		}
	}
	return nil
}

func (o *OpenRows) hasColumnsOfSchema() bool {
	s := o.Schema
	rows := &o.rows
	has := func(c int) bool { return len(rows.Words[c]) > 0 }
	needsOrderKeys := len(s.Order) > 1 || len(s.Order) == 1 && !s.Order[0].IsWord()
	return has(episode.Step) == s.Shape.HasStep && has(episode.Order) == (len(s.Order) > 0) && has(episode.Ratio) == o.Weighted &&
		(rows.OrderKeys.Len() > 0) == needsOrderKeys && len(rows.Extra) == len(o.Extra)
}

// decodeExtra gives extra column c, which was stored with that type, the job's codes. It returns the data after the column's list.
func (o *OpenRows) decodeExtra(c int, stored column.Type, data []byte) (rest []byte, err error) {
	words := o.rows.Extra[c]
	codec := o.Extra[c]
	types := []column.Type{stored}
	var codes []uint64
	switch {
	case !stored.IsWord():
		count, used := binary.Uvarint(data)
		if used <= 0 {
			return nil, errOpenRows
		}
		codes, data, err = codec.ReadList(data[used:], types, int(count))
	case stored == codec.Types[0]:
		return data, nil
	default: // numbers that have since been widened
		o.number(words, 0)
		codes, _, err = codec.ReadList(keys.NewCodec(types).AppendList(nil, o.codes.Keys), types, math.MaxInt)
	}
	if err != nil {
		return nil, err
	}
	return data, o.lookUp(words, codes, 0)
}

// lookUp undoes number.
func (o *OpenRows) lookUp(places, codes []uint64, absent uint64) error {
	for i, place := range places {
		if o.rows.Words[episode.Flags][i]&absent != 0 {
			continue
		}
		if place >= uint64(len(codes)) {
			return errOpenRows
		}
		places[i] = codes[place]
	}
	return nil
}
