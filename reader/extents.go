package reader

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"sort"

	"github.com/mcbatch/mcbatch/internal/column"
)

// maxGap is how many unused bytes a read may fetch to save another read.
const maxGap = 8 << 10

// byteRange is a part of a file that is in memory.
type byteRange struct {
	offset int64
	data   []byte
}

// cachedFile serves reads from sorted ranges where it can, and from the file otherwise.
type cachedFile struct {
	io.ReaderAt
	ranges []byteRange
}

func (f cachedFile) ReadAt(p []byte, offset int64) (int, error) {
	after := sort.Search(len(f.ranges), func(i int) bool { return f.ranges[i].offset > offset })
	if after > 0 {
		r := f.ranges[after-1]
		if offset+int64(len(p)) <= r.offset+int64(len(r.data)) {
			return copy(p, r.data[offset-r.offset:]), nil
		}
	}
	return f.ReaderAt.ReadAt(p, offset)
}

// cover returns as few unfilled ranges as maxGap allows around the extents of the splits. Their memory is cut from *buffer, if given.
func cover(splits []Split, buffer *[]byte) (ranges []byteRange) {
	var extents []Extent
	for _, s := range splits {
		extents = append(extents, s.Extents...)
	}
	slices.SortFunc(extents, func(a, b Extent) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 0; i < len(extents); {
		start := extents[i].Offset
		end := start
		for ; i < len(extents) && extents[i].Offset <= end+maxGap; i++ {
			end = max(end, extents[i].Offset+extents[i].Size)
		}
		data := cmp.Or(buffer, new([]byte))
		used := len(*data)
		*data = column.Room(*data, int(end-start))[:used+int(end-start)]
		ranges = append(ranges, byteRange{start, (*data)[used:]})
	}
	return ranges
}

// haveSmallExtents reports whether a system call for each extent would cost more than its decoding.
func haveSmallExtents(splits []Split) bool {
	var count, size int64
	for _, s := range splits {
		count += int64(len(s.Extents))
		for _, e := range s.Extents {
			size += e.Size
		}
	}
	return size < count*maxGap
}

// sequential reads a file in order, at least readAhead bytes at a time.
func sequential(file io.ReaderAt, size int64, readAhead int) io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, int64(readAhead))))
}

// prefetchedParts is how many requests a prefetcher has in flight.
const prefetchedParts = 4

// prefetcher reads a remote file in order, and requests its next parts meanwhile, as one request at a time would leave the workers idle.
type prefetcher struct {
	file           io.ReaderAt
	size, partSize int64
	// requested is where the next part to request starts.
	requested int64
	parts     []*prefetchedPart
}

type prefetchedPart struct {
	unread []byte
	err    error
	done   chan struct{}
}

func (p *prefetcher) Read(dst []byte) (int, error) {
	for len(p.parts) < prefetchedParts && p.requested < p.size {
		offset := p.requested
		part := &prefetchedPart{unread: make([]byte, min(p.partSize, p.size-offset)), done: make(chan struct{})}
		p.parts = append(p.parts, part)
		p.requested += int64(len(part.unread))
		go func() {
			defer close(part.done)
			_, part.err = p.file.ReadAt(part.unread, offset)
		}()
	}
	if len(p.parts) == 0 {
		return 0, io.EOF
	}
	part := p.parts[0]
	<-part.done
	if part.err != nil {
		return 0, part.err
	}
	n := copy(dst, part.unread)
	part.unread = part.unread[n:]
	if len(part.unread) == 0 {
		p.parts = slices.Delete(p.parts, 0, 1)
	}
	return n, nil
}

// wait returns once no request uses the file.
func (p *prefetcher) wait() {
	for _, part := range p.parts {
		<-part.done
	}
}
