// Package linear fits a linear model by least squares, from sums that merge.
//
// A row has numbers, and one indicator from each group: the value of a text, or the tile of a tiling.
package linear

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// Block is rows as columns.
type Block struct {
	// Numbers has a column for each numeric feature, and then the target.
	Numbers [][]float64
	// Indicators has a column for each group, with the number of the indicator that is set.
	Indicators [][]int32
}

// Len is the number of rows.
func (b *Block) Len() int { return len(b.Numbers[len(b.Numbers)-1]) }

// Reset removes all rows, and keeps the memory.
func (b *Block) Reset() {
	for c := range b.Numbers {
		b.Numbers[c] = b.Numbers[c][:0]
	}
	for c := range b.Indicators {
		b.Indicators[c] = b.Indicators[c][:0]
	}
}

// triangle is the lower half of a symmetric matrix. Row i has i+1 entries.
type triangle [][]float64

func (t *triangle) grow(size int) {
	for len(*t) < size {
		*t = append(*t, make([]float64, len(*t)+1))
	}
}

func (t triangle) at(i, j int) *float64 { return &t[max(i, j)][min(i, j)] }

// moments holds the sums of a set of rows. Workers share one, as it grows with the square of the features.
//
// Numbers are taken from an origin near the data, and their products from their mean, so nothing cancels far from zero.
// Indicators are counted, which is exact and touches only those that are set.
type moments struct {
	mutex sync.Mutex
	rows  float64
	// mean and sums are relative to origin, which is the first row.
	origin, mean []float64
	chooseOrigin sync.Once
	products     triangle

	sparseMutex sync.Mutex
	// pairs counts the rows that have two indicators, and sums adds up each number over the rows that have one.
	pairs triangle
	sums  [][]float64
}

func newMoments(numbers int) *moments {
	m := &moments{origin: make([]float64, numbers), mean: make([]float64, numbers), sums: make([][]float64, numbers)}
	m.products.grow(numbers)
	return m
}

func (m *moments) growIndicators(count int) {
	m.pairs.grow(count)
	for c, sums := range m.sums {
		m.sums[c] = append(sums, make([]float64, len(m.pairs)-len(sums))...)
	}
}

// add adds a block, whose numbers it overwrites. It is safe for concurrent use.
func (m *moments) add(b *Block, scratch *[]float64) {
	n := float64(b.Len())
	if n == 0 {
		return
	}
	m.chooseOrigin.Do(func() {
		for c, values := range b.Numbers {
			m.origin[c] = values[0]
		}
	})
	mean := make([]float64, len(b.Numbers))
	for c, values := range b.Numbers {
		floats.AddConst(-m.origin[c], values)
		mean[c] = floats.Sum(values) / n
	}
	m.addIndicators(b)
	for c, values := range b.Numbers {
		floats.AddConst(-mean[c], values)
	}
	m.mutex.Lock()
	correction := m.pool(n, mean)
	m.mutex.Unlock()
	m.addProducts(b.Numbers, correction, scratch)
}

// pool takes in the mean of more rows. The products of the union are those of both sides, and the outer product of what it returns.
func (m *moments) pool(rows float64, mean []float64) []float64 {
	total := m.rows + rows
	floats.Sub(mean, m.mean)
	floats.AddScaled(m.mean, rows/total, mean)
	floats.Scale(math.Sqrt(m.rows*rows/total), mean)
	m.rows = total
	return mean
}

// addProducts goes by stripes of columns that stay in the cache, and holds the lock only to add up each stripe.
func (m *moments) addProducts(columns [][]float64, correction []float64, scratch *[]float64) {
	const stripe = 32
	for from := 0; from < len(columns); from += stripe {
		to := min(from+stripe, len(columns))
		*scratch = slices.Grow((*scratch)[:0], stripe*to)[:stripe*to]
		for j := range to {
			for i := max(from, j); i < to; i++ {
				(*scratch)[(i-from)*to+j] = floats.Dot(columns[i], columns[j]) + correction[i]*correction[j]
			}
		}
		m.mutex.Lock()
		for i := from; i < to; i++ {
			floats.Add(m.products[i], (*scratch)[(i-from)*to:][:i+1])
		}
		m.mutex.Unlock()
	}
}

func (m *moments) addIndicators(b *Block) {
	m.sparseMutex.Lock()
	defer m.sparseMutex.Unlock()
	for g, set := range b.Indicators {
		m.growIndicators(int(slices.Max(set)) + 1)
		for _, others := range b.Indicators[:g+1] {
			for row, other := range others {
				*m.pairs.at(int(set[row]), int(other))++
			}
		}
		for c, sums := range m.sums {
			for row, value := range b.Numbers[c] {
				sums[set[row]] += value
			}
		}
	}
}

// merge adds other, whose indicator i has the number numbers[i] here.
func (m *moments) merge(other *moments, numbers []int32) {
	if other.rows == 0 {
		return
	}
	m.chooseOrigin.Do(func() { copy(m.origin, other.origin) })
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.sparseMutex.Lock()
	defer m.sparseMutex.Unlock()
	shift := floats.SubTo(make([]float64, len(m.origin)), other.origin, m.origin)
	correction := m.pool(other.rows, floats.AddTo(make([]float64, len(shift)), other.mean, shift))
	for i, row := range m.products {
		floats.Add(row, other.products[i])
		floats.AddScaled(row, correction[i], correction[:i+1])
	}
	for i, counts := range other.pairs {
		own := int(numbers[i])
		m.growIndicators(own + 1)
		for j, count := range counts {
			*m.pairs.at(own, int(numbers[j])) += count
		}
		for c, sums := range m.sums {
			sums[own] += other.sums[c][i] + counts[i]*shift[c]
		}
	}
}

// The variables of moments are its numbers, the last of which is the target, and then its indicators.

func (m *moments) target() int { return len(m.mean) - 1 }

func (m *moments) variables() int { return len(m.mean) + len(m.pairs) }

// meanOf returns the mean of a variable as a large part and a small one.
func (m *moments) meanOf(i int) (origin, offset float64) {
	if a := i - len(m.mean); a >= 0 {
		return 0, m.pairs[a][a] / m.rows
	}
	return m.origin[i], m.mean[i]
}

// product is the sum over the rows of the product of two variables, each less its mean.
func (m *moments) product(i, j int) float64 {
	i, j = max(i, j), min(i, j)
	a, b := i-len(m.mean), j-len(m.mean)
	switch {
	case a < 0:
		return m.products[i][j]
	case b < 0:
		return m.sums[j][a] - m.pairs[a][a]*m.mean[j]
	}
	return m.pairs[a][b] - m.pairs[a][a]*(m.pairs[b][b]/m.rows)
}
