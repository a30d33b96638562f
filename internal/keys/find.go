package keys

import "github.com/mcbatch/mcbatch/internal/column"

// Find is Code that takes no memory for a key that is new. It reports false if no row can have had the key.
func (c *Codec) Find(key []byte) (code uint64, found bool) {
	if c.Direct() || c.pack(key) != 0 {
		return c.Code(key), true
	}
	shard := shardOf(key)
	s := &c.shards[shard]
	s.Lock()
	defer s.Unlock()
	var number [1]int32
	s.FindAll(number[:], key, []uint64{column.Span(0, len(key))})
	return uint64(number[0])*shards + shard, number[0] >= 0
}
