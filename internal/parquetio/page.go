package parquetio

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// The limits of one page. Writers aim at 1 MiB.
const (
	maxPageSize   = 1 << 30
	maxPageValues = 1 << 27
	maxHeaderSize = 16 << 20
)

// largePage is the size from which a page is streamed if it can be, and staged if not.
const largePage = 4 << 20

// pages reads the pages of a column chunk, one at a time.
type pages struct {
	leaf  *leaf
	chunk Chunk
	// unread counts the chunk's values after the current page.
	unread int64

	source    io.ReaderAt
	readAhead int
	offset    int64  // of window[0] in the file
	window    []byte // the part of buffer that has not been used

	// The current page has count entries, of which at have been used. starts holds
	// the unused entries that start a row of lists.
	count, at int
	starts    []int32
	values    values
	// The repetition levels are needed only if lists are nested, and the definition levels only if some entry has no value.
	repLevels, defLevels levels
	allDefined           bool
	// rep and def hold the levels of the entries that were last taken, or are nil if those are not needed.
	rep, def []int32

	// staging holds a large page until it is decompressed. The columns of a Decoder share it.
	staging *[]byte

	thrift       thriftReader
	header       pageHeader
	buffer, page []byte
	startsBuffer []int32
	dictWords    []uint64
	dictNulls    []bool
	dictData     []byte
}

func (p *pages) open(source io.ReaderAt, readAhead int, l *leaf, chunk Chunk) {
	p.source = source
	p.readAhead = readAhead
	p.leaf = l
	p.chunk = chunk
	p.unread = chunk.Values
	p.offset = chunk.Offset
	p.window = nil
	p.count = 0
	p.at = 0
	p.values.leaf = l
	p.values.dict = nil
}

func (p *pages) bytesLeft() int64 { return p.chunk.Offset + p.chunk.Size - p.offset }

// peek returns at least n bytes, or all that the chunk has left.
func (p *pages) peek(n int) ([]byte, error) {
	have := len(p.window)
	if have >= n || int64(have) == p.bytesLeft() {
		return p.window, nil
	}
	// A little more than the page brings the next header along.
	n = int(min(int64(max(n+256, p.readAhead)), p.bytesLeft()))
	p.buffer = column.Resize(p.buffer, n+padding)
	copy(p.buffer, p.window)
	p.window = p.buffer[:n]
	_, err := p.source.ReadAt(p.window[have:], p.offset+int64(have))
	return p.window, err
}

func (p *pages) discard(n int) {
	p.offset += int64(n)
	p.window = p.window[min(n, len(p.window)):]
}

func (p *pages) readHeader() error {
	for want := 64; ; want *= 4 {
		data, err := p.peek(want)
		if err != nil {
			return err
		}
		p.header = pageHeader{}
		used, err := p.thrift.decode(data, &p.header)
		if err == nil {
			p.discard(used)
			break
		}
		want = max(want, len(data))
		if int64(want) >= p.bytesLeft() || want > maxHeaderSize {
			return damaged("a page header is malformed or missing")
		}
	}
	h := &p.header
	values := max(h.V1.NumValues, h.V2.NumValues)
	switch {
	case h.CompressedSize < 0 || int64(h.CompressedSize) > p.bytesLeft():
		return damaged("a page runs past the end of its column")
	case h.UncompressedSize < 0 || int64(h.UncompressedSize) > p.chunk.Uncompressed ||
		min(h.V1.NumValues, h.V2.NumValues) < 0 || int64(values) > p.unread:
		return damaged("a page is larger than its column")
	case max(h.CompressedSize, h.UncompressedSize) > maxPageSize || values > maxPageValues:
		return fault.Data("a page is over the limit of 1 GiB or %d values; write smaller pages", maxPageValues)
	}
	return nil
}

