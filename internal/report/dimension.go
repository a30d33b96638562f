package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/histogram"
)

// maxLevels is the longest side of a heat map. A part with more values is cut into bins.
const maxLevels = 40

// dimension is a part of the key, as an axis or the panels of a heat map.
type dimension struct {
	column.Field
	// Labels names the levels in ascending order, once the dimension is sealed.
	Labels []string

	position int
	texts    map[string]string // by the part's encoding, until there are too many
	levels   map[string]int
	bins     histogram.Histogram
	scratch  []byte
}

func (d *dimension) numeric() bool { return display.Numeric(d.Type) }
func (d *dimension) whole() bool   { return d.Type.Is(column.Int, column.Uint) }

// named looks at the last word of a name, so that agent_row is a row.
func (d *dimension) named(names ...string) bool {
	return slices.Contains(names, strings.ToLower(d.Name[strings.LastIndexAny(d.Name, "._")+1:]))
}

// Binned reports whether the part has too many values for each to be a level.
func (d *dimension) Binned() bool { return len(d.texts) > maxLevels }

// learn notes a batch of the part's values.
func (d *dimension) learn(values *column.Vector) {
	for i := 0; i < values.Len() && !d.Binned(); i++ {
		d.scratch = values.AppendKey(d.scratch[:0], i)
		if _, seen := d.texts[string(d.scratch)]; !seen {
			d.texts[string(d.scratch)] = readable(values.Text(i))
		}
	}
	if !d.numeric() {
		return
	}
	for i := range values.Len() {
		d.bins.Add(floatAt(values, i))
	}
}

func floatAt(numbers *column.Vector, i int) float64 {
	if numbers.Type.Is(column.Float) {
		return numbers.Floats()[i]
	}
	f, _ := numbers.AsFloat(i) // rounding does not matter to a bin
	return f
}

// seal fixes the levels.
func (d *dimension) seal() {
	if d.Binned() {
		d.bins = coarsen(d.bins, d.whole(), maxLevels)
		for i := range d.bins.Bins {
			d.Labels = append(d.Labels, binLabel(&d.bins, i, d.whole()))
		}
		return
	}
	d.levels = map[string]int{}
	for level, key := range slices.Sorted(maps.Keys(d.texts)) {
		d.levels[key] = level
		d.Labels = append(d.Labels, d.texts[key])
	}
	if d.numeric() && d.Type.Is(column.Float) {
		d.Labels = shortenFloats(d.Labels)
	}
}

// shortenFloats keeps six digits of ascending numbers, or as many more as tell them apart.
func shortenFloats(texts []string) []string {
	for digits := 6; digits <= 15; digits++ {
		var short []string
		for _, text := range texts {
			f, _ := strconv.ParseFloat(text, 64)                                   // it is a float's own text
			f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', digits, 64), 64) // likewise
			short = append(short, fmt.Sprintf("%.15g", f))
		}
		if len(slices.Compact(slices.Clone(short))) == len(texts) {
			return short
		}
	}
	return texts
}

// level places the only row of a decoded key. An infinite number falls in the bin at that end.
func (d *dimension) level(parts []*column.Vector) int {
	if d.Binned() {
		f := floatAt(parts[d.position], 0)
		return binOf(&d.bins, min(max(f, d.bins.Min), d.bins.Max))
	}
	d.scratch = parts[d.position].AppendKey(d.scratch[:0], 0)
	return d.levels[string(d.scratch)]
}

// heading labels a row or a column.
type heading struct {
	Label string
	// Minor says that a map without its numbers has no room for the label.
	Minor bool
}

// Headings labels the levels by their lower edges.
func (d *dimension) Headings() (headings []heading) {
	every := (len(d.Labels) + 4) / 5
	for i, label := range d.Labels {
		edge, _, _ := strings.Cut(label, " to ")
		headings = append(headings, heading{minus(edge), i%every != 0})
	}
	return headings
}
