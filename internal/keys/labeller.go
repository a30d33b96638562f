package keys

import (
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// A Labeller remembers up to maxNumbered keys and as many labels, and the codes of cacheSize pairs of those.
const maxNumbered, cacheSize = 1 << 18, 1 << 19

// Labeller puts labels in front of keys: it turns the codes of one codec into those of another, whose first parts are text.
// Each goroutine has its own.
type Labeller struct {
	From, To *Codec

	labels index.Bytes
	keys   index.Words
	// cache is direct-mapped, so that a lookup touches one line of memory.
	cache *[cacheSize]labelled

	keyNumbers []int32
	codes      []uint64
	key        []byte
}

// labelled holds the code of a key under a label, by their numbers. The label's is stored plus one, so that zero means empty.
type labelled struct {
	label, key int32
	code       uint64
}

// SetKeys takes the codes of the next batch. The labels that Label has numbered until now are no longer valid.
func (l *Labeller) SetKeys(codes []uint64) {
	if l.cache == nil || l.labels.Len() > maxNumbered || len(l.keys.Keys) > maxNumbered {
		*l = Labeller{From: l.From, To: l.To, cache: new([cacheSize]labelled)}
	}
	l.keyNumbers = l.keys.AddAll(l.keyNumbers, codes)
}

// AppendLabel adds a part to a label, as a key encodes text.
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
	// The labels of one key lie together, as an episode comes under several in turn. An odd stride reaches all of the cache.
	stride := uint(1)<<bits.Len(uint(l.labels.Len()-1)) | 1
	l.codes = column.Resize(l.codes, to-from)
	for i, key := range l.keyNumbers[from:to] {
		entry := &l.cache[(uint(key)*stride+uint(label))%cacheSize]
		if entry.label != label+1 || entry.key != key {
			*entry = labelled{label + 1, key, l.code(label, key)}
		}
		l.codes[i] = entry.code
	}
	return l.codes
}

func (l *Labeller) code(label, key int32) uint64 {
	l.key = append(l.key[:0], l.labels.Key(label)...)
	l.key = l.From.AppendKey(l.key, l.keys.Keys[key])
	return l.To.Code(l.key)
}
