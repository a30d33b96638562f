package estimate

import (
	"github.com/mcbatch/mcbatch/reducer"
)

// storedStats is the layout of reducer.Stats in the block of an evaluation. Groups counts its sums in the list that follows.
type storedStats struct {
	Count, Episodes                                                 int64
	Sum, Residue, Weight, Spread, Cross, Squares, Mass, MassSquares float64
	Groups                                                          uint8
	Scale                                                           int32
	Weighted                                                        bool
}

func (v *evaluator) encode(labels string) []byte {
	var stats []storedStats
	var groups []reducer.GroupSum
	for _, s := range v.all() {
		stats = append(stats, storedStats{
			s.Count, s.Episodes, s.Sum, s.Residue, s.Weight, s.Spread, s.Cross, s.Squares, s.Mass, s.MassSquares,
			uint8(len(s.Groups.Sums())), s.Scale, s.Weighted,
		})
		groups = append(groups, s.Groups.Sums()...)
	}
	data := appendSlice(nil, []byte(labels))
	data = appendSlice(data, stats)
	data = appendSlice(data, groups)
	data = appendSlice(data, v.rewards)
	return appendSlice(data, v.ended)
}

func (v *evaluator) decode(data []byte) (labels string, err error) {
	var key []byte
	var stats []storedStats
	var groups []reducer.GroupSum
	if _, err := readSlices(data, into(&key), into(&stats), into(&groups), into(&v.rewards), into(&v.ended)); err != nil {
		return "", err
	}
	all := v.all()
	if len(stats) != len(all) || len(v.rewards) != len(v.ended) {
		return "", errState
	}
	for i, s := range stats {
		count := int(s.Groups)
		if count > len(groups) {
			return "", errState
		}
		*all[i] = reducer.Stats{
			Count: s.Count, Episodes: s.Episodes, Sum: s.Sum, Residue: s.Residue, Weight: s.Weight,
			Spread: s.Spread, Cross: s.Cross, Squares: s.Squares, Mass: s.Mass, MassSquares: s.MassSquares,
			Scale: s.Scale, Weighted: s.Weighted,
		}
		for _, sum := range groups[:count] {
			all[i].Groups.Add(sum.Group, sum.Y, sum.D)
		}
		groups = groups[count:]
	}
	return string(key), nil
}