// next loads the next data page that holds any values. It first passes over,
// without decoding them, whole pages of up to skip values, and returns how many that were.
func (p *pages) next(skip int64) (skipped int64, err error) {
	p.count = 0
	p.at = 0
	p.values.streams = nil
	for p.count == 0 && err == nil {
		if p.unread == 0 {
			return 0, damaged("a column ends before its row group does")
		}
		if err := p.readHeader(); err != nil {
			return 0, err
		}
		h := &p.header
		count := int64(max(h.V1.NumValues, h.V2.NumValues))
		p.unread -= count
		switch {
		case h.Type == format.DictionaryPage:
			err = p.loadDictionary()
		case h.Type != format.DataPage && h.Type != format.DataPageV2 && count > 0:
			err = damaged("a page is of no known type")
		case count <= skip-skipped:
			skipped += count
			p.discard(int(h.CompressedSize))
		default:
			p.count = int(count)
			err = p.loadData()
		}
	}
	return skipped, err
}

// body returns the page's first bytes, which are stored as they are, and the rest, which it decompresses into a buffer.
func (p *pages) body(buffer *[]byte, stored int, compressed bool) (head, rest []byte, err error) {
	size := int(p.header.CompressedSize)
	compressed = compressed && p.chunk.codec != format.Uncompressed
	data, err := p.stored(size, compressed && stored == 0)
	if err != nil {
		return nil, nil, err
	}
	p.discard(size)
	if err := p.header.checkCRC(func() uint32 { return crc32.ChecksumIEEE(data) }); err != nil {
		return nil, nil, err
	}
	if stored > min(size, int(p.header.UncompressedSize)) {
		return nil, nil, errShortPage
	}
	if !compressed {
		return data[:stored], data[stored:], nil
	}
	size = int(p.header.UncompressedSize) - stored
	*buffer = column.Resize(*buffer, size+padding)[:size]
	return data[:stored], *buffer, decompress(p.chunk.codec, *buffer, data[stored:])
}

func (h *pageHeader) checkCRC(checksum func() uint32) error {
	if h.CRC.Valid && uint32(h.CRC.V) != checksum() {
		return damaged("a page fails its checksum")
	}
	return nil
}

// stored returns the next size bytes. If they are needed only briefly, a large page does not grow the column's own buffer.
func (p *pages) stored(size int, briefly bool) ([]byte, error) {
	if !briefly || size < largePage || size <= len(p.window) {
		data, err := p.peek(size)
		return data[:min(size, len(data))], err
	}
	*p.staging = column.Resize(*p.staging, size)
	have := copy(*p.staging, p.window)
	_, err := p.source.ReadAt((*p.staging)[have:], p.offset+int64(have))
	return *p.staging, err
}

func (p *pages) loadDictionary() error {
	_, data, err := p.body(&p.dictData, 0, true) // where text stays, so that it is not held twice
	if err != nil {
		return err
	}
	n := int(p.header.Dictionary.NumValues)
	if n < 0 || n > 8*len(data) || p.values.dict != nil {
		return damaged("a dictionary is malformed")
	}
	if err := p.values.load(format.Plain, data, n); err != nil {
		return err
	}
	// Entries are decoded right where the dictionary stays.
	p.values.widened, p.dictWords = p.dictWords, p.values.widened
	entries, err := p.values.take(n)
	p.values.widened, p.dictWords = p.dictWords, p.values.widened
	if err != nil {
		return err
	}
	p.dictWords = append(append(p.dictWords[:0], entries.Words...), 0)
	p.dictNulls = column.Fill(p.dictNulls, false, n+1)
	dict := &column.Vector{Type: entries.Type, Words: p.dictWords, Nulls: p.dictNulls}
	dict.SetNull(n)
	if dict.Type.IsBytes() {
		p.dictData = append(p.dictData[:0], entries.Data...)
		dict.Data = p.dictData
	}
	p.values.dict = dict
	return nil
}

func (p *pages) loadData() error {
	rep, def, data, err := p.sections()
	if err != nil {
		return err
	}
	if err := p.loadRepetitions(rep); err != nil {
		return err
	}
	defined, err := p.loadDefinitions(def)
	if err != nil {
		return err
	}
	p.allDefined = defined == p.count
	return p.values.load(max(p.header.V1.Encoding, p.header.V2.Encoding), data, defined)
}

