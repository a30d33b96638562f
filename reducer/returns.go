package reducer

import "github.com/mcbatch/mcbatch/internal/column"

// Returns sets dst to the return from each step on.
func Returns(dst, rewards []float64, gamma float64) []float64 {
	dst = column.Resize(dst, len(rewards))[:len(rewards)]
	for g, i := 0.0, len(rewards)-1; i >= 0; i-- {
		g = rewards[i] + gamma*g
		dst[i] = g
	}
	return dst
}
