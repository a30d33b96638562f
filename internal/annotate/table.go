package annotate

import (
	"context"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/rowsort"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// batchRows bounds a batch of the table.
const batchRows = 1 << 14

var (
	placeFields = []column.Field{{Name: "file", Type: column.String, Repetitive: true}, {Name: "row", Type: column.Int64}}
	stepFields  = []column.Field{{Name: "step", Type: column.Int64, Repetitive: true}}
	// figureFields follow the columns of steps from reward to advantage.
	figureFields = []column.Field{
		{Name: "reward", Type: column.Float64, Nullable: true},
		{Name: "return", Type: column.Float64, Nullable: true},
		{Name: "value", Type: column.Float64, Nullable: true},
		{Name: "episodes", Type: column.Int64, Nullable: true, Repetitive: true},
		{Name: "advantage", Type: column.Float64, Nullable: true},
	}
)

// fields names the table's columns. A column of the log gets a prefix if its name is taken.
func (a *annotator) fields() []column.Field {
	taken := column.Names(slices.Concat(placeFields, stepFields, figureFields))
	named := func(fields []column.Field, prefix string, nullable bool) []column.Field {
		fields = reader.DistinctNames(slices.Clone(fields), taken, prefix)
		for i, f := range fields {
			fields[i].Nullable = nullable
			fields[i].Repetitive = f.Type.IsBytes() && !f.Type.Is(column.Decimal)
		}
		taken = append(taken, column.Names(fields)...)
		return fields
	}
	key := named(a.Header.Key, "state_", false)
	id := named(a.Copier.ID, "episode_", false)
	copied := named(a.Copier.Copied, "log_", true)
	return slices.Concat(placeFields, id, stepFields, key, figureFields, copied)
}

func (a *annotator) table(sorter *rowsort.Sorter, starts []uint64) *sink.Table {
	fields := a.fields()
	keyParts := len(a.Header.Key)
	a.Header.Schema = spec.Schema{Key: placeFields}
	return &sink.Table{Header: a.Header, Fields: fields, Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		log := a.Copier.Open(ctx)
		defer log.Close()
		b := &builder{annotator: a, starts: starts, log: log, keys: keyDecoder{codec: a.Codec, values: column.New(a.Codec.Types[:keyParts]...)}}
		return sorter.Each(ctx, func(steps [][]uint64) error { return b.emit(steps, use) })
	}}
}

// builder turns sorted steps into batches of the table.
type builder struct {
	*annotator
	starts []uint64
	file   int
	log    *reader.Cursor
	keys   keyDecoder

	name, rows, steps column.Vector
	figures           [sortedCount - reward]column.Vector
	nulls             [sortedCount - reward][]bool
	columns           []*column.Vector
}

func (b *builder) emit(steps [][]uint64, use func([]*column.Vector) error) error {
	positions := steps[position]
	for from := 0; from < len(positions); {
		for positions[from] >= b.starts[b.file+1] {
			b.file++
		}
		start := b.starts[b.file]
		rows, err := b.log.Seek(episode.NewRowRef(b.file, int64(positions[from]-start)))
		if err != nil {
			return err
		}
		within := positions[from:min(from+batchRows, len(positions))]
		count, _ := slices.BinarySearch(within, min(positions[from]+rows, b.starts[b.file+1]))
		if err := b.build(steps, from, from+count); err != nil {
			return err
		}
		from += count
		if err := use(b.columns); err != nil {
			return err
		}
	}
	return nil
}

// build sets the columns from steps that lie in the log's current batch.
func (b *builder) build(steps [][]uint64, from, to int) error {
	name := []byte(b.Files[b.file])
	b.name = column.Vector{Type: column.String, Data: name, Words: column.Fill(b.name.Words, column.Span(0, len(name)), to-from)}
	b.rows.Size(column.Int64, to-from)
	for i, at := range steps[position][from:to] {
		b.rows.Words[i] = at - b.starts[b.file] + 1
	}
	b.steps = column.Vector{Type: column.Int64, Words: steps[step][from:to]}
	id, copied, err := b.log.Take(b.rows.Ints(), b.steps.Words)
	if err != nil {
		return err
	}
	key, err := b.keys.decode(steps[key][from:to])
	if err != nil {
		return err
	}
	b.columns = append(b.columns[:0], &b.name, &b.rows)
	b.columns = append(b.columns, id...)
	b.columns = append(b.columns, &b.steps)
	b.columns = append(b.columns, key...)
	for c := reward; c < sortedCount; c++ {
		b.columns = append(b.columns, b.figure(c, steps[c][from:to]))
	}
	b.columns = append(b.columns, copied...)
	return nil
}

// figure makes a vector of a column's words, which it may change.
func (b *builder) figure(c int, words []uint64) *column.Vector {
	v := &b.figures[c-reward]
	*v = column.Vector{Type: figureFields[c-reward].Type, Words: words}
	absent := b.Model != nil && c == episodes || b.Rewardless && c != value && c != episodes
	if !absent && (c == episodes || !slices.ContainsFunc(floats(words), math.IsNaN)) {
		return v
	}
	v.Nulls = column.Grow(&b.nulls[c-reward], len(words))[:len(words)]
	for i, f := range floats(words) {
		v.Nulls[i] = absent || math.IsNaN(f)
		words[i] *= column.Bit(!v.Nulls[i])
	}
	return v
}

// keyDecoder turns codes into the columns of their keys, and remembers the latest keys.
type keyDecoder struct {
	codec *keys.Codec
	// values has the parts of each key that known has numbered.
	known  index.Words
	values []*column.Vector
	// size is the bytes of those keys.
	size int

	numbers []int32
	key     []byte
	taken   []*column.Vector
}

func (s *keyDecoder) decode(codes []uint64) ([]*column.Vector, error) {
	const maxKnown, maxBytes = 1 << 17, 8 << 20
	if len(s.values) == 0 { // a linear model has no key
		return nil, nil
	}
	if s.taken == nil {
		s.taken = column.New(s.codec.Types...)
	}
	if s.codec.Direct() {
		s.taken[0].Words = codes
		return s.taken, nil
	}
	if len(s.known.Keys) > maxKnown || s.size > maxBytes {
		s.known.Reset()
		s.size = 0
		column.Clear(s.values)
	}
	s.numbers = s.known.AddAll(s.numbers, codes)
	for _, code := range s.known.Keys[s.values[0].Len():] {
		s.key = s.codec.AppendKey(s.key[:0], code)
		s.size += len(s.key)
		if _, err := column.AppendFromKey(s.values, s.key); err != nil {
			return nil, err
		}
	}
	for i, v := range s.values {
		s.taken[i].Take(v, s.numbers)
	}
	return s.taken, nil
}
