// Package spill holds blocks of bytes in memory up to a budget and on disk past it, and sorts records in them.
package spill

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Store holds blocks. It is safe for concurrent use.
type Store struct {
	dir     string
	memory  pool
	spilled atomic.Int64

	once  sync.Once
	file  *os.File
	err   error
	space space
}

// Block is bytes in a Store.
type Block struct {
	// offset is in the pages, or in the file if there are none.
	pages  [][]byte
	offset int64
	size   int
}

func (b *Block) part(from, to int) Block { return Block{b.pages, b.offset + int64(from), to - from} }

// NewStore returns a store that keeps up to budget bytes in memory, and the rest in a file in dir.
func NewStore(dir string, budget int64) *Store {
	return &Store{dir: dir, memory: pool{room: int(budget / pageSize)}}
}

// Put stores a copy of data.
func (s *Store) Put(data []byte) (Block, error) {
	if pages := s.memory.take((len(data) + pageSize - 1) / pageSize); pages != nil {
		for i, p := range pages {
			copy(p, data[i*pageSize:])
		}
		return Block{pages: pages, size: len(data)}, nil
	}
	s.once.Do(func() {
		// With no name, the file goes away however the process ends.
		s.file, s.err = os.CreateTemp(s.dir, "mcbatch-spill-")
		if s.err == nil {
			s.err = os.Remove(s.file.Name())
		}
	})
	s.spilled.Add(int64(len(data)))
	block := Block{offset: s.space.take(len(data)), size: len(data)}
	err := s.err
	if err == nil {
		_, err = s.file.WriteAt(data, block.offset)
	}
	return block, s.describe(err)
}

// Get returns a copy of a block's bytes, in *buffer.
func (s *Store) Get(block Block, buffer *[]byte) ([]byte, error) {
	*buffer = column.Resize(*buffer, block.size)
	if block.pages == nil {
		_, err := s.file.ReadAt(*buffer, block.offset)
		return *buffer, s.describe(err)
	}
	for rest, at := *buffer, block.offset; len(rest) > 0; {
		n := copy(rest, block.pages[at/pageSize][at%pageSize:])
		rest, at = rest[n:], at+int64(n)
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
func (s *Store) Spilled() int64 { return s.spilled.Load() }

// Close frees the disk space.
func (s *Store) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
	}
}

func (s *Store) describe(err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot spill to %s: %w; free some space, or change --spill-dir or --memory", s.dir, err)
}
