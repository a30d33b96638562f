package estimate

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/linear"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// featureColumns says where the features lie in Episode.Extra.
type featureColumns struct {
	numeric []int
	names   []string
	// groups has one for each column of text.
	groups []indicatorGroup
}

type indicatorGroup struct {
	column int
	// prefix comes before a value, in the name of its indicator.
	prefix string
}

func newFeatureColumns(features []spec.Feature) (f featureColumns) {
	for _, feature := range features {
		for i, name := range feature.Names() {
			c := feature.Column + i
			if feature.Text {
				f.groups = append(f.groups, indicatorGroup{c, name + "="})
			} else {
				f.numeric = append(f.numeric, c)
				f.names = append(f.names, name)
			}
		}
	}
	return f
}

// indicatorCache remembers, by the code of a group's value, what ask has returned for its indicator.
type indicatorCache[T any] struct {
	group  int
	prefix string
	codec  *keys.Codec
	ask    func(linear.Indicator) (T, error)

	codes   index.Words
	known   []T
	numbers []int32
}

func newIndicatorCaches[T any](env *Env, f *featureColumns, ask func(linear.Indicator) (T, error)) (caches []indicatorCache[T]) {
	for g, group := range f.groups {
		caches = append(caches, indicatorCache[T]{group: g, prefix: group.prefix, codec: env.ExtraCodecs[group.column], ask: ask})
	}
	return caches
}

// appendAll adds to dst what is known of each code.
func (c *indicatorCache[T]) appendAll(dst []T, codes []uint64) ([]T, error) {
	if len(c.known) > 2*spec.MaxFeatures { // only a log that is scored can have that many
		c.codes.Reset()
		c.known = c.known[:0]
	}
	c.numbers = c.codes.AddAll(c.numbers, codes)
	for _, code := range c.codes.Keys[len(c.known):] {
		name := c.prefix + keys.Text(c.codec.Types, c.codec.AppendKey(nil, code))
		answer, err := c.ask(linear.Indicator{Group: c.group, Name: name})
		if err != nil {
			return nil, err
		}
		c.known = append(c.known, answer)
	}
	had := len(dst)
	dst = column.Grow(&dst, had+len(codes))
	column.Gather(dst[had:], c.known, c.numbers)
	return dst, nil
}
