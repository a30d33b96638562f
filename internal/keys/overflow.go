package keys

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// overflowed marks a code that is the offset of its key in the file of an Overflow.
const overflowed = 1 << 62

// Overflow keeps on disk the keys that do not fit in the memory of their codecs, each once.
// The codecs of a job share one. It is safe for concurrent use.
type Overflow struct {
	keys keyFile
	// indexes finds a key's code by its hash. There are several, so that workers seldom wait.
	indexes [shards]diskIndex
	seed    uint64
	err     atomic.Pointer[error]
}

// NewOverflow returns one that takes about that much memory once it is in use, and has its files in dir.
func NewOverflow(dir string, memory int64) *Overflow {
	o := &Overflow{seed: rand.Uint64()}
	o.keys.file.Dir = dir
	for i := range o.indexes {
		o.indexes[i].dir = dir
		o.indexes[i].memory = int(memory / shards)
	}
	return o
}

// Err returns the first failure of the disk, after which codes and keys mean nothing.
func (o *Overflow) Err() error {
	if err := o.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Close frees the disk space.
func (o *Overflow) Close() {
	o.keys.file.Close()
	for i := range o.indexes {
		o.indexes[i].close()
	}
}

// check records a failure, so that the loops over keys need not.
func (o *Overflow) check(err error) {
	if err != nil {
		o.err.CompareAndSwap(nil, new(err))
	}
}

// lock returns the hash of a key and its index, which the caller unlocks. As for ids, equal 128-bit hashes stand for equal keys.
func (o *Overflow) lock(key []byte) (xxh3.Uint128, *diskIndex) {
	hash := xxh3.Hash128Seed(key, o.seed)
	index := &o.indexes[hash.Lo%shards]
	index.Lock()
	return hash, index
}

// code adds the key if it is new.
func (o *Overflow) code(key []byte) uint64 {
	hash, index := o.lock(key)
	defer index.Unlock()
	code, err := index.find(hash)
	o.check(err)
	if code != 0 {
		return code
	}
	offset, err := o.keys.add(key)
	o.check(err)
	code = overflowed | uint64(offset)
	o.check(index.add(hash, code))
	return code
}

func (o *Overflow) find(key []byte) (code uint64, found bool) {
	hash, index := o.lock(key)
	defer index.Unlock()
	code, err := index.find(hash)
	o.check(err)
	return code, code != 0
}

func (o *Overflow) appendKey(dst []byte, code uint64) []byte {
	dst, err := o.keys.appendKey(dst, int64(code&^overflowed))
	o.check(err)
	return dst
}
