package spill

import (
	"sync"

	"github.com/mcbatch/mcbatch/internal/hugepage"
)

const pageSize = 2 << 10

// pool hands out pages. Blocks of any size then reuse each other's memory, which costs far less than fresh memory does.
type pool struct {
	mutex sync.Mutex
	// room is how many more pages may be made, and made how many have been.
	room, made int
	free       [][]byte
	fresh      []byte
}

// take returns n pages, or nil if there are not that many.
func (p *pool) take(n int) [][]byte {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if n > len(p.free)+len(p.fresh)/pageSize+p.room {
		return nil
	}
	left := max(len(p.free)-n, 0)
	pages := append(make([][]byte, 0, n), p.free[left:]...)
	for p.free = p.free[:left]; len(pages) < n; p.fresh = p.fresh[pageSize:] {
		if len(p.fresh) == 0 {
			size := min(max(p.made, n), 32*hugepage.Size/pageSize, p.room)
			p.fresh = hugepage.Make[byte](size*pageSize, size*pageSize)
			p.room -= size
			p.made += size
		}
		pages = append(pages, p.fresh[:pageSize])
	}
	return pages
}

func (p *pool) give(pages [][]byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.free = append(p.free, pages...)
}
