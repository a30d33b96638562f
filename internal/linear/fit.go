package linear

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Indicator is a feature that is 1 or 0.
type Indicator struct {
	Group int    `json:"group"`
	Name  string `json:"name"`
}

// Fit gathers rows in two parts, so that the error of one part's model can be measured on the other.
// All but Solve and Append are safe for concurrent use.
type Fit struct {
	training, heldOut *moments
	reserve           Reserve

	mutex      sync.Mutex
	indicators []Indicator
	numbers    map[Indicator]int32
}

// Reserve is asked before a fit grows from one number of features to another. Its error refuses that.
type Reserve func(from, to int) error

// Size is about the memory of a fit with that many features.
func Size(features int) int64 { return 8 * int64(features) * int64(features) }

// WorkingSize is about what such a fit takes beside that, while it is loaded, stored or solved.
func WorkingSize(features int) int64 { return 3 * Size(features) }

// NewFit returns a fit of that many numeric features.
func NewFit(numeric int, reserve Reserve) (*Fit, error) {
	if err := reserve(0, numeric); err != nil {
		return nil, err
	}
	return &Fit{training: newMoments(numeric + 1), heldOut: newMoments(numeric + 1), reserve: reserve, numbers: map[Indicator]int32{}}, nil
}

// Number returns the number by which blocks name an indicator.
func (f *Fit) Number(indicator Indicator) (int32, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if number, known := f.numbers[indicator]; known {
		return number, nil
	}
	features := f.training.target() + len(f.indicators)
	if err := f.reserve(features, features+1); err != nil {
		return 0, err
	}
	number := int32(len(f.indicators))
	f.numbers[indicator] = number
	f.indicators = append(f.indicators, indicator)
	return number, nil
}

// Add adds a block to one of the parts, and empties it. Scratch is a buffer of the caller's goroutine.
func (f *Fit) Add(b *Block, heldOut bool, scratch *[]float64) {
	part := f.training
	if heldOut {
		part = f.heldOut
	}
	part.add(b, scratch)
	b.Reset()
}

// Model is the fit to the rows of both parts.
type Model struct {
	Intercept float64
	// Numeric has the weight of each numeric feature, and Indicators the others, by group and name.
	Numeric    []float64
	Indicators []Weight
	// HeldOut is nil if a part has no rows.
	HeldOut *HeldOut
}

// Weight is that of an indicator.
type Weight struct {
	Indicator
	Weight float64
}

// HeldOut is the mean squared error, on the rows that were held out, of a model and of a constant that were fitted to the rest.
type HeldOut struct {
	Steps    int64   `json:"steps"`
	Error    float64 `json:"mse"`
	Constant float64 `json:"constant_mse"`
}

// Solve minimises the mean squared error, plus ridge times the sum of each weight's square times its feature's variance.
// It uses the fit up.
func (f *Fit) Solve(ridge float64) (*Model, error) {
	all := f.training
	all.growIndicators(len(f.indicators))
	f.heldOut.growIndicators(len(f.indicators))
	heldOut, err := f.validate(ridge)
	if err != nil {
		return nil, err
	}
	all.merge(f.heldOut, column.Sequence(nil, 0, len(f.indicators)))
	f.heldOut = nil
	weights, err := solve(all, f.indicators, ridge)
	if err != nil {
		return nil, err
	}
	model := &Model{Intercept: all.intercept(weights), Numeric: weights[:all.target()], HeldOut: heldOut}
	for i, indicator := range f.indicators {
		model.Indicators = append(model.Indicators, Weight{indicator, weights[all.target()+1+i]})
	}
	slices.SortFunc(model.Indicators, func(a, b Weight) int { return cmp.Or(a.Group-b.Group, strings.Compare(a.Name, b.Name)) })
	return model, nil
}

func (f *Fit) validate(ridge float64) (*HeldOut, error) {
	if f.training.rows == 0 || f.heldOut.rows == 0 {
		return nil, nil
	}
	weights, err := solve(f.training, f.indicators, ridge)
	if err != nil {
		return nil, err
	}
	constant := make([]float64, len(weights))
	constant[f.training.target()] = -1
	return &HeldOut{int64(f.heldOut.rows), f.heldOut.meanSquaredError(weights, f.training), f.heldOut.meanSquaredError(constant, f.training)}, nil
}
