package textio

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

var (
	errCutOff   = errors.New("the JSON ends too soon: the line is cut off, or an object runs over several lines, which jq -c . puts on one")
	errNoObject = errors.New("it is not a JSON object; JSON lines have one on each line, which jq -c '.[]' makes of an array")
	errTooDeep  = fmt.Errorf("it is nested deeper than the limit of %d", maxDepth)
)

// jsonRecord adds the members of the line at d.at to their columns as that row, and reports whether it is a row.
func (d *Decoder) jsonRecord(row int) (bool, error) {
	end := d.file.lineEnd(d.data, d.at)
	line := d.data[:end]
	start := d.at
	d.at = end + 1
	at := skipSpace(line, start)
	if at == end {
		return false, nil
	}
	if line[at] != '{' {
		if bytes.HasPrefix(line[at:], []byte(utf8Mark+"{")) { // files that were joined
			at += len(utf8Mark)
		} else {
			return false, lineError(d.line, "%v", errNoObject)
		}
	}
	at, err := d.object(line, at, d.root, row, 1)
	if err == nil && skipSpace(line, at) < end {
		err = unexpected(line, skipSpace(line, at))
	}
	if err != nil && !errors.Is(err, fault.ErrData) {
		err = lineError(d.line, "%v", err)
	}
	return true, err
}

func skipSpace(line []byte, at int) int {
	for at < len(line) && line[at] <= ' ' && (line[at] == ' ' || line[at] == '\t' || line[at] == '\r') {
		at++
	}
	return at
}

func unexpected(line []byte, at int) error {
	if at >= len(line) {
		return errCutOff
	}
	return fmt.Errorf("it is not valid JSON at %q", line[at:min(at+20, len(line))])
}

// value reads the value at that index into a cell of n, and returns the index after it. A nil n only skips it.
func (d *Decoder) value(line []byte, at int, n *node, cell, depth int) (end int, err error) {
	if at >= len(line) {
		return 0, errCutOff
	}
	start := at
	switch line[at] {
	case '{', '[':
		return d.container(line, at, n, cell, depth+1)
	case '"':
		end, err = d.skipString(line, at)
		if err != nil || n == nil {
			return end, err
		}
		span, err := d.unescape(line, start, end)
		if err != nil {
			return 0, err
		}
		return end, d.setScalar(n, cell, span)
	}
	for at < len(line) && inNumber[line[at]] {
		at++
	}
	if at == start || line[at-1]-'0' > 9 {
		for at < len(line) && line[at]|0x20-'a' < 26 {
			at++
		}
		// Python writes the last three for floats that JSON lacks.
		switch string(line[start:at]) {
		case "null":
			return at, nil
		case "true", "false", "NaN", "Infinity", "-Infinity":
		default:
			if at == len(line) {
				return 0, errCutOff
			}
			return 0, unexpected(line, start)
		}
	}
	if n == nil {
		return at, nil
	}
	return at, d.setScalar(n, cell, column.Span(start, at))
}

var inNumber = func() (table [256]bool) {
	for _, c := range "0123456789+-.eE" {
		table[c] = true
	}
	return table
}()

func (d *Decoder) setScalar(n *node, cell int, span uint64) error {
	if n.shape != scalar && n.shape != mixed {
		if !d.learning {
			return d.misfit(n, d.line, d.bytes(span))
		}
		n.become(scalar)
	}
	n.set(cell, span)
	return nil
}

// container reads an object or an array. A column of mixed shapes takes its JSON as text.
func (d *Decoder) container(line []byte, at int, n *node, cell, depth int) (end int, err error) {
	if depth > maxDepth {
		return 0, errTooDeep
	}
	found, read := object, (*Decoder).object
	if line[at] == '[' {
		found, read = list, (*Decoder).array
	}
	if n != nil && d.learning {
		n.become(found)
	}
	if n == nil || n.shape == found {
		return read(d, line, at, n, cell, depth)
	}
	end, err = read(d, line, at, nil, cell, depth)
	if err != nil {
		return 0, err
	}
	if n.shape != mixed && !d.learning {
		return 0, d.misfit(n, d.line, line[at:end])
	}
	n.set(cell, column.Span(at, end))
	return end, nil
}

func (d *Decoder) array(line []byte, at int, n *node, cell, depth int) (_ int, err error) {
	var elem *node
	var first int
	if n != nil {
		elem = n.elem
		first = n.elems
	}
	next := first
	at = skipSpace(line, at+1)
	for more := at >= len(line) || line[at] != ']'; more; next++ {
		at, err = d.value(line, at, elem, next, depth)
		if err != nil {
			return 0, err
		}
		at, more, err = afterItem(line, at, ']')
		if err != nil {
			return 0, err
		}
	}
	if n != nil {
		n.elems = next
		n.set(cell, column.Span(first, next))
	}
	return at + 1, nil
}

