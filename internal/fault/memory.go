package fault

import "fmt"

// Memory returns a value for --memory that is above that many bytes.
func Memory(bytes int64) string {
	const step = 64 << 20
	if bytes < 4<<30 {
		return fmt.Sprintf("%dMiB", (bytes/step+1)*step>>20)
	}
	return fmt.Sprintf("%dGiB", bytes>>30+1)
}
