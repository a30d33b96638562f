package pipeline

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// episodeList is the table of --episodes-out, sorted by the reference of each episode's last row.
//
// Rows carry only a hash of an id that is not one number. So the id itself is listed
// at the start of each run of rows, where it sorts before the run's episodes.
type episodeList struct {
	sorter *spill.Sorter
	id     []column.Field
	hashed bool
	// located adds the file and row of the last row, where an id does not tell episodes apart.
	located bool
	files   ledger.Files
}

// The kinds of record, in the order in which they sort at one row.
const (
	nameRecord = iota
	episodeRecord
)

func newEpisodeList(store *spill.Store, id []column.Field, severalPerID bool, files ledger.Files) *episodeList {
	hashed := len(id) > 1 || len(id) == 1 && !id[0].Type.IsWord()
	return &episodeList{sorter: spill.NewSorter(store), id: id, hashed: hashed, located: len(id) == 0 || severalPerID, files: files}
}

// episodeLister adds the records of one goroutine.
type episodeLister struct {
	sorted     *spill.Buffer
	hashed     bool
	key, value []byte
}

func (l *episodeList) newLister(memory int) *episodeLister {
	return &episodeLister{sorted: l.sorter.Buffer(memory), hashed: l.hashed}
}

func (l *episodeLister) add(ref uint64, kind byte) error {
	l.key = append(binary.BigEndian.AppendUint64(l.key[:0], ref), kind)
	return l.sorted.Add(l.key, l.value)
}

func (l *episodeLister) addNames(b *episode.Batch, scanner *reader.Scanner) error {
	if !l.hashed {
		return nil
	}
	for run, row := range scanner.IDRows {
		l.value = column.AppendRowKey(l.value[:0], scanner.IDParts, int(row))
		if err := l.add(b.Words[episode.RowRef][b.Start(run)], nameRecord); err != nil {
			return err
		}
	}
	return nil
}

func (l *episodeLister) addEpisode(e *episode.Episode, g float64) error {
	l.value = l.value[:0]
	for _, word := range [...]uint64{e.ID.Low, uint64(len(e.Keys)), math.Float64bits(g), uint64(e.Ending)} {
		l.value = binary.LittleEndian.AppendUint64(l.value, word)
	}
	return l.add(e.End.RowRef, episodeRecord)
}

func (l *episodeList) table(settings *Settings) *sink.Table {
	own := []column.Field{{Name: "length", Type: column.Int64}, {Name: "return", Type: column.Float64}, {Name: "ended", Type: column.String}}
	if l.located {
		own = append(own, column.Field{Name: "file", Type: column.String}, column.Field{Name: "row", Type: column.Int64})
	}
	fields := append(reader.DistinctNames(slices.Clone(l.id), column.Names(own), "episode_"), own...)
	return &sink.Table{Header: &sink.Header{Kind: sink.Episodes, Settings: *settings}, Fields: fields,
		Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
			return l.scan(ctx, column.New(column.Types(fields)...), use)
		}}
}

func (l *episodeList) scan(ctx context.Context, columns []*column.Vector, use func([]*column.Vector) error) error {
	const batchRows = 1 << 14
	var name []byte
	err := l.sorter.Each(ctx, func(key, value []byte) error {
		if key[8] == nameRecord {
			name = append(name[:0], value...)
			return nil
		}
		if err := l.appendRow(columns, binary.BigEndian.Uint64(key), name, value); err != nil {
			return err
		}
		if columns[0].Len() < batchRows {
			return nil
		}
		defer column.Clear(columns)
		return use(columns)
	})
	if err != nil || columns[0].Len() == 0 {
		return err
	}
	return use(columns)
}

// appendRow adds the episode whose last row is ref. Its record is as addEpisode wrote it, and name spells its id if that is hashed.
func (l *episodeList) appendRow(columns []*column.Vector, ref uint64, name, record []byte) (err error) {
	ids, rest := columns[:len(l.id)], columns[len(l.id):]
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(record[8*i:]) }
	if l.hashed {
		_, err = column.AppendFromKey(ids, name)
	} else if len(ids) == 1 {
		ids[0].AppendWord(word(0))
	}
	rest[0].AppendWord(word(1))
	rest[1].AppendWord(word(2))
	rest[2].AppendBytes([]byte(episode.Ending(word(3)).String()))
	if l.located {
		file, row := episode.SplitRowRef(ref)
		rest[3].AppendBytes([]byte(l.files[file].Name))
		rest[4].AppendWord(uint64(row + 1))
	}
	return err
}
