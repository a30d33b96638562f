package textio

import (
	"slices"
	"strings"
)

// maxMembers bounds the different names in the objects of one column. Past it they are data, not names, and the column is JSON as text.
const maxMembers = 10_000

// shape is the kind of JSON value that a column holds. A CSV cell is a scalar.
type shape uint8

const (
	unseen shape = iota
	scalar
	object
	list
	mixed
)

// node is a column, or an object or a list of columns. The root is the object of a row.
type node struct {
	name, path           string
	shape                shape
	members              []*node
	byName, byFoldedName map[string]*node
	elem                 *node
	// parent is the object or list that holds the node, and outer the nearest list around it.
	parent, outer *node
	evidence
	// form is set once the schema is resolved.
	form     int
	declared bool

	decoding
}

func newRoot() *node {
	root := &node{evidence: evidence{fits: inferredSet}}
	root.become(object)
	return root
}

func (n *node) newChild(name, path string) *node {
	child := &node{name: name, path: path, parent: n, outer: n.outer, evidence: evidence{fits: inferredSet}}
	if n.shape == list {
		child.outer = n
	}
	return child
}

// become notes that the column has a value of that shape.
func (n *node) become(s shape) {
	switch {
	case s == unseen || n.shape == s:
	case n.shape != unseen || s == mixed:
		n.shape = mixed
	case s == object:
		n.shape = object
		n.byName = map[string]*node{}
		n.byFoldedName = map[string]*node{}
	case s == list:
		n.shape = list
		n.elem = n.newChild(n.name, n.path)
	default:
		n.shape = s
	}
}

func (n *node) add(name string) *node {
	path := name
	if n.path != "" {
		path = n.path + "." + name
	}
	member := n.newChild(name, path)
	n.members = append(n.members, member)
	n.byName[name] = member
	folded := strings.ToLower(name)
	if n.byFoldedName[folded] == nil {
		n.byFoldedName[folded] = member
	}
	return member
}

// match returns the member for each name, and adds those that are new. Letter case counts only where the names have both spellings.
func (n *node) match(names []string) []*node {
	members := make([]*node, len(names))
	for i, name := range names {
		members[i] = n.byName[name]
		if members[i] != nil {
			continue
		}
		members[i] = n.byFoldedName[strings.ToLower(name)]
		if members[i] == nil || slices.Contains(names, members[i].name) || slices.Contains(members[:i], members[i]) {
			members[i] = n.add(name)
		}
	}
	return members
}

func (n *node) merge(later *node) {
	n.become(later.shape)
	n.evidence.merge(&later.evidence)
	switch {
	case later.shape == unseen:
	case n.shape == list:
		n.elem.merge(later.elem)
	case n.shape == object:
		names := make([]string, len(later.members))
		for i, member := range later.members {
			names[i] = member.name
		}
		for i, member := range n.match(names) {
			member.merge(later.members[i])
		}
		if len(n.members) > maxMembers && n.path != "" {
			n.become(mixed)
		}
	}
}

// appendLeaves appends the columns at or below n. An object without members is one.
func (n *node) appendLeaves(leaves []*node) []*node {
	switch {
	case n.shape == list:
		return n.elem.appendLeaves(leaves)
	case n.shape == object && (len(n.members) > 0 || n.parent == nil):
		for _, member := range n.members {
			leaves = member.appendLeaves(leaves)
		}
		return leaves
	}
	return append(leaves, n)
}
