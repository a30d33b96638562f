package reader

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// The extra columns of rows are, in this order: those that roles add, such as further rewards; the row parts of
// deferred formulas; and words of states, with two bits for each part.

// The states of a part in a row. Results store them.
const (
	hasValue = iota
	isNull
	hasFailed
	hasOverflowed

	statesPerWord = 32
)

// addExtra has a formula's number travel with each row, under a name. A null is NaN in a float, and otherwise zero.
func (c *compiler) addExtra(name string, f *formula.Formula) {
	c.extras = append(c.extras, f)
	c.extraFields = append(c.extraFields, column.Field{Name: name, Type: f.Type})
}

// extraLayout is what all scanners and transformers of a layout share about extra columns.
type extraLayout struct {
	// Extra describes the extra columns, and ExtraCodecs has the codec of each.
	Extra       []column.Field
	ExtraCodecs []*keys.Codec
	// Features says where those lie. LateCodecs has the codec of each column that a Transformer adds after Extra.
	Features   []spec.Feature
	LateCodecs []*keys.Codec
	// ExtraRewards is how many of the first hold rewards.
	ExtraRewards int
	// failures holds, for each part, one reason why it has failed, as rows carry only that it has.
	failures []atomic.Pointer[formula.Failure]
}

func newExtraLayout(p *program) extraLayout {
	parts := p.deferred.parts
	x := extraLayout{Extra: p.extraFields, ExtraRewards: p.extraRewards, failures: make([]atomic.Pointer[formula.Failure], len(parts))}
	for i, part := range parts {
		x.Extra = append(x.Extra, column.Field{Name: fmt.Sprint("part ", i+1), Type: part.Type})
	}
	for i := 0; i < len(parts); i += statesPerWord {
		x.Extra = append(x.Extra, column.Field{Name: fmt.Sprint("states from ", i+1), Type: column.Integer(64, true)})
	}
	for _, f := range x.Extra {
		x.ExtraCodecs = append(x.ExtraCodecs, keys.NewCodec([]column.Type{f.Type}))
	}
	return x
}

// extraWriter has a scanner's buffers for extra columns.
type extraWriter struct {
	flat            []column.Vector
	numbers, states [][]uint64
	coders          []*keys.Coder
}

// setExtras sets the extra columns of the batch.
func (s *Scanner) setExtras() {
	w := &s.extraWriter
	out := s.batch.Extra[:0]
	column.Grow(&w.flat, len(s.extras))
	column.Grow(&w.numbers, len(s.extras))
	for i, f := range s.extras {
		out = append(out, nullsAsNaN(s.in.eval(f).Flat(&w.flat[i]), &w.numbers[i]))
	}
	parts := s.deferred.parts
	for i := range column.Grow(&w.states, (len(parts)+statesPerWord-1)/statesPerWord) {
		w.states[i] = column.Fill(w.states[i], hasValue, s.in.rows)
	}
	for i, part := range parts {
		if i == len(w.coders) {
			w.coders = append(w.coders, s.layout.ExtraCodecs[len(s.extras)+i].NewCoder())
		}
		values := s.in.eval(part)
		s.setStates(i, values, part.Failures())
		out = append(out, w.coders[i].Codes([]*column.Vector{values}))
	}
	out = append(out, w.states...)
	s.batch.Extra = out
}

func (s *Scanner) setStates(part int, values *column.Vector, failures []*formula.Failure) {
	states := s.extraWriter.states[part/statesPerWord]
	shift := part % statesPerWord * 2
	nulls := values.Nulls
	if values.Type.Depth > 0 { // a code cannot hold a list with a null
		nulls = values.Missing()
	}
	for row, null := range nulls {
		states[row] |= column.Bit(null) * isNull << shift
	}
	for row, failure := range failures {
		if failure != nil {
			states[row] = states[row]&^(isNull<<shift) | (hasFailed+column.Bit(failure.Overflow))<<shift
			s.layout.failures[part].CompareAndSwap(nil, failure)
		}
	}
}

// nullsAsNaN returns the words of a flat vector, in buffer if it has floats that are null.
func nullsAsNaN(v *column.Vector, buffer *[]uint64) []uint64 {
	if v.Nulls == nil || v.Type.Kind != column.Float {
		return v.Words
	}
	*buffer = append((*buffer)[:0], v.Words...)
	words := *buffer
	for i, null := range v.Nulls {
		if null {
			words[i] = math.Float64bits(math.NaN())
		}
	}
	return words
}

// partReader turns the extra columns of rows back into the values of row parts.
type partReader struct {
	layout *Layout
	// first is the extra column of the first part.
	first    int
	decoders []*keys.Decoder
	values   []formula.Result
	nulls    [][]bool
}

func newPartReader(y *Layout, p *program) partReader {
	count := len(p.deferred.parts)
	r := partReader{layout: y, first: len(p.extras), values: make([]formula.Result, count), nulls: make([][]bool, count)}
	for _, codec := range y.ExtraCodecs[r.first:][:count] {
		r.decoders = append(r.decoders, codec.NewDecoder())
	}
	return r
}

// read returns the value of each part. They are valid until the next call.
func (r *partReader) read(extra [][]uint64) []formula.Result {
	for i, decoder := range r.decoders {
		nulls, failures := r.states(i, extra[r.first+len(r.decoders)+i/statesPerWord])
		r.values[i] = formula.Result{Vector: decoder.Decode(extra[r.first+i], nulls), Failures: failures}
	}
	return r.values
}

func (r *partReader) states(part int, words []uint64) (nulls []bool, failures []*formula.Failure) {
	shift := part % statesPerWord * 2
	var seen uint64
	for _, word := range words {
		seen |= word
	}
	if seen>>shift&3 == hasValue {
		return nil, nil
	}
	reason := "it has no value in a row that an earlier result carried"
	known := r.layout.failures[part].Load()
	if known != nil {
		reason = known.Reason
	}
	byState := [...]*formula.Failure{hasFailed: {Reason: reason}, hasOverflowed: {Reason: reason, Overflow: true}}
	if seen>>shift&hasFailed != 0 {
		failures = make([]*formula.Failure, len(words))
	}
	r.nulls[part] = column.Resize(r.nulls[part], len(words))
	for row, word := range words {
		state := word >> shift & 3
		r.nulls[part][row] = state != hasValue
		if failures != nil {
			failures[row] = byState[state]
		}
	}
	return r.nulls[part], failures
}
