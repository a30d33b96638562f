package reader

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// profile describes the first values of a column.
type profile struct {
	column.Field
	// words is the name in lower case, cut at punctuation and capitals.
	words []string
	// rows counts the values, of which nulls are null and counts has the others.
	rows, nulls int
	counts      map[string]int
	// isTime says that the values are times or text that spells them. unixUnit is set for integers that could be Unix times.
	isTime   bool
	unixUnit string
}

// rank scores words by the earliest of a list of keywords that they have. It is zero for none.
func rank(words []string, keywords string) int {
	list := strings.Fields(keywords)
	for i, keyword := range list {
		if slices.Contains(words, keyword) {
			return len(list) - i
		}
	}
	return 0
}

// profiles samples the scalar columns of the files that can be read.
func (y *Layout) profiles(ctx context.Context) ([]*profile, error) {
	const mostColumns, parallel = 200, 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	var profiles []*profile
	for _, f := range y.log.Fields[:y.log.fromPaths] {
		if f.Type.Depth > 0 || f.Type.Is(column.Null, column.Binary) || len(profiles) == mostColumns {
			continue
		}
		p := &profile{Field: f, words: wordsOf(f.Name), counts: map[string]int{}}
		profiles = append(profiles, p)
		group.Go(func() error { return y.fillProfile(ctx, p) })
	}
	err := group.Wait()
	return slices.DeleteFunc(profiles, func(p *profile) bool { return len(p.counts) == 0 }), err
}

// fillProfile leaves the profile of an unusable column empty.
func (y *Layout) fillProfile(ctx context.Context, p *profile) error {
	const mostFiles = 8
	f := y.checkedFormula(p.Name)
	for i := 0; f != nil && i < min(len(y.log.Objects), mostFiles) && p.rows < sampleRows; i++ {
		values, err := y.log.sample(ctx, y.log.Objects[i], f)
		if errors.Is(err, fault.ErrData) {
			clear(p.counts)
			return nil
		}
		if err != nil {
			return err
		}
		p.add(values[0])
	}
	return nil
}

func (p *profile) add(values *column.Vector) {
	present := column.New(values.Type)[0]
	for i := range values.Len() {
		if !values.IsNull(i) {
			present.AppendValue(values, i)
			p.counts[values.Text(i)]++
		}
	}
	p.rows += values.Len()
	p.nulls += values.Len() - present.Len()
	switch {
	case present.Len() == 0:
	case p.Type.Is(column.Text):
		p.isTime = areTimes(present)
	case p.Type.Is(column.Int):
		p.unixUnit = unixUnit(present.Ints()[0])
	default:
		p.isTime = p.Type.IsInstant()
	}
}

// unixUnit returns the unit in which a number is a time of the years 2001 to 2096, or "".
func unixUnit(number int64) string {
	for _, unit := range []string{"s", "ms", "us", "ns"} {
		if number >= 1e9 && number < 4e9 {
			return unit
		}
		number /= 1000
	}
	return ""
}
