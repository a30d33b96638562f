package pipeline

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/sink"
)

// A block of open steps is one segment, and then the keys that its codes number.

// packOpen moves a bucket of carried rows to the annex.
func (w *worker) packOpen(bucket int) error {
	const blockRows = 1 << 16
	rows, codec := &w.rows, w.pass.codec
	var codes index.Words
	flush := func() error {
		if rows.Len() == 0 {
			return nil
		}
		for i, code := range rows.Words[episode.Key] {
			if rows.Words[episode.Key][i] = 0; rows.Words[episode.Flags][i]&episode.NoKey == 0 {
				rows.Words[episode.Key][i] = uint64(codes.Add(code))
			}
		}
		w.value = w.segments.Append(w.value[:0], rows, 0, len(rows.IDs))
		for _, code := range codes.Keys {
			w.key = codec.AppendKey(w.key[:0], code)
			w.value = append(binary.AppendUvarint(w.value, uint64(len(w.key))), w.key...)
		}
		rows.Reset()
		codes.Reset()
		return w.pass.annex.Add(sink.StepsBlock, bucket, w.value)
	}
	rows.Reset()
	err := w.pass.carried.Drain(bucket, &w.buffer, func(segment []byte) error {
		if _, err := w.segments.Read(rows, segment); err != nil || rows.Len() < blockRows {
			return err
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

var errOpenSteps = errors.New("its open steps are malformed")

// loadOpen takes in blocks of a prior's open steps.
func (w *worker) loadOpen(ctx context.Context, p *prior, blocks []sink.Block) error {
	rows := &w.rows
	return p.ReadBlocks(ctx, blocks, func(data []byte) error {
		rows.Reset()
		data, err := w.segments.Read(rows, data)
		if err != nil {
			return p.damaged(err)
		}
		codes, err := w.pass.readKeys(p, data)
		if err != nil {
			return err
		}
		if !w.pass.adopt(p, rows, codes) {
			return p.damaged(errOpenSteps)
		}
		w.judge.Rows.CarriedIn += int64(rows.Len())
		if w.pass.rules.CarriesAll() {
			w.judge.Rows.CarriedOut += int64(rows.Len())
			return w.carrier.AddRuns(rows, 0, len(rows.IDs))
		}
		return w.shuffler.AddRuns(rows, 0, len(rows.IDs))
	})
}

// readKeys returns the job's code for each key of a block.
func (j *job) readKeys(p *prior, data []byte) (codes []uint64, err error) {
	recoder := keys.NewRecoder(column.Types(p.Header.Key), j.codec.Types)
	for len(data) > 0 {
		size, used := binary.Uvarint(data)
		if used <= 0 || size > uint64(len(data)-used) {
			return nil, p.damaged(errOpenSteps)
		}
		key, err := recoder.Recode(data[used : used+int(size)])
		if err != nil {
			return nil, fault.Data("%s: the key of an open step: %w", p.Location, err)
		}
		codes, data = append(codes, j.codec.Code(key)), data[used+int(size):]
	}
	return codes, nil
}

// adopt gives a prior's rows the job's codes, places and columns. It reports whether they were well formed.
func (j *job) adopt(p *prior, rows *episode.Batch, codes []uint64) (ok bool) {
	h, words := &j.header, &rows.Words
	for i, code := range words[episode.Key] {
		if words[episode.Flags][i]&episode.NoKey == 0 {
			if code >= uint64(len(codes)) {
				return false
			}
			words[episode.Key][i] = codes[code]
		}
		if words[episode.RowRef][i], ok = p.renumber(words[episode.RowRef][i]); !ok {
			return false
		}
	}
	for run, id := range rows.IDs {
		if j.opts.DistinctEpisodes && id != episode.NullID {
			rows.IDs[run].High ^= index.Mix(uint64(p.origin))
		}
	}
	if len(h.Order) == 0 {
		words[episode.Order], rows.OrderKeys.Words = nil, nil
	}
	has := func(c int) bool { return len(words[c]) > 0 }
	hasTails := len(h.Order) > 1 || len(h.Order) == 1 && !h.Order[0].IsWord()
	return has(episode.Step) == h.Shape.HasStep && has(episode.Order) == (len(h.Order) > 0) &&
		has(episode.Ratio) == (h.Settings.Policy != "") && (rows.OrderKeys.Len() > 0) == hasTails
}
