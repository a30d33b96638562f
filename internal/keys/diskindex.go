package keys

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/spill"
)

const (
	// bucketEntries makes a bucket a little smaller than a page.
	bucketEntries = pageSize / 24
	// pendingSize is about the memory that an entry takes until it is written.
	pendingSize = 64
)

// diskIndex is a hash table in a file, from the hashes of keys to their codes. A lookup is one read, as
// the top bits of a hash choose its bucket, and the table doubles when a bucket is full. Callers hold its lock.
type diskIndex struct {
	sync.Mutex
	dir string
	// memory is bytes, half for pending and half for the filter.
	memory int
	// file has 1<<bits buckets. It is nil until the first are written.
	file *spill.File
	bits uint
	// pending holds the newest entries, so that those of one bucket share a write.
	pending map[xxh3.Uint128]uint64
	// filter is a Bloom filter of all entries. Until it fills up, it spares a new key the read.
	filter []uint64
	buffer []entry
}

// entry is empty if its code is zero. The empty entries of a bucket come last.
type entry struct {
	hash xxh3.Uint128
	code uint64
}

func (x *diskIndex) bucketOf(hash xxh3.Uint128) int64 { return int64(hash.Hi >> (64 - x.bits)) }

func (x *diskIndex) filterBits(hash xxh3.Uint128) (word *uint64, bits uint64) {
	word = &x.filter[hash.Lo/shards%uint64(len(x.filter))]
	return word, 1<<(hash.Hi%64) | 1<<(hash.Hi>>6%64) | 1<<(hash.Hi>>12%64)
}

// find returns zero for a hash that has no entry.
func (x *diskIndex) find(hash xxh3.Uint128) (code uint64, err error) {
	if x.filter == nil {
		return 0, nil
	}
	if word, bits := x.filterBits(hash); *word&bits != bits {
		return 0, nil
	}
	code = x.pending[hash]
	if code != 0 || x.file == nil {
		return code, nil
	}
	entries, err := x.read(x.bucketOf(hash))
	for i := range entries {
		if entries[i].hash == hash {
			return entries[i].code, nil
		}
	}
	return 0, err
}

// add takes a hash that has no entry.
func (x *diskIndex) add(hash xxh3.Uint128, code uint64) error {
	if x.pending == nil {
		x.pending = map[xxh3.Uint128]uint64{}
		x.filter = make([]uint64, x.memory/2/8+1)
	}
	word, bits := x.filterBits(hash)
	*word |= bits
	x.pending[hash] = code
	if len(x.pending)*pendingSize < x.memory/2 {
		return nil
	}
	fresh := make([]entry, 0, len(x.pending))
	for hash, code := range x.pending {
		fresh = append(fresh, entry{hash, code})
	}
	clear(x.pending)
	slices.SortFunc(fresh, func(a, b entry) int { return cmp.Compare(a.hash.Hi, b.hash.Hi) })
	return x.insert(fresh)
}

// insert writes entries that are sorted by hash.
func (x *diskIndex) insert(fresh []entry) error {
	if x.file == nil {
		x.file = &spill.File{Dir: x.dir}
		if err := x.write(0, nil); err != nil {
			return err
		}
	}
	for len(fresh) > 0 {
		bucket := x.bucketOf(fresh[0].hash)
		entries, err := x.read(bucket)
		if err != nil {
			return err
		}
		count := x.countLeading(fresh, bucket)
		if len(entries)+count > bucketEntries {
			err = x.double()
		} else {
			err = x.write(bucket, append(entries, fresh[:count]...))
			fresh = fresh[count:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countLeading returns how many of the first entries belong to a bucket.
func (x *diskIndex) countLeading(entries []entry, bucket int64) (count int) {
	for count < len(entries) && x.bucketOf(entries[count].hash) == bucket {
		count++
	}
	return count
}

// double splits each bucket in two. It goes backward, so that it overwrites only buckets that it has split.
func (x *diskIndex) double() error {
	buckets := int64(1) << x.bits
	x.bits++
	var halves [2][]entry
	for bucket := buckets - 1; bucket >= 0; bucket-- {
		entries, err := x.read(bucket)
		if err != nil {
			return err
		}
		for _, e := range entries {
			half := x.bucketOf(e.hash) % 2
			halves[half] = append(halves[half], e)
		}
		for half, entries := range halves {
			if err := x.write(2*bucket+int64(half), entries); err != nil {
				return err
			}
			halves[half] = entries[:0]
		}
	}
	return nil
}

// read returns the entries of a bucket, which are valid until the next read or write.
func (x *diskIndex) read(bucket int64) ([]entry, error) {
	if err := x.file.ReadAt(unsafecast.Slice[byte](x.buffer), bucket*pageSize); err != nil {
		return nil, err
	}
	used := sort.Search(bucketEntries, func(i int) bool { return x.buffer[i].code == 0 })
	return x.buffer[:used], nil
}

func (x *diskIndex) write(bucket int64, entries []entry) error {
	x.buffer = slices.Grow(x.buffer[:0], bucketEntries)[:bucketEntries]
	used := copy(x.buffer, entries)
	clear(x.buffer[used:])
	return x.file.WriteAt(unsafecast.Slice[byte](x.buffer), bucket*pageSize)
}

func (x *diskIndex) close() {
	if x.file != nil {
		x.file.Close()
	}
}
