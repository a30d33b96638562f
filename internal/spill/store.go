// Package spill holds blocks of bytes in memory up to a budget and on disk past it, and sorts records in them.
package spill

import (
	"github.com/mcbatch/mcbatch/internal/column"
)

// Store holds blocks. It is safe for concurrent use.
type Store struct {
	memory pool
	file   File
	space  space
}

// Block is bytes in a Store.
type Block struct {
	// offset is in the pages, or in the file if there are none.
	pages  [][]byte
	offset int64
	size   int
}

// NewStore returns a store that keeps up to budget bytes in memory, and the rest in a file in dir.
func NewStore(dir string, budget int64) *Store {
	return &Store{file: File{Dir: dir}, memory: pool{room: int(budget / pageSize)}}
}

// Put stores a copy of data.
func (s *Store) Put(data []byte) (Block, error) {
	if pages := s.memory.take((len(data) + pageSize - 1) / pageSize); pages != nil {
		for i, p := range pages {
			copy(p, data[i*pageSize:])
		}
		return Block{pages: pages, size: len(data)}, nil
	}
	block := Block{offset: s.space.take(len(data)), size: len(data)}
	return block, s.file.WriteAt(data, block.offset)
}

// Get returns a copy of a block's bytes, in *buffer.
func (s *Store) Get(block Block, buffer *[]byte) ([]byte, error) {
	*buffer = column.Resize(*buffer, block.size)
	if block.pages == nil {
		return *buffer, s.file.ReadAt(*buffer, block.offset)
	}
	for copied := 0; copied < block.size; {
		at := int(block.offset) + copied
		copied += copy((*buffer)[copied:], block.pages[at/pageSize][at%pageSize:])
	}
	return *buffer, nil
}

// Take is Get for a block that is not needed again.
func (s *Store) Take(block *Block, buffer *[]byte) ([]byte, error) {
	defer s.free(block)
	return s.Get(*block, buffer)
}

func (s *Store) free(block *Block) {
	if block.pages != nil {
		s.memory.give(block.pages)
	} else {
		s.space.give(block.offset, block.size)
	}
	*block = Block{}
}

// Spilled is the number of bytes written to disk.
func (s *Store) Spilled() int64 { return s.file.Written() }

// Close frees the disk space.
func (s *Store) Close() { s.file.Close() }