// afterItem returns the index of the next item of an array or object if there is one, and else that of its closing bracket.
func afterItem(line []byte, at int, closing byte) (_ int, more bool, err error) {
	at = skipSpace(line, at)
	switch {
	case at < len(line) && line[at] == ',':
		return skipSpace(line, at+1), true, nil
	case at < len(line) && line[at] == closing:
		return at, false, nil
	}
	return 0, false, unexpected(line, at)
}

func (d *Decoder) object(line []byte, at int, n *node, cell, depth int) (_ int, err error) {
	d.objects++
	serial := d.objects
	previous := n
	at = skipSpace(line, at+1)
	for more := at >= len(line) || line[at] != '}'; more; {
		var member *node
		// Members mostly come in the order that they had on the line before, which saves a scan and a lookup.
		guess := n.successor(previous)
		if guess != nil && *guess != nil && (*guess).lastObject != serial && bytes.HasPrefix(line[at:], (*guess).label) {
			member = *guess
			at += len(member.label)
		} else {
			member, at, err = d.member(line, at, n, serial)
			if err != nil {
				return 0, err
			}
		}
		target := member
		if member != nil {
			*guess = member
			member.lastObject = serial
			previous = member
			if !member.wanted {
				target = nil
			}
		}
		at, err = d.value(line, skipSpace(line, at), target, cell, depth)
		if err != nil {
			return 0, err
		}
		at, more, err = afterItem(line, at, '}')
		if err != nil {
			return 0, err
		}
	}
	return at + 1, nil
}

// successor returns where object n notes the member that came after previous, which is n itself for the first.
func (n *node) successor(previous *node) **node {
	switch {
	case n == nil:
		return nil
	case previous == n:
		return &n.firstMember
	}
	return &previous.nextMember
}

// member reads a name and its colon, and returns that member of n, or nil if it is not kept.
func (d *Decoder) member(line []byte, at int, n *node, serial int) (_ *node, next int, err error) {
	if at >= len(line) || line[at] != '"' {
		return nil, 0, unexpected(line, at)
	}
	end, err := d.skipString(line, at)
	if err != nil {
		return nil, 0, err
	}
	colon := skipSpace(line, end)
	if colon == len(line) || line[colon] != ':' {
		return nil, 0, unexpected(line, colon)
	}
	if n == nil || n.shape != object {
		return nil, colon + 1, nil
	}
	member := n.byLabel[string(line[at:colon+1])]
	if member == nil || member.lastObject == serial {
		member, err = d.findMember(n, line[at:end], serial)
	}
	if member != nil && !bytes.Equal(member.label, line[at:colon+1]) {
		member.label = bytes.Clone(line[at : colon+1])
		n.byLabel[string(member.label)] = member
	}
	return member, colon + 1, err
}

// findMember matches a name in any letter case, unless one object has it in two.
func (d *Decoder) findMember(n *node, quoted []byte, serial int) (*node, error) {
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return nil, fmt.Errorf("the name %q is not valid JSON in UTF-8", quoted)
	}
	name := string(unquoted)
	member := n.byName[name]
	if member == nil {
		member = n.byFoldedName[strings.ToLower(name)]
	}
	switch {
	case member != nil && (member.lastObject != serial || !member.wanted):
		return member, nil
	case member != nil && bytes.HasPrefix(member.label, quoted):
		return nil, fmt.Errorf("an object has the member %s twice", quoted)
	case !d.learning && (member != nil || d.Matters(n.path, name)):
		return nil, Misfit(lineError(d.line, "the member %s is new", quoted))
	case len(n.members) >= maxMembers && d.learning && n == d.root:
		return nil, fmt.Errorf("the lines have over the limit of %d different members", maxMembers)
	case len(n.members) >= maxMembers:
		if d.learning {
			n.become(mixed)
		}
		return nil, nil
	case member != nil && member.name == name:
		// The other spelling came first in this object, and took the member.
		other, _ := jsontext.AppendUnquote(nil, bytes.TrimRight(member.label, ": \t\r")) // it was unquoted before
		delete(n.byLabel, string(member.label))
		n.add(string(other)).wanted = true
		return member, nil
	}
	member = n.add(name)
	member.wanted = d.learning
	return member, nil
}

// skipString returns the index after the string that starts at that index.
func (d *Decoder) skipString(line []byte, at int) (int, error) {
	for {
		i := bytes.IndexByte(line[at+1:], '"')
		if i < 0 {
			return 0, errCutOff
		}
		at += i + 1
		slashes := 0
		for line[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at + 1, nil
		}
	}
}

// unescape returns the span of the value of the string at [start, end). It undoes escapes in place, which only shortens it.
func (d *Decoder) unescape(line []byte, start, end int) (uint64, error) {
	if !d.hasEscapes || bytes.IndexByte(line[start:end], '\\') < 0 {
		return column.Span(start+1, end-1), nil
	}
	value, err := jsontext.AppendUnquote(d.unescaped[:0], line[start:end])
	d.unescaped = value
	if err != nil && !d.learning {
		return 0, fmt.Errorf("the string %.40q has a bad escape, or is not UTF-8", line[start:end])
	}
	return column.Span(start+1, start+1+copy(line[start+1:end-1], value)), nil
}
