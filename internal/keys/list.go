package keys

import (
	"encoding/binary"
	"errors"

	"github.com/mcbatch/mcbatch/internal/column"
)

// ErrList says that a stored list of keys cannot be decoded.
var ErrList = errors.New("a list of keys is malformed")

// AppendList adds the keys that have those codes, each after its length. Codes mean nothing to another process, and keys do.
func (c *Codec) AppendList(dst []byte, codes []uint64) []byte {
	var key []byte
	for _, code := range codes {
		key = c.AppendKey(key[:0], code)
		dst = binary.AppendUvarint(dst, uint64(len(key)))
		dst = append(dst, key...)
	}
	return dst
}

// ReadList undoes AppendList for up to limit keys, which were stored with types that may be narrower than the codec's.
func (c *Codec) ReadList(data []byte, types []column.Type, limit int) (codes []uint64, rest []byte, err error) {
	recoder := NewRecoder(types, c.Types)
	for len(data) > 0 && len(codes) < limit {
		size, used := binary.Uvarint(data)
		if used <= 0 || size > uint64(len(data)-used) {
			return nil, nil, ErrList
		}
		end := used + int(size)
		key, err := recoder.Recode(data[used:end])
		if err != nil {
			return nil, nil, err
		}
		codes = append(codes, c.Code(key))
		data = data[end:]
	}
	return codes, data, nil
}
