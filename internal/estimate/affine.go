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
	return affine{a, next.a*m.b + next.b}
}

func (m affine) apply(v float64) float64 { return m.a*v + m.b }

// affineTable composes the maps of each key in the order in which they come.
// When it is full, it spills them as one generation, sorted by key.
type affineTable struct {
	env     *Env
	keys    index.Words
	maps    []affine
	numbers []int32

	generations uint64
	spilled     *spill.Sorter
}

// affineKeySize is about the memory that a key takes in an affineTable, with room to grow.
const affineKeySize = 64

// add follows the map of each key with another.
func (t *affineTable) add(codes []uint64, maps []affine) error {
	for i, number := range t.number(codes) {
		t.maps[number] = t.maps[number].then(maps[i])
	}
	if int64(len(t.maps))*affineKeySize < t.env.Memory/4 {
		return nil
	}
	return t.spill()
}

func (t *affineTable) number(codes []uint64) []int32 {
	t.numbers = t.keys.AddAll(t.numbers, codes)
	for len(t.maps) < len(t.keys.Keys) {
		t.maps = append(column.Room(t.maps, 1), identity)
	}
	return t.numbers
}

func (t *affineTable) spill() error {
	if t.spilled == nil {
		t.spilled = spill.NewSorter(t.env.Spill)
	}
	sorted := t.spilled.Buffer(t.env.SortMemory)
	var key, value []byte
	for number, m := range t.maps {
		key = t.env.Codec.AppendKey(key[:0], t.keys.Keys[number])
		key = binary.BigEndian.AppendUint64(key, t.generations)
		value = binary.LittleEndian.AppendUint64(value[:0], math.Float64bits(m.a))
		value = binary.LittleEndian.AppendUint64(value, math.Float64bits(m.b))
		if err := sorted.Add(key, value); err != nil {
			return err
		}
	}
	t.generations++
	t.keys.Reset()
	t.maps = t.maps[:0]
	return sorted.Flush()
}

// close ends the maps.
func (t *affineTable) close() error {
	if t.spilled == nil {
		return nil
	}
	err := t.spill()
	*t = affineTable{env: t.env, spilled: t.spilled}
	return err
}

// valueReader sets what the maps of some keys make of the initial value. It must be given all keys, in order.
type valueReader func(values []float64, key []*column.Vector) error

// newReader starts a pass over a closed table. Call stop at its end.
func (t *affineTable) newReader(ctx context.Context, initial float64) (read valueReader, stop func()) {
	if t.spilled == nil {
		coder := t.env.Codec.NewCoder()
		return func(values []float64, key []*column.Vector) error {
			for i, number := range t.number(coder.Codes(key)) {
				values[i] = t.maps[number].apply(initial)
			}
			return nil
		}, func() {}
	}
	next, stop := iter.Pull2(t.spilledValues(ctx, initial))
	return func(values []float64, _ []*column.Vector) (err error) {
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err, _ = next()
		}
		return err
	}, stop
}

// spilledValues applies the generations of each key in turn.
func (t *affineTable) spilledValues(ctx context.Context, initial float64) iter.Seq2[float64, error] {
	errStopped := errors.New("stopped")
	return func(yield func(float64, error) bool) {
		var current []byte
		value := initial
		err := t.spilled.Each(ctx, func(key, data []byte) error {
			key = key[:len(key)-8]
			if current != nil && !bytes.Equal(key, current) {
				if !yield(value, nil) {
					return errStopped
				}
				value = initial
			}
			current = append(current[:0], key...)
			a := math.Float64frombits(binary.LittleEndian.Uint64(data))
			b := math.Float64frombits(binary.LittleEndian.Uint64(data[8:]))
			value = affine{a, b}.apply(value)
			return nil
		})
		if !errors.Is(err, errStopped) {
			yield(value, err)
		}
	}
}
