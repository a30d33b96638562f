// Package histogram counts numbers of unknown range in bins that merge exactly.
package histogram

import "math"

const maxBins = 64

// Histogram has equal bins whose width is the least power of two that covers
// its numbers, so it does not depend on their order. The zero value is empty.
type Histogram struct {
	Count int64   `json:"count"`
	Mean  float64 `json:"mean"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	// Bins[i] counts the numbers in [First+i, First+i+1) × Width.
	Width float64 `json:"width,omitempty"`
	First int64   `json:"first,omitempty"`
	Bins  []int64 `json:"bins,omitempty"`
}

// Add counts a number, unless it is not finite.
func (h *Histogram) Add(x float64) {
	if h.Count == 0 || !(x >= h.Min && x <= h.Max) {
		if !(math.Abs(x) < math.MaxFloat64/4) {
			return
		}
		h.cover(x, x)
	}
	h.Bins[bin(x, h.Width)-h.First]++
	h.Count++
	h.Mean += (x - h.Mean) * (1 / float64(h.Count)) // this way, the division does not wait for the last mean
}

func bin(x, width float64) int64 { return int64(math.Floor(x / width)) }

// cover widens the range to hold [low, high].
func (h *Histogram) cover(low, high float64) {
	if h.Count > 0 {
		low, high = min(low, h.Min), max(high, h.Max)
	}
	// A bin's number must fit in an integer, however close together the numbers are.
	_, exponent := math.Frexp(max(-low*0x1p-52, high*0x1p-52, (high-low)/(2*maxBins), 0x1p-900))
	width := math.Ldexp(1, exponent-1)
	for bin(high, width)-bin(low, width) >= maxBins {
		width *= 2
	}
	old := *h
	h.Min, h.Max = low, high
	first := bin(low, width)
	bins := int(bin(high, width)-first) + 1
	if width != h.Width || first != h.First || bins > len(h.Bins) {
		h.Width = width
		h.First = first
		h.Bins = make([]int64, bins)
		h.addBins(&old)
	}
}

func (h *Histogram) addBins(finer *Histogram) {
	for i, count := range finer.Bins {
		at := bin(finer.Edge(i), h.Width) - h.First
		h.Bins[min(max(at, 0), int64(len(h.Bins)-1))] += count
	}
}

// Edge is where bin i starts.
func (h *Histogram) Edge(i int) float64 { return float64(h.First+int64(i)) * h.Width }

// Merge adds other's numbers.
func (h *Histogram) Merge(other *Histogram) {
	if other.Count == 0 {
		return
	}
	h.cover(other.Min, other.Max)
	h.addBins(other)
	h.Count += other.Count
	h.Mean += (other.Mean - h.Mean) * (float64(other.Count) / float64(h.Count))
}
