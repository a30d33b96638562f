package estimate

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// modelBlock is the kind of the annex's block that holds a model. docs/format.md has the layout.
const modelBlock = "model"

// encode returns the block of a joined model.
func (m *model) encode(codec *keys.Codec) []byte {
	lengths := make([]uint32, len(m.ends))
	for state := range lengths {
		targets, _ := m.links.row(state)
		lengths[state] = uint32(len(targets))
	}
	data := appendSlice(nil, []bool{m.bootstrapped})
	data = appendSlice(data, m.ends)
	data = appendSlice(data, lengths)
	data = appendSlice(data, m.links.targets)
	data = appendSlice(data, m.links.weights)
	return codec.AppendList(data, m.keys.Keys)
}

// decode fills an empty model, whose keys were stored with those types.
func (m *model) decode(data []byte, types []column.Type, codec *keys.Codec) error {
	var bootstrapped []bool
	var lengths []uint32
	l := &m.links
	data, err := readSlices(data, into(&bootstrapped), into(&m.ends), into(&lengths), into(&l.targets), into(&l.weights))
	if err != nil {
		return err
	}
	codes, _, err := codec.ReadList(data, types, len(lengths))
	if err != nil {
		return err
	}
	m.numberAll(codes)
	m.bootstrapped = slices.Contains(bootstrapped, true)
	l.starts = make([]int, len(lengths)+1)
	for state, length := range lengths {
		l.starts[state+1] = l.starts[state] + int(length)
	}
	states, links := len(lengths), l.starts[len(lengths)]
	outside := func(target int32) bool { return target < 0 || int(target) >= states }
	if len(m.seen) != states || len(m.ends) != states || len(l.targets) != links || len(l.weights) != links || slices.ContainsFunc(l.targets, outside) {
		return errState
	}
	return nil
}
