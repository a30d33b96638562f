package formula

import (
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A kernel sets the words of k.out from k.args, which have one length and no dictionary.
type kernel func(k *call)

// mode says what is done for a kernel where an argument is null or has failed.
type mode uint8

const (
	// strict makes the row null, and passes on any failure.
	strict mode = iota
	// seesNulls only passes on failures.
	seesNulls
	// seesFailures leaves both to the kernel.
	seesFailures
)

// call is the state of a node that runs a kernel.
type call struct {
	args []Result
	// out arrives with its null rows marked. What the kernel writes in those is cleared.
	out   column.Vector
	batch *batch

	typ    column.Type
	mode   mode
	kernel kernel
	result Result
	// flat has a buffer for each argument, and then one for the elements of each.
	flat  []column.Vector
	words []uint64
	nulls []bool

	// translation is the result over the entries of dicts.
	dicts       []*column.Vector
	translation *column.Translation
}

// apply makes a node of a kernel.
func apply(typ column.Type, m mode, run kernel, args ...*node) *node {
	in := deepestScope(args...)
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.constant == nil {
			args[i] = broadcast(arg, in)
		}
	}
	return newNode(typ, in, newCall(typ, m, len(args), run).eval, args...)
}

func newCall(typ column.Type, m mode, arity int, run kernel) *call {
	return &call{typ: typ, mode: m, kernel: run, args: make([]Result, arity), flat: make([]column.Vector, 2*arity), dicts: make([]*column.Vector, arity)}
}

// evalRows runs the kernel over every row.
func (k *call) evalRows(args []*node, b *batch) Result {
	k.batch = b
	clear(k.dicts)
	for i, arg := range args {
		if arg.constant == nil {
			k.args[i] = arg.evalFlat(b)
		}
	}
	k.run(args, b.n)
	return k.result
}

// eval runs the kernel over a dictionary if it can.
func (k *call) eval(args []*node, b *batch) Result {
	rows := sharedIndex(args, b)
	if rows == nil {
		return k.evalRows(args, b)
	}
	k.batch = b
	k.translate(args)
	result := Result{Vector: k.translation.Of(rows)}
	if k.result.Failures != nil {
		for row, entry := range rows.Index {
			result.fail(row, b.n, k.result.Failures[entry])
		}
	}
	return result
}

// sharedIndex evaluates the arguments. If all come from one encoded column, so that only its dictionary
// needs computing, it returns one of them.
func sharedIndex(args []*node, b *batch) (rows *column.Vector) {
	for _, arg := range args {
		if arg.constant != nil {
			continue
		}
		v := arg.eval(b)
		if b.n == 0 || v.Dict == nil || v.Failures != nil || rows != nil && &v.Index[0] != &rows.Index[0] {
			return nil
		}
		if rows == nil || v.Nulls != nil {
			rows = v.Vector
		}
	}
	return rows
}

// translate runs the kernel over the dictionaries of the arguments, unless it has done so.
func (k *call) translate(args []*node) {
	entries := math.MaxInt
	fresh := false
	for i, arg := range args {
		if arg.constant == nil {
			entries = min(entries, arg.result.Dict.Len())
			fresh = fresh || arg.result.Dict != k.dicts[i]
			k.dicts[i] = arg.result.Dict
		}
	}
	if !fresh {
		return
	}
	for i, dict := range k.dicts {
		if dict != nil {
			k.args[i] = Result{Vector: new(dict.Slice(0, entries))}
		}
	}
	k.run(args, entries)
	k.translation = column.Translate(k.out)
}

func (k *call) run(args []*node, n int) {
	k.words = column.Resize(k.words, n)
	k.out = column.Vector{Type: k.typ, Words: k.words}
	k.result = Result{Vector: &k.out}
	for i, arg := range args {
		if arg.constant != nil {
			k.args[i] = Result{repeat(&k.flat[i], arg.constant, n), repeatFailure(arg.failure, n)}
		}
		if k.mode == strict {
			k.addNulls(k.args[i].Nulls)
		}
		if k.mode != seesFailures {
			for row, failure := range k.args[i].Failures {
				k.fail(row, failure)
			}
		}
	}
	k.kernel(k)
	words := k.out.Words[:len(k.out.Nulls)]
	for row, null := range k.out.Nulls {
		words[row] &= column.Bit(null) - 1 // the word of a null is zero
	}
}

