package spill

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestQueuesShareOneBudgetAndKeepTheirOrder(t *testing.T) {
	const memory = 8 << 10
	store := NewStore(t.TempDir(), 64<<10)
	defer store.Close()
	writer := QueueWriter{Store: store, Memory: memory}
	queues := make([]Queue, 300)
	want := make([][]byte, len(queues))
	rng := rand.New(rand.NewPCG(1, 2))
	for record := range uint64(50_000) {
		i := rng.IntN(len(queues))
		appendTo := func(dst []byte) []byte { return binary.AppendUvarint(dst, record) }
		want[i] = appendTo(want[i])
		if err := writer.Add(&queues[i], appendTo); err != nil {
			t.Fatal(err)
		}
		held := 0
		for q := range queues {
			held += cap(queues[q].buffer)
		}
		if held > memory {
			t.Fatalf("the buffers take %d bytes", held)
		}
	}
	if err := writer.Flush(); err != nil {
		t.Fatal(err)
	}
	for i := range queues {
		var got []byte
		err := queues[i].Drain(store, func(records []byte) error {
			got = append(got, records...)
			return nil
		})
		if err != nil || !bytes.Equal(got, want[i]) {
			t.Fatalf("queue %d gave %d of %d bytes, %v", i, len(got), len(want[i]), err)
		}
	}
}
