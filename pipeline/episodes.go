package pipeline

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// The rows of --episodes-out are sorted by the place of each episode's last
// row. Rows carry only a hash of an id that is not a number, so the id itself
// is listed at the start of each run, where it sorts before the run's episodes.
const (
	nameRecord = iota
	episodeRecord
)

func (j *job) namesEpisodes() bool {
	return j.episodesOut != nil && (len(j.header.ID) > 1 || len(j.header.ID) == 1 && !j.header.ID[0].IsWord())
}

func (w *worker) list(place uint64, kind byte) error {
	w.key = append(binary.BigEndian.AppendUint64(w.key[:0], place), kind)
	return w.listed.Add(w.key, w.value)
}

func (w *worker) listNames(b *episode.Batch) error {
	for run, row := range w.scanner.IDRows {
		w.value = column.AppendRowKey(w.value[:0], w.scanner.IDParts, int(row))
		if err := w.list(b.Words[episode.RowRef][b.Start(run)], nameRecord); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) listEpisode(e *episode.Episode, g float64) error {
	w.value = w.value[:0]
	for _, word := range [...]uint64{e.ID.Low, uint64(len(e.Keys)), math.Float64bits(g), uint64(e.Ending)} {
		w.value = binary.LittleEndian.AppendUint64(w.value, word)
	}
	return w.list(e.End.RowRef, episodeRecord)
}

func (p *pass) episodeTable() *sink.Table {
	const batchRows = 1 << 14
	own := []column.Field{{Name: "length", Type: column.Int64}, {Name: "return", Type: column.Float64}, {Name: "ended", Type: column.String}}
	// Where an id does not tell episodes apart, the place of the last row does.
	located := len(p.layout.ID) == 0 || p.rules.Cuts()
	if located {
		own = append(own, column.Field{Name: "file", Type: column.String}, column.Field{Name: "row", Type: column.Int64})
	}
	fields := append(reader.DistinctNames(slices.Clone(p.layout.ID), column.Names(own), "episode_"), own...)
	header := &sink.Header{Kind: sink.Episodes, Settings: p.header.Settings}
	return &sink.Table{Header: header, Fields: fields, Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		columns := column.New(column.Types(fields)...)
		ids, rest := columns[:len(fields)-len(own)], columns[len(fields)-len(own):]
		var name []byte
		err := p.listed.Each(ctx, func(key, value []byte) (err error) {
			if key[8] == nameRecord {
				name = append(name[:0], value...)
				return nil
			}
			word := func(i int) uint64 { return binary.LittleEndian.Uint64(value[8*i:]) }
			if p.namesEpisodes() {
				_, err = column.AppendFromKey(ids, name)
			} else if len(ids) == 1 {
				ids[0].AppendWord(word(0))
			}
			rest[0].AppendWord(word(1))
			rest[1].AppendWord(word(2))
			rest[2].AppendBytes([]byte(episode.Ending(word(3)).String()))
			if object, row := episode.SplitRowRef(binary.BigEndian.Uint64(key)); located {
				rest[3].AppendBytes([]byte(p.sources[object].Name))
				rest[4].AppendWord(uint64(row + 1))
			}
			if err != nil || rest[0].Len() < batchRows {
				return err
			}
			defer column.Clear(columns)
			return use(columns)
		})
		if err != nil || rest[0].Len() == 0 {
			return err
		}
		return use(columns)
	}}
}