// sections splits a data page into repetition levels, definition levels and values.
func (p *pages) sections() (rep, def, data []byte, err error) {
	if p.header.Type == format.DataPageV2 {
		v2 := p.header.V2
		if min(v2.RepetitionSize, v2.DefinitionSize) < 0 {
			return nil, nil, nil, errShortPage
		}
		levels, data, err := p.body(&p.page, int(v2.RepetitionSize)+int(v2.DefinitionSize), v2.IsCompressed.V || !v2.IsCompressed.Valid)
		if err != nil {
			return nil, nil, nil, err
		}
		return levels[:v2.RepetitionSize], levels[v2.RepetitionSize:], data, nil
	}
	if p.streamCount() > 0 {
		data, err = p.streamLevels()
	} else {
		_, data, err = p.body(&p.page, 0, true)
	}
	if err == nil && len(p.leaf.lists) > 0 {
		rep, data, err = cutLevels(data, p.header.V1.RepetitionEncoding)
	}
	if err == nil && p.leaf.maxDef > 0 {
		def, data, err = cutLevels(data, p.header.V1.DefinitionEncoding)
	}
	return rep, def, data, err
}

func cutLevels(data []byte, encoding format.Encoding) (levels, rest []byte, err error) {
	if encoding != format.RLE {
		return nil, nil, fault.Data("levels in the encoding %v are not supported; rewrite the file with a current writer", encoding)
	}
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errShortPage
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

func (p *pages) loadRepetitions(src []byte) (err error) {
	starts := p.startsBuffer[:0]
	depth := len(p.leaf.lists)
	switch depth {
	case 0:
	case 1:
		starts, err = decodeZeros(starts, src, p.count)
	default:
		if err := p.repLevels.open(src, uint(bits.Len(uint(depth))), depth+1, p.count); err != nil {
			return err
		}
		err = p.repLevels.each(func(first int, levels []int32) {
			for i, level := range levels {
				if level == 0 {
					starts = append(starts, int32(first+i))
				}
			}
		})
	}
	p.starts = starts
	p.startsBuffer = starts
	return err
}

// loadDefinitions returns how many entries have a value.
func (p *pages) loadDefinitions(src []byte) (defined int, err error) {
	maxDef := p.leaf.maxDef
	runs := hybrid{src, uint(bits.Len8(maxDef))}
	// Writers mark every column optional, but most pages are one run that says "all defined".
	count, level, packed, _ := runs.next(p.count)
	if maxDef == 0 || count == p.count && packed == nil && level == uint32(maxDef) {
		return p.count, nil
	}
	if err := p.defLevels.open(src, runs.width, int(maxDef)+1, p.count); err != nil {
		return 0, err
	}
	err = p.defLevels.each(func(_ int, levels []int32) { defined += p.defined(levels) })
	return defined, err
}

// defined counts the definition levels of entries that have a value.
func (p *pages) defined(levels []int32) (n int) {
	maxDef := int32(p.leaf.maxDef)
	for _, level := range levels {
		n += int(column.Bit(level == maxDef))
	}
	return n
}

// take moves past the next n entries of the page, sets their levels, and returns the values of those that have one.
func (p *pages) take(n int) (_ *column.Vector, err error) {
	p.at += n
	p.rep = nil
	p.def = nil
	if len(p.leaf.lists) > 1 {
		p.rep, err = p.repLevels.take(n)
	}
	if err == nil && !p.allDefined {
		p.def, err = p.defLevels.take(n)
		n = p.defined(p.def)
	}
	if err != nil {
		return nil, err
	}
	values, err := p.values.take(n)
	if err == nil && p.at == p.count && p.values.streams != nil {
		err = p.values.streams[len(p.values.streams)-1].finish()
	}
	return values, err
}

// seek loads the page that holds the value after the next skip of a flat column, and moves to that value.
func (p *pages) seek(skip int64) error {
	skipped, err := p.next(skip)
	for left := int(skip - skipped); err == nil && left > 0; left -= batchValues {
		_, err = p.take(min(left, batchValues))
	}
	return err
}
