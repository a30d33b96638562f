package spill

import "sync"

// SlotSize is the best size for a block. On disk, those of over half of it reuse each other's place.
const SlotSize = 16 << 10

// space hands out places in the spill file.
type space struct {
	mutex sync.Mutex
	end   int64
	slots []int64
}

func takesSlot(size int) bool { return size > SlotSize/2 && size <= SlotSize }

func (s *space) take(size int) (offset int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if takesSlot(size) {
		if last := len(s.slots) - 1; last >= 0 {
			offset = s.slots[last]
			s.slots = s.slots[:last]
			return offset
		}
		size = SlotSize
	}
	offset = s.end
	s.end += int64(size)
	return offset
}

func (s *space) give(offset int64, size int) {
	if takesSlot(size) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.slots = append(s.slots, offset)
	}
}
