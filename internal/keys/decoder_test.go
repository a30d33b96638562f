package keys_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// Values come back flat while the codec grows, and as a dictionary once it has stopped.
func TestDecoderUndoesCoder(t *testing.T) {
	rng, codec := rand.New(rand.NewPCG(1, 1)), keys.NewCodec([]column.Type{column.String})
	coder, decoder := codec.NewCoder(), codec.NewDecoder()
	forms := map[bool]int{}
	for batch := range 60 {
		values := column.New(column.String)
		for range 50 {
			if rng.IntN(10) == 0 {
				values[0].AppendNull()
			} else {
				values[0].AppendBytes(fmt.Append(nil, "page ", rng.IntN(200)))
			}
		}
		got := decoder.Decode(coder.Codes(values), values[0].Nulls)
		forms[got.Dict != nil]++
		for i := range 50 {
			if got.Text(i) != values[0].Text(i) {
				t.Fatalf("batch %d: got %s, want %s", batch, got.Text(i), values[0].Text(i))
			}
		}
	}
	if len(forms) != 2 {
		t.Errorf("only one form came: %v", forms)
	}
}
