package naming

import (
	"iter"
	"slices"
	"strings"
)

// Spellings gives a name the letter case that it first had. Its maps are keyed by the prefixes of dotted names, in lower case.
type Spellings struct {
	// preferred has the first spelling of a prefix's last part, and distinct the prefixes that one file spells in two ways.
	preferred map[string]string
	distinct  map[string]bool
}

// NewSpellings returns spellings that know no name.
func NewSpellings() Spellings {
	return Spellings{preferred: map[string]string{}, distinct: map[string]bool{}}
}

// Add takes the names of one file.
func (s Spellings) Add(names []string) {
	own := map[string]string{}
	for _, name := range names {
		for prefix := range prefixes(name) {
			key := strings.ToLower(prefix)
			other, seen := own[key]
			if seen && other != prefix {
				s.distinct[key] = true
			}
			own[key] = prefix
			if s.preferred[key] == "" {
				s.preferred[key] = prefix[strings.LastIndexByte(prefix, '.')+1:]
			}
		}
	}
}

// Unify respells a name that has been added, but for the parts that one file spells in two ways.
func (s Spellings) Unify(name string) string {
	parts := strings.Split(name, ".")
	for i, prefix := range slices.Collect(prefixes(name)) {
		key := strings.ToLower(prefix)
		if !s.distinct[key] {
			parts[i] = s.preferred[key]
		}
	}
	return strings.Join(parts, ".")
}

// prefixes yields a, a.b and a.b.c for a.b.c.
func prefixes(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '.' && !yield(name[:i]) {
				return
			}
		}
		yield(name)
	}
}
