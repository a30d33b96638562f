package formula

import (
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Term is one part of a composite, such as angle=floor(obs[2] / 0.05).
type Term struct {
	// Name is empty unless the term gave one.
	Name   string
	Source string
}

var namedTerm = regexp.MustCompile(`(?s)^([\pL_][\pL\pN_]*)\s*=([^=].*)$`)

// Terms splits a list at the commas that lie outside brackets and quotes.
func Terms(list string) []Term {
	var terms []Term
	add := func(text string) {
		term := Term{Source: strings.TrimSpace(text)}
		match := namedTerm.FindStringSubmatch(term.Source)
		if match != nil {
			term = Term{match[1], strings.TrimSpace(match[2])}
		}
		terms = append(terms, term)
	}
	var start, depth int
	var quote byte
	for i := 0; i < len(list); i++ {
		c := list[i]
		switch {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			add(list[start:i])
			start = i + 1
		}
	}
	add(list[start:])
	return terms
}

// Conjuncts splits a condition at its outermost ands. It returns one that does not parse as it is.
func Conjuncts(condition string) []string {
	if len(condition) > MaxLength {
		return []string{condition}
	}
	condition = strings.TrimSpace(condition)
	inner, cut := strings.CutPrefix(condition, "(")
	if cut && strings.HasSuffix(inner, ")") {
		if _, err := parser.Parse(inner[:len(inner)-1]); err == nil {
			return Conjuncts(inner[:len(inner)-1])
		}
	}
	tree, err := parser.Parse(condition)
	if err != nil {
		return []string{condition}
	}
	and, ok := tree.Node.(*ast.BinaryNode)
	if ok && (and.Operator == "and" || and.Operator == "&&") {
		// The parser also makes an and of 1 < x < 3, which the text lacks.
		text := []rune(condition)
		at := and.Location()
		if string(text[at.From:at.To]) == and.Operator {
			return append(Conjuncts(string(text[:at.From])), Conjuncts(string(text[at.To:]))...)
		}
	}
	return []string{condition}
}
