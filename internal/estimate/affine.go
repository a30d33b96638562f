package estimate

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// A factor below negligible is too small to matter, and is cut off before it turns subnormal, and slow.
const negligible = 0x1p-500

// affine is the map V → aV + b.
type affine struct{ a, b float64 }

var identity = affine{a: 1}

// then returns m followed by next.
func (m affine) then(next affine) affine {
	a := next.a * m.a
	if a < negligible {
		a = 0
	}
	return affine{a, next.apply(m.b)}
}

func (m affine) apply(v float64) float64 { return m.a*v + m.b }

// affineTable composes the maps of each key in the order in which they come.
// It holds the latest in memory, and the earlier ones as generations that are sorted by key.
type affineTable struct {
	env     *Env
	keys    index.Words
	maps    []affine
	numbers []int32

	generations uint64
	sorted      *spill.Sorter
}

// affineKeySize is about the memory that a key takes in an affineTable, with room to grow.
const affineKeySize = 64

// add follows the map of each key with another.
func (t *affineTable) add(codes []uint64, maps []affine) error {
	t.numbers = t.keys.AddAll(t.numbers, codes)
	for len(t.maps) < len(t.keys.Keys) {
		t.maps = append(column.Room(t.maps, 1), identity)
	}
	for i, number := range t.numbers {
		t.maps[number] = t.maps[number].then(maps[i])
	}
	if int64(len(t.maps))*affineKeySize < t.env.Memory/4 {
		return nil
	}
	return t.flush()
}

// generation takes one map for each of some keys. They come after those of earlier generations.
type generation struct {
	number     uint64
	addRecord  func(key, value []byte) error
	key, value []byte
}

// newGeneration takes the Add of a run or a buffer of t.sorted.
func (t *affineTable) newGeneration(addRecord func(key, value []byte) error) *generation {
	t.generations++
	return &generation{number: t.generations, addRecord: addRecord}
}

func (g *generation) add(key []byte, m affine) error {
	g.key = append(g.key[:0], key...)
	g.key = binary.BigEndian.AppendUint64(g.key, g.number)
	g.value = binary.LittleEndian.AppendUint64(g.value[:0], math.Float64bits(m.a))
	g.value = binary.LittleEndian.AppendUint64(g.value, math.Float64bits(m.b))
	return g.addRecord(g.key, g.value)
}

// readAffine undoes generation.add.
func readAffine(recordKey, value []byte) (key []byte, m affine) {
	m.a = math.Float64frombits(binary.LittleEndian.Uint64(value))
	m.b = math.Float64frombits(binary.LittleEndian.Uint64(value[8:]))
	return recordKey[:len(recordKey)-8], m
}

// flush turns the maps in memory into a generation.
func (t *affineTable) flush() error {
	buffer := t.sorted.Buffer(t.env.SortMemory)
	g := t.newGeneration(buffer.Add)
	var key []byte
	for number, m := range t.maps {
		key = t.env.Codec.AppendKey(key[:0], t.keys.Keys[number])
		if err := g.add(key, m); err != nil {
			return err
		}
	}
	t.keys.Reset()
	t.maps = t.maps[:0]
	return buffer.Flush()
}

// close ends the maps, and frees their memory.
func (t *affineTable) close() error {
	err := t.flush()
	*t = affineTable{sorted: t.sorted}
	return err
}

// values yields, in order of key, what the maps of a closed table make of the initial value.
func (t *affineTable) values(ctx context.Context, initial float64) iter.Seq2[float64, error] {
	errStopped := errors.New("stopped")
	return func(yield func(float64, error) bool) {
		var current []byte
		value := initial
		err := t.sorted.Each(ctx, func(recordKey, data []byte) error {
			key, m := readAffine(recordKey, data)
			if current != nil && !bytes.Equal(key, current) {
				if !yield(value, nil) {
					return errStopped
				}
				value = initial
			}
			current = append(current[:0], key...)
			value = m.apply(value)
			return nil
		})
		if !errors.Is(err, errStopped) {
			yield(value, err)
		}
	}
}
