package keys

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// maxLabelled bounds the pairs of a label and a key that a Labeller remembers.
const maxLabelled = 1 << 18

// Labeller puts labels in front of keys: it turns the codes of one codec into those of another, whose first parts are text.
// Each goroutine has its own.
type Labeller struct {
	From, To *Codec

	labels index.Bytes
	keys   index.Words
	// pairs numbers a label's number and a key's, and known holds the code of each pair.
	pairs index.Words
	known []uint64

	keyNumbers, pairNumbers []int32
	words, codes            []uint64
	key                     []byte
}

// SetKeys takes the codes of the next batch. The labels that Label has numbered until now are no longer valid.
func (l *Labeller) SetKeys(codes []uint64) {
	if len(l.known) > maxLabelled || len(l.keys.Keys) > maxLabelled {
		*l = Labeller{From: l.From, To: l.To}
	}
	l.keyNumbers = l.keys.AddAll(l.keyNumbers, codes)
}

// AppendLabel adds a part to a label, as a key spells text.
func AppendLabel[Text string | []byte](label []byte, part Text) []byte {
	for i := range len(part) {
		label = append(label, part[i])
		if part[i] == 0 {
			label = append(label, 1)
		}
	}
	return append(label, 0, 0)
}

// Label numbers a label.
func (l *Labeller) Label(label []byte) int32 { return l.labels.Add(label) }

// Codes returns the codes of keys [from, to) of the batch under a label. They are valid until the next call.
func (l *Labeller) Codes(label int32, from, to int) []uint64 {
	l.words = column.Resize(l.words, to-from)
	for i, key := range l.keyNumbers[from:to] {
		l.words[i] = uint64(label)<<32 | uint64(key)
	}
	l.pairNumbers = l.pairs.AddAll(l.pairNumbers, l.words)
	for _, pair := range l.pairs.Keys[len(l.known):] {
		l.key = append(l.key[:0], l.labels.Key(label)...)
		l.key = l.From.AppendKey(l.key, l.keys.Keys[uint32(pair)])
		l.known = append(l.known, l.To.Code(l.key))
	}
	l.codes = column.Gather(l.codes, l.known, l.pairNumbers)
	return l.codes
}
