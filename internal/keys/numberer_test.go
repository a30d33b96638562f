package keys_test

import (
	"fmt"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// A few long keys must not take more memory than many short ones.
func TestANumbererForgetsLongKeys(t *testing.T) {
	const keySize, batches = 1 << 20, 20
	var numberer keys.Numberer
	for batch := range batches {
		values := column.New(column.String)
		values[0].AppendBytes(fmt.Appendf(make([]byte, keySize), "%d", batch))
		if forgot := numberer.Number(values); forgot && batch > 0 {
			return
		}
	}
	t.Errorf("it holds %d keys of %d bytes", batches, keySize)
}
