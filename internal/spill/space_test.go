package spill

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestBlocksReuseTheFile(t *testing.T) {
	rng, store := rand.New(rand.NewPCG(2, 2)), NewStore(t.TempDir(), 4*SlotSize)
	defer store.Close()
	var held [20]struct {
		block Block
		data  []byte
	}
	var buffer []byte
	room := int64(len(held) * SlotSize)
	for turn := range 2000 {
		h := &held[rng.IntN(len(held))]
		if h.data != nil {
			if got, err := store.Take(&h.block, &buffer); err != nil || !bytes.Equal(got, h.data) {
				t.Fatalf("a block changed before turn %d: %v", turn, err)
			}
		}
		size := SlotSize - rng.IntN(SlotSize/2)
		if rng.IntN(10) == 0 {
			size = 1 + rng.IntN(2*SlotSize)
			room += int64(size)
		}
		var err error
		h.data = bytes.Repeat([]byte{byte(turn)}, size)
		if h.block, err = store.Put(h.data); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := store.file.file.Stat(); err != nil || info.Size() > room || store.Spilled() < 3*room {
		t.Errorf("%d bytes went to a file that should have up to %d: %v, %v", store.Spilled(), room, info, err)
	}
}
