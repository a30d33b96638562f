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
	p.free = p.free[:left]
	for len(pages) < n {
		if len(p.fresh) == 0 {
			p.allocate(n)
		}
		pages = append(pages, p.fresh[:pageSize])
		p.fresh = p.fresh[pageSize:]
	}
	return pages
}

// allocate doubles the pool, so that a small job takes little memory and a large one gets huge pages.
func (p *pool) allocate(wanted int) {
	const maxPages = 32 * hugepage.Size / pageSize
	pages := min(max(p.made, wanted), maxPages, p.room)
	p.fresh = hugepage.Make[byte](pages*pageSize, pages*pageSize)
	p.room -= pages
	p.made += pages
}

func (p *pool) give(pages [][]byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.free = append(p.free, pages...)
}
