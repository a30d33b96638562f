package linear

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
)

type row struct {
	numbers []float64
	labels  []int
	target  float64
	heldOut bool
}

// sample has two numbers about an offset, their sum, a constant, and two groups of which one refines the other.
func sample(seed uint64, count int, offset float64) (rows []row) {
	random := rand.New(rand.NewPCG(seed, 0))
	dyadic := func() float64 { return math.Round(random.NormFloat64()*1024) / 1024 } // exact at any offset
	for range count {
		a, b, label := dyadic(), dyadic(), random.IntN(6)
		rows = append(rows, row{
			numbers: []float64{offset + a, offset + b, 2*offset + a + b, 7}, labels: []int{label, label / 2},
			target: offset + 3*a - b + float64(label*label) + dyadic(), heldOut: random.IntN(4) == 0,
		})
	}
	return rows
}

var errTooMany = errors.New("too many features")

func upTo(limit int) Reserve {
	return func(_, to int) error {
		if to > limit {
			return errTooMany
		}
		return nil
	}
}

func gather(t testing.TB, rows []row, blockRows int) *Fit {
	t.Helper()
	fit, err := NewFit(len(rows[0].numbers), upTo(5000))
	if err != nil {
		t.Fatal(err)
	}
	var scratch []float64
	for _, heldOut := range []bool{false, true} {
		b := &Block{Numbers: make([][]float64, len(rows[0].numbers)+1), Indicators: make([][]int32, len(rows[0].labels))}
		for _, r := range rows {
			if r.heldOut != heldOut {
				continue
			}
			for c, value := range append(r.numbers[:len(r.numbers):len(r.numbers)], r.target) {
				b.Numbers[c] = append(b.Numbers[c], value)
			}
			for group, label := range r.labels {
				number, err := fit.Number(Indicator{group, fmt.Sprint(label)})
				if err != nil {
					t.Fatal(err)
				}
				b.Indicators[group] = append(b.Indicators[group], number)
			}
			if b.Len() == blockRows {
				fit.Add(b, heldOut, &scratch)
			}
		}
		fit.Add(b, heldOut, &scratch)
	}
	return fit
}

func solved(t testing.TB, fit *Fit, ridge float64) *Model {
	t.Helper()
	model, err := fit.Solve(ridge)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func predict(m *Model, r row) float64 {
	value := m.Intercept
	for c, weight := range m.Numeric {
		value += weight * r.numbers[c]
	}
	for _, w := range m.Indicators {
		if fmt.Sprint(r.labels[w.Group]) == w.Name {
			value += w.Weight
		}
	}
	return value
}

// leastSquares fits the independent features of sample by QR.
func leastSquares(t *testing.T, rows []row) func(row) float64 {
	features := func(r row) []float64 {
		x := []float64{r.numbers[0], r.numbers[1], 0, 0, 0, 0, 0, 0}
		x[2+r.labels[0]] = 1
		return x
	}
	x, y := mat.NewDense(len(rows), 8, nil), mat.NewVecDense(len(rows), nil)
	for i, r := range rows {
		x.SetRow(i, features(r))
		y.SetVec(i, r.target)
	}
	var w mat.VecDense
	if err := w.SolveVec(x, y); err != nil {
		t.Fatal(err)
	}
	return func(r row) float64 { return mat.Dot(&w, mat.NewVecDense(8, features(r))) }
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func TestCollinearFeaturesFarFromZero(t *testing.T) {
	centred := sample(1, 2000, 0)
	want := leastSquares(t, centred)
	for _, offset := range []float64{0, 1e9} {
		rows := sample(1, 2000, offset)
		model := solved(t, gather(t, rows, 37), 0)
		for i, r := range rows {
			near(t, "a prediction", predict(model, r)-offset, want(centred[i]), 1e-9+offset*1e-14)
		}
		near(t, "the weight of the constant", model.Numeric[3], 0, 0)
	}
}

func TestHeldOutError(t *testing.T) {
	var training []row
	var mean float64
	rows := sample(2, 500, 0)
	for _, r := range rows {
		if !r.heldOut {
			training = append(training, r)
			mean += (r.target - mean) / float64(len(training))
		}
	}
	fitted := leastSquares(t, training)
	held := float64(len(rows) - len(training))
	var model, constant float64
	for _, r := range rows {
		if r.heldOut {
			modelError := fitted(r) - r.target
			constantError := mean - r.target
			model += modelError * modelError / held
			constant += constantError * constantError / held
		}
	}
	got := solved(t, gather(t, sample(2, 500, 1e9), 64), 0).HeldOut
	near(t, "the steps", float64(got.Steps), held, 0)
	near(t, "the error", got.Error, model, 1e-9)
	near(t, "the error of a constant", got.Constant, constant, 1e-9)
}

func TestRidgeShrinksByTheVariance(t *testing.T) {
	var rows []row
	for i := range 10 {
		rows = append(rows, row{numbers: []float64{1000 * float64(i)}, target: 2000 * float64(i)})
	}
	near(t, "the weight", solved(t, gather(t, rows, 3), 1).Numeric[0], 1, 1e-12)
}

func TestStoredPartsAddUp(t *testing.T) {
	rows := sample(3, 900, 1e6)
	want := solved(t, gather(t, rows, 50), 1e-3)
	merged, _ := NewFit(4, upTo(5000))
	for _, part := range [][]row{rows[600:], rows[:1], rows[1:600]} {
		if err := merged.Load(gather(t, part, 7).Append(nil)); err != nil {
			t.Fatal(err)
		}
	}
	got := solved(t, merged, 1e-3)
	for c := range want.Numeric {
		near(t, "a numeric weight", got.Numeric[c], want.Numeric[c], 1e-9)
	}
	for i, w := range want.Indicators {
		near(t, w.Name, got.Indicators[i].Weight, w.Weight, 1e-9)
	}
	near(t, "the held-out error", got.HeldOut.Error, want.HeldOut.Error, 1e-9)
}

func TestWideRows(t *testing.T) {
	const width = 70 // over two stripes
	random := rand.New(rand.NewPCG(4, 0))
	rows := make([]row, 300)
	for i := range rows {
		for c := range width {
			rows[i].numbers = append(rows[i].numbers, random.NormFloat64())
			rows[i].target += float64(c) * rows[i].numbers[c]
		}
	}
	for c, weight := range solved(t, gather(t, rows, 64), 0).Numeric {
		near(t, "a weight", weight, float64(c), 1e-9)
	}
}

func TestLimits(t *testing.T) {
	fit, _ := NewFit(2, upTo(3))
	if _, err := fit.Number(Indicator{0, "a"}); err != nil {
		t.Fatal(err)
	}
	if _, err := fit.Number(Indicator{0, "b"}); !errors.Is(err, errTooMany) {
		t.Errorf("a fourth feature gave %v", err)
	}
	huge := gather(t, []row{{numbers: []float64{1e200}}, {numbers: []float64{-1e200}}}, 2)
	if _, err := huge.Solve(0); !errors.Is(err, ErrOverflow) {
		t.Errorf("features of 1e200 gave %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(gather(f, sample(5, 3, 0), 2).Append(nil))
	f.Fuzz(func(_ *testing.T, data []byte) {
		fit, _ := NewFit(4, upTo(50))
		if fit.Load(data) == nil {
			_, _ = fit.Solve(0) // it must end, and not panic
		}
	})
}