// repeat returns n copies of a constant, which scratch keeps from call to call.
func repeat(scratch, dict *column.Vector, n int) *column.Vector {
	if scratch.Len() < n || scratch.Type != dict.Type {
		scratch.Take(dict, make([]int32, n))
		if !dict.IsNull(0) {
			scratch.Nulls = nil
		}
	}
	return new(scratch.Slice(0, n))
}

func (k *call) addNulls(nulls []bool) {
	switch {
	case nulls == nil:
	case k.out.Nulls == nil:
		k.nulls = append(k.nulls[:0], nulls...)
		k.out.Nulls = k.nulls
	default:
		for row, null := range nulls {
			k.nulls[row] = column.Bit(k.nulls[row])|column.Bit(null) != 0
		}
	}
}

// setNull returns the word of a null, as do fail, unreadable and overflow.
func (k *call) setNull(row int) uint64 {
	if k.out.Nulls == nil {
		k.nulls = column.Fill(k.nulls, false, len(k.words))
		k.out.Nulls = k.nulls
	}
	k.nulls[row] = true
	return 0
}

// fail makes a row fail, unless the failure is nil.
func (k *call) fail(row int, failure *Failure) uint64 {
	if failure != nil {
		k.result.fail(row, len(k.words), failure)
		k.setNull(row)
	}
	return 0
}

// unreadable makes a row fail in a way that ?? catches.
func (k *call) unreadable(row int, format string, args ...any) uint64 {
	return k.fail(row, &Failure{Reason: fmt.Sprintf(format, args...)})
}

func (k *call) overflow(row int, value any) uint64 {
	return k.fail(row, overflowOf(value, k.typ))
}

func overflowOf(value any, typ column.Type) *Failure {
	return &Failure{Reason: fmt.Sprintf("%v overflows the type %v; convert it first, such as with float() or string()", value, typ), Overflow: true}
}

// adopt makes the result of a vector that has no dictionary. It is the last thing that a kernel does.
func (k *call) adopt(v *column.Vector) {
	k.out.Data = v.Data
	k.out.Elems = v.Elems
	k.addNulls(v.Nulls)
	if k.out.Nulls == nil {
		k.out.Words = v.Words
	} else {
		copy(k.out.Words, v.Words)
	}
}

// eachRow makes a strict node of a function that gives the word of one row. A span is of the first argument's data.
func eachRow(typ column.Type, word func(k *call, row int) uint64, args ...*node) *node {
	return apply(typ, strict, func(k *call) {
		if !typ.IsWord() {
			k.out.Data = k.args[0].Data
			k.out.Elems = k.args[0].Elems
		}
		for row := range k.out.Words {
			if !k.out.IsNull(row) {
				k.out.Words[row] = word(k, row)
			}
		}
	}, args...)
}

// maxBytes bounds the text of a batch, well below what a span can hold.
const maxBytes = 1 << 30

var errTooLarge = &Failure{Reason: "the lists or texts that the expression builds are too large", Overflow: true}

// eachText is eachRow for a function that appends the bytes of one row.
func eachText(typ column.Type, appendRow func(dst []byte, k *call, row int) []byte, args ...*node) *node {
	var data []byte
	return apply(typ, strict, func(k *call) {
		data = data[:0]
		for row := range k.out.Words {
			if k.out.IsNull(row) {
				continue
			}
			start := len(data)
			data = appendRow(data, k, row)
			if len(data) > maxBytes {
				data = data[:start]
				k.fail(row, errTooLarge)
			}
			k.out.Words[row] = column.Span(start, len(data))
		}
		k.out.Data = data
	}, args...)
}
