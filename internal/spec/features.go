package spec

import (
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/fault"
)

const (
	// MaxFeatures bounds a linear fit, whose sums grow with their square.
	MaxFeatures = 5000
	// DefaultRidge is just enough to give collinear features one solution.
	DefaultRidge = 1e-8
)

// Feature describes one term of --features, as bound to a log.
type Feature struct {
	Name string `json:"name"`
	// Length is that of every list, or zero for a single value.
	Length int `json:"length,omitempty"`
	// Text says that each value is a feature of its own, which is 1 or 0.
	Text bool `json:"text,omitempty"`
	// Column is the first of its extra columns in an episode.
	Column int `json:"column"`
}

// Names returns the name of each of its columns. The values of a list of text, such as tiles, are told apart by their place.
func (f *Feature) Names() []string {
	if f.Length == 0 {
		return []string{f.Name}
	}
	names := make([]string, f.Length)
	for i := range names {
		names[i] = fmt.Sprintf("%s[%d]", f.Name, i)
	}
	return names
}

func (f *Feature) String() string {
	kind := "number"
	if f.Text {
		kind = "text"
	}
	if f.Length == 0 {
		return "a " + kind
	}
	return "a list of " + fault.Count(int64(f.Length), kind)
}

// CheckFeatures refuses features that are not those of another file. The names say where the two come from.
func CheckFeatures(own, others []Feature, name, otherName string) error {
	if !slices.EqualFunc(own, others, func(a, b Feature) bool { return a.Name == b.Name }) {
		return fault.Data("%s and %s have features with different names or parts", name, otherName)
	}
	for i := range own {
		if own[i].String() != others[i].String() {
			return fault.Data("the feature %s is %v in %s and %v in %s, so the same weights cannot serve both", own[i].Name, &own[i], name, &others[i], otherName)
		}
	}
	return nil
}

// IsLinear reports whether values are a linear function of features, and not a table.
func (s *Settings) IsLinear() bool { return len(s.Features) > 0 }

// resolveLinear checks the settings of a linear fit, and fills in their defaults.
func (s *Settings) resolveLinear() error {
	switch {
	case !s.IsLinear() && s.Ridge != nil:
		return fault.Usage("--ridge needs --features")
	case !s.IsLinear():
		return nil
	case s.Ridge != nil && !(*s.Ridge >= 0 && *s.Ridge <= math.MaxFloat32):
		return fault.Usage("--ridge is %v; it must be from 0 to 1e38", *s.Ridge)
	case len(s.State)+len(s.Action) > 0:
		return fault.Usage("--features takes the place of --state and --action; give those as features too")
	case s.Visit == FirstVisit:
		return fault.Usage("--features fits every visit; leave out --visit first")
	case s.Alpha > 0 || s.OffPolicy() || s.Bootstraps():
		return fault.Usage("--features fits the returns as they were logged, so it cannot be used with --alpha, --policy, --target, --method td or bootstrap")
	case s.Unit != "" && s.Unit != None:
		return fault.Usage("--features has no standard error, so --unit does not apply")
	case s.Ridge == nil:
		s.Ridge = new(DefaultRidge)
	}
	s.Visit = EveryVisit
	return nil
}
