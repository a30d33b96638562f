package formula

import (
	"math"
	"slices"
	"strconv"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

const (
	maxTilings = 256
	// maxTiles bounds the tiles and the cells that a tiler keeps from batch to batch.
	maxTiles = 1 << 16
)

// tiler names the tile that holds a point in each of several tilings. Tiling k is shifted by k*(2d+1)/tilings
// widths in dimension d, as equal shifts would generalise only along the diagonal.
type tiler struct {
	// widths has one for each dimension, or one for all.
	widths  []float64
	tilings int64

	// numbers has the key of each tile that has been seen, which is its tiling and coordinates, and names has its name.
	numbers index.Bytes
	names   *column.Vector
	// All points of a cell, whose sides are 1/tilings of a tile's, have the same tiles. cellTiles has those of each of cells.
	cells      index.Bytes
	cellTiles  []int32
	cell, tile []int64
	elements   column.Vector
}

func tiles(_ string, args []*node) *node {
	point, width, count := args[0], args[1], args[2]
	if point.typ.Depth == 0 {
		point = listOf([]*node{point})
	}
	if !count.isKnown(column.Int) || count.constant.Ints()[0] < 1 || count.constant.Ints()[0] > maxTilings {
		refuse("the number of tilings must be a constant from 1 to %d", maxTilings)
	}
	t := &tiler{tilings: count.constant.Ints()[0], names: column.New(column.String)[0]}
	widths := []*node{width}
	if width.constant != nil && width.typ.Depth == 1 {
		widths = constantElements(width)
	}
	for _, w := range widths {
		t.widths = append(t.widths, positiveConstant(w, "the width of a tile"))
	}
	point = mapList(point, func(x *node) *node { return cast(mustBe(number, "tiles")(x), column.Float64) })
	return apply(column.String.List(), strict, t.run, nullIfAnyNull(point))
}

func (t *tiler) run(k *call) {
	if t.numbers.Len() > maxTiles || t.cells.Len() > maxTiles {
		t.cells.Reset()
		t.cellTiles = t.cellTiles[:0]
	}
	if t.numbers.Len() > maxTiles {
		t.numbers.Reset()
		t.names.Reset(column.String)
	}
	known := t.numbers.Len()
	coordinates := k.flatElements(0).Floats()
	entries := t.elements.Index[:0]
	for row, span := range k.args[0].Words {
		from, to := column.Bounds(span)
		if k.out.IsNull(row) || !t.locate(k, row, coordinates[from:to]) {
			continue
		}
		entries = append(entries, t.tilesOfCell()...)
		k.out.Words[row] = column.Span(len(entries)-int(t.tilings), len(entries))
	}
	dict := t.elements.Dict
	if dict == nil || known == 0 || t.numbers.Len() > known {
		dict = &column.Vector{Type: column.String, Words: slices.Clip(t.names.Words), Data: t.names.Data}
		dict.AppendNull()
	}
	t.elements = column.Vector{Type: column.String, Dict: dict, Index: entries}
	k.out.Elems = &t.elements
}

// locate sets the cell of a point. It reports false if it has made the row null.
func (t *tiler) locate(k *call, row int, point []float64) bool {
	if len(t.widths) != 1 && len(t.widths) != len(point) {
		k.unreadable(row, "tiles has %d widths for a list of %d numbers", len(t.widths), len(point))
		return false
	}
	t.cell = t.cell[:0]
	for d, x := range point {
		steps := math.Floor(x * float64(t.tilings) / t.widths[min(d, len(t.widths)-1)])
		if math.IsNaN(x) || math.IsInf(x, 0) {
			k.setNull(row)
			return false
		}
		if math.Abs(steps) >= 1<<62 {
			k.fail(row, overflowOf("the tile of "+string(appendFloat(nil, x)), column.Int64))
			return false
		}
		t.cell = append(t.cell, int64(steps))
	}
	return true
}

func (t *tiler) tilesOfCell() []int32 {
	first := int(t.tilings) * int(t.cells.Add(unsafecast.Slice[byte](t.cell)))
	if first == len(t.cellTiles) {
		for tiling := range t.tilings {
			t.tile = append(t.tile[:0], tiling)
			for d, steps := range t.cell {
				t.tile = append(t.tile, floorDivide(steps+tiling*int64(2*d+1), t.tilings))
			}
			t.cellTiles = append(t.cellTiles, t.number())
		}
	}
	return t.cellTiles[first:][:t.tilings]
}

// number returns the entry of the tile in hand, which is named like 3:12,-4.
func (t *tiler) number() int32 {
	number := t.numbers.Add(unsafecast.Slice[byte](t.tile))
	if int(number) < t.names.Len() {
		return number
	}
	name := append(strconv.AppendInt(nil, t.tile[0], 10), ':')
	for d, coordinate := range t.tile[1:] {
		if d > 0 {
			name = append(name, ',')
		}
		name = strconv.AppendInt(name, coordinate, 10)
	}
	t.names.AppendBytes(name)
	return number
}
