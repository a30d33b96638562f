package naming

import (
	"regexp"
	"slices"
	"strings"
)

var wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\pN+|\pL+`)

// Words splits a name at punctuation and at capitals, into lower case.
func Words(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")))
}

// ContainsWords reports whether part has words, and whole has them all.
func ContainsWords(whole, part []string) bool {
	return len(part) > 0 && !slices.ContainsFunc(part, func(word string) bool { return !slices.Contains(whole, word) })
}

// AreSimilar reports whether one name has all the words of the other, or differs from it by punctuation and one typo.
func AreSimilar(a, b string) bool {
	x, y := Words(a), Words(b)
	if ContainsWords(x, y) || ContainsWords(y, x) {
		return true
	}
	a, b = strings.Join(x, ""), strings.Join(y, "")
	if len(a) > len(b) {
		a, b = b, a
	}
	// Short names and numbered ones differ by one character on purpose.
	if len(a) < 5 || strings.ContainsAny(a+b, "0123456789") {
		return a == b && a != ""
	}
	for a != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(b) <= 1 || len(b) == 2 && a == string([]byte{b[1], b[0]})
}

// ContainsFold is slices.Contains in any letter case.
func ContainsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// Rank scores words by the earliest of a list of keywords that they have. It is zero for none.
func Rank(words []string, keywords string) int {
	list := strings.Fields(keywords)
	for i, keyword := range list {
		if slices.Contains(words, keyword) {
			return len(list) - i
		}
	}
	return 0
}
