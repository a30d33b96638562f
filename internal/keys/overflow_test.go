package keys_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Coders that overflow give one key several codes. Each spells the key, and a Unifier makes them equal.
func TestOverflow(t *testing.T) {
	const memory = 200_000
	file := &spill.File{Dir: t.TempDir()}
	defer file.Close()
	rng, codec := rand.New(rand.NewPCG(1, 1)), keys.NewCodec([]column.Type{column.String})
	codec.Overflow(memory, file)
	var codes []uint64
	var want []string
	for range 200 {
		values := column.New(column.String)
		for range 200 {
			n := rng.IntN(20_000)
			want = append(want, fmt.Sprint(n, strings.Repeat("/long", n%50)))
			values[0].AppendBytes([]byte(want[len(want)-1]))
		}
		codes = append(codes, codec.NewCoder().Codes(values)...)
	}
	if _, size := codec.Load(); size > 2*memory || file.Written() == 0 {
		t.Errorf("%d bytes are in memory, and %d in the file", size, file.Written())
	}
	(&keys.Unifier{Codec: codec}).Unify(codes)
	known := map[string]uint64{}
	for i, code := range codes {
		if got := keys.Text(codec.Types, codec.AppendKey(nil, code)); got != want[i] {
			t.Fatalf("got %s, want %s", got, want[i])
		}
		if earlier, found := known[want[i]]; found && earlier != code {
			t.Fatalf("%s has two codes", want[i])
		}
		known[want[i]] = code
	}
	if err := codec.Err(); err != nil {
		t.Error(err)
	}
}
