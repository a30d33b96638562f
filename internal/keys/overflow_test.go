package keys_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// limitedCodec returns a codec of text that has room for few keys.
func limitedCodec(t *testing.T, dir string) (*keys.Codec, *keys.Overflow) {
	const memory = 200_000
	overflow := keys.NewOverflow(dir, memory)
	t.Cleanup(overflow.Close)
	codec := keys.NewCodec([]column.Type{column.String})
	codec.Limit(memory, overflow)
	return codec, overflow
}

// randomPaths has values that repeat, and some that are longer than a page or a write.
func randomPaths(rows int) []*column.Vector {
	rng := rand.New(rand.NewPCG(1, 1))
	values := column.New(column.String)
	for range rows {
		n := rng.IntN(rows / 2)
		repeats := n % 20
		if n%1000 == 0 {
			repeats = n
		}
		values[0].AppendBytes(fmt.Append(nil, n, strings.Repeat("/long", repeats)))
	}
	return values
}

func TestAKeyThatOverflowsHasOneCode(t *testing.T) {
	const rows, batchRows = 60_000, 500
	codec, overflow := limitedCodec(t, t.TempDir())
	values := randomPaths(rows)
	var codes [2][rows]uint64
	var coders sync.WaitGroup
	for i := range codes {
		coders.Go(func() {
			for from := 0; from < rows; from += batchRows {
				batch := values[0].Slice(from, from+batchRows)
				copy(codes[i][from:], codec.NewCoder().Codes([]*column.Vector{&batch}))
			}
		})
	}
	coders.Wait()
	if held := codec.Numbered(); held > rows/20 {
		t.Errorf("%d keys are in memory", held)
	}
	for row, code := range &codes[0] {
		key := column.AppendRowKey(nil, values, row)
		found, _ := codec.Find(key)
		if code != codes[1][row] || code != found || !bytes.Equal(codec.AppendKey(nil, code), key) {
			t.Fatalf("row %d has the codes %x, %x and %x", row, code, codes[1][row], found)
		}
	}
	if _, found := codec.Find(keys.AppendLabel(nil, "absent")); found {
		t.Error("a key is found that no row had")
	}
	if err := overflow.Err(); err != nil {
		t.Error(err)
	}
}

func TestValuesThatOverflowAreDecoded(t *testing.T) {
	codec, _ := limitedCodec(t, t.TempDir())
	codec.NewCoder().Codes(randomPaths(5000)) // which fills the memory
	values := randomPaths(10_000)
	values[0].AppendNull()
	got := codec.NewDecoder().Decode(codec.NewCoder().Codes(values), values[0].Nulls)
	for i := range values[0].Len() {
		if got.Text(i) != values[0].Text(i) {
			t.Fatalf("got %s, want %s", got.Text(i), values[0].Text(i))
		}
	}
}

func TestOverflowReportsTheDisk(t *testing.T) {
	codec, overflow := limitedCodec(t, filepath.Join(t.TempDir(), "missing"))
	codec.NewCoder().Codes(randomPaths(5000)) // which fills the memory
	codec.NewDecoder().Decode(codec.NewCoder().Codes(randomPaths(20_000)), nil)
	if err := overflow.Err(); err == nil || !strings.Contains(err.Error(), "cannot spill") {
		t.Errorf("got %v", err)
	}
}
