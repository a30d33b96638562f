package report

import (
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/histogram"
)

// mostLevels is the longest side of a heat map. A part with more values is cut into bins.
const mostLevels = 40

// dimension is a part of the key, as an axis or the panels of a heat map.
type dimension struct {
	column.Field
	// Labels names the levels in ascending order, once the dimension is sealed.
	Labels []string

	place  int
	texts  map[string]string // by the part's key, until there are too many
	levels map[string]int
	bins   histogram.Histogram

	caster  column.Caster
	batch   *column.Vector
	numbers []float64
	key     []byte
}

func newDimension(field column.Field, place int) *dimension {
	return &dimension{Field: field, place: place, texts: map[string]string{}, caster: column.Caster{To: column.Float64, Round: true}}
}

func (d *dimension) numeric() bool { return isNumeric(d.Type) }
func (d *dimension) whole() bool   { return d.Type.Is(column.Int, column.Uint) }

// Binned reports whether the part has too many values for each to be a level.
func (d *dimension) Binned() bool { return len(d.texts) > mostLevels }

// load takes a batch of the table.
func (d *dimension) load(columns []*column.Vector) {
	if d.batch = columns[d.place]; d.numeric() {
		floats, _ := d.caster.Cast(d.batch) // every number rounds to a float
		d.numbers = floats.Floats()
	}
}

// learn notes the values in the batch.
func (d *dimension) learn() {
	for i := 0; i < d.batch.Len() && !d.Binned(); i++ {
		d.key = d.batch.AppendKey(d.key[:0], i)
		if _, seen := d.texts[string(d.key)]; !seen {
			d.texts[string(d.key)] = readable(d.batch.Text(i))
		}
	}
	for _, f := range d.numbers {
		d.bins.Add(f)
	}
}

// seal fixes the levels.
func (d *dimension) seal() {
	if d.Binned() {
		d.bins = coarsen(d.bins, d.whole(), mostLevels)
		for i := range d.bins.Bins {
			d.Labels = append(d.Labels, binLabel(&d.bins, i, d.whole()))
		}
		return
	}
	d.levels = map[string]int{}
	for level, key := range slices.Sorted(maps.Keys(d.texts)) {
		d.levels[key], d.Labels = level, append(d.Labels, d.texts[key])
	}
}

// level places row i of the batch. An infinite number falls in the bin at that end.
func (d *dimension) level(i int) int {
	if d.Binned() {
		return binOf(&d.bins, min(max(d.numbers[i], d.bins.Min), d.bins.Max))
	}
	d.key = d.batch.AppendKey(d.key[:0], i)
	return d.levels[string(d.key)]
}
