package keys

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// packer lets a key of a few small numbers be its own code, which takes no memory.
// Small tables are fastest with small codes, so the first numberedKeys of them are numbered all the same.
type packer struct {
	// width is the bits for each part. It is zero if no key is packed.
	width uint

	// first has the packed form of the keys that are numbered, and codes their codes. Once full, they need no lock.
	first index.Words
	codes []uint64
	mutex sync.Mutex
	full  atomic.Bool
	// filter has a bit set for the hash of each key of first. It fits the processor's cache, which first does not.
	filter []uint64
	// largest is the largest of first. Keys that start with an id that counts up soon lie above it.
	largest uint64
}

const (
	numberedKeys = 1 << 17
	filterBits   = 16 * numberedKeys
	// packed marks a code that holds its key.
	packed = 1 << 63
)

// pack returns zero if a part does not fit.
func (c *Codec) pack(key []byte) (word uint64) {
	width := c.packer.width & 63
	if width == 0 {
		return 0
	}
	for i := range c.Types {
		part := column.KeyWord(c.Types[i].Kind, key[8*i:]) + 1<<width/2
		if part>>width != 0 {
			return 0
		}
		word = word<<width | part
	}
	return word | packed
}

func (c *Codec) unpack(dst []byte, word uint64) []byte {
	width := c.packer.width & 63
	for i := range c.Types {
		part := word >> (width * uint(len(c.Types)-1-i)) & (1<<width - 1)
		dst = binary.BigEndian.AppendUint64(dst, column.Sortable(c.Types[i].Kind, part-1<<width/2))
	}
	return dst
}

// packedCode returns the code of a key that packs to word.
func (c *Codec) packedCode(word uint64, key []byte) uint64 {
	p := &c.packer
	bit := index.Mix(word) % filterBits
	if !p.full.Load() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if len(p.codes) < numberedKeys && int(p.first.Add(word)) == len(p.codes) {
			p.codes = append(p.codes, c.number(key))
			column.Grow(&p.filter, filterBits/64)[bit/64] |= 1 << (bit % 64)
			p.largest = max(p.largest, word)
			p.full.Store(len(p.codes) == numberedKeys)
		}
	}
	if word > p.largest || p.filter[bit/64]>>(bit%64)&1 == 0 {
		return word
	}
	if n := p.first.Find(word); n >= 0 {
		return p.codes[n]
	}
	return word
}
