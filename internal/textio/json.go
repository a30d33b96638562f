package textio

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcbatch/mcbatch/internal/column"
)

// jsonReader adds a block of JSON lines to the batch of a Decoder.
type jsonReader struct {
	*Decoder
	// tokens reads data in place. It has read up to at, in the line that ends at end.
	tokens  *jsontext.Decoder
	data    []byte
	at, end int
}

// readJSON adds the rows of a block to the batch.
func (d *Decoder) readJSON(b *Block) error {
	// Names and UTF-8 are checked only in the members that are read.
	tokens := jsontext.NewDecoder(bytes.NewBuffer(b.data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	r := &jsonReader{Decoder: d, tokens: tokens, data: b.data}
	d.line = b.line
	for row := b.Row; r.at < len(r.data); row++ {
		r.end = lineEnd(r.data, r.at)
		if err := r.readLine(row); err != nil {
			return err
		}
		r.at = r.end + 1
		d.line++
	}
	return nil
}

func (r *jsonReader) readLine(row int64) error {
	line := r.data[r.at:r.end]
	if bytes.HasPrefix(line, []byte(utf8Mark)) { // files that were joined
		copy(line, "   ")
	}
	line = trimSpace(line)
	if len(line) == 0 {
		return nil
	}
	if line[0] != '{' {
		return lineError(r.line, "it is not a JSON object; JSON lines have one on each line, which jq -c '.[]' makes of an array")
	}
	index, err := r.startRow(row)
	if err != nil {
		return err
	}
	if _, err := r.next(); err != nil {
		return err
	}
	if err := r.readObject(r.root, index); err != nil {
		return err
	}
	rest := trimSpace(r.data[r.at:r.end])
	if len(rest) > 0 {
		return lineError(r.line, "it is not valid JSON at %.20q", rest)
	}
	return nil
}

func trimSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t' || b[0] == '\r') {
		b = b[1:]
	}
	return b
}

// precedesToken has the bytes that may stand between two tokens of a line.
var precedesToken = [256]bool{' ': true, '\t': true, '\r': true, ':': true, ',': true}

// nextStart returns the index of the next token in the line, or of the line's end.
func (r *jsonReader) nextStart() int {
	line := r.data[:r.end]
	start := r.at
	for start < len(line) && precedesToken[line[start]] {
		start++
	}
	return start
}

// next returns the next token as it is spelled.
func (r *jsonReader) next() ([]byte, error) {
	line := r.data[:r.end]
	start := r.nextStart()
	_, err := r.tokens.ReadToken()
	if err != nil {
		err = r.readNonFinite(line[start:], err)
	}
	end := int(r.tokens.InputOffset())
	if err != nil || end > len(line) {
		return nil, r.explain(err)
	}
	r.at = end
	return line[start:end], nil
}

// readNonFinite reads a word that Python writes for a float that JSON lacks, or else returns the tokenizer's error.
// The tokenizer has no option for these words, so it is shown digits in their place.
func (r *jsonReader) readNonFinite(text []byte, invalid error) error {
	for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
		rest, found := bytes.CutPrefix(text, []byte(word))
		if found && bytes.IndexAny(rest, ",]} \t") == 0 {
			copy(text, strings.Repeat("1", len(word)))
			_, err := r.tokens.ReadToken()
			copy(text, word)
			return err
		}
	}
	return invalid
}

// explain says why there is no next token in the line. Without an error, the token lies in a later line.
func (r *jsonReader) explain(err error) error {
	// The tokenizer sees the whole block, so only what is left of the line shows whether it ends too soon.
	rest := bytes.Trim(r.data[r.at:r.end], ": \t\r")
	_, restErr := jsontext.NewDecoder(bytes.NewReader(bytes.TrimPrefix(rest, []byte(",")))).ReadToken()
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	if !isSyntax || errors.Is(restErr, io.EOF) || errors.Is(restErr, io.ErrUnexpectedEOF) {
		return lineError(r.line, "the JSON ends too soon: the line is cut off, or an object runs over several lines, which jq -c . puts on one")
	}
	return lineError(r.line, "it is not valid JSON at %.20q: %v", rest, syntax.Err)
}

// readValue makes the value that starts with a token the one at that index of n. A nil n only skips it.
func (r *jsonReader) readValue(token []byte, n *node, index int) (err error) {
	if token[0] == '{' || token[0] == '[' {
		return r.readContainer(token[0], n, index)
	}
	if n == nil || token[0] == 'n' {
		return nil
	}
	value := token
	isString := token[0] == '"'
	if isString {
		value, err = r.unquote(token)
		if err != nil && !r.learning {
			return lineError(r.line, "the string %.40q has a bad escape, or is not UTF-8", token)
		}
	}
	if r.learning {
		n.become(scalar)
	}
	if n.shape != scalar && n.shape != mixed {
		return r.misfit(n, value)
	}
	return r.addValue(n, index, value, isString)
}

// unquote returns the value of a string, which is valid until the next call.
func (r *jsonReader) unquote(quoted []byte) (_ []byte, err error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	r.scratch, err = jsontext.AppendUnquote(r.scratch[:0], quoted)
	return r.scratch, err
}

// readContainer reads the rest of an object or an array. A column of mixed shapes takes its JSON as text.
func (r *jsonReader) readContainer(bracket byte, n *node, index int) error {
	if r.tokens.StackDepth() > maxDepth {
		return lineError(r.line, "it is nested deeper than the limit of %d", maxDepth)
	}
	found, read := object, (*jsonReader).readObject
	if bracket == '[' {
		found, read = list, (*jsonReader).readArray
	}
	if n != nil && r.learning {
		n.become(found)
	}
	if n == nil || n.shape == found {
		return read(r, n, index)
	}
	start := r.at - 1
	if err := read(r, nil, index); err != nil {
		return err
	}
	if n.shape != mixed {
		return r.misfit(n, r.data[start:r.at])
	}
	return r.addValue(n, index, r.data[start:r.at], false)
}

func (r *jsonReader) readArray(n *node, index int) error {
	var elem *node
	var first int
	if n != nil {
		elem = n.elem
		first = n.elems
	}
	end := first
	for ; ; end++ {
		token, err := r.next()
		if err != nil {
			return err
		}
		if token[0] == ']' {
			break
		}
		if err := r.readValue(token, elem, end); err != nil {
			return err
		}
	}
	if n != nil && !r.learning {
		n.elems = end
		n.padTo(index)
		n.values.AppendWord(column.Span(first, end))
	}
	return nil
}

func (r *jsonReader) readObject(n *node, index int) error {
	r.objects++
	serial := r.objects
	for position := 0; ; position++ {
		name, err := r.next()
		if err != nil || name[0] == '}' {
			return err
		}
		member, err := r.wantedMember(n, name, position, serial)
		if err != nil {
			return err
		}
		if member == nil && !r.learning && r.skipContainer() {
			continue
		}
		token, err := r.next()
		if err != nil {
			return err
		}
		if err := r.readValue(token, member, index); err != nil {
			return err
		}
	}
}

// skipContainer passes over the next value if it is a valid object or array, which takes half the time of its tokens.
// If that runs past the line's end, the next token fails.
func (r *jsonReader) skipContainer() bool {
	start := r.nextStart()
	if start == r.end || r.data[start] != '{' && r.data[start] != '[' {
		return false
	}
	value, err := r.tokens.ReadValue()
	r.at = min(start+len(value), r.end)
	return err == nil
}

// wantedMember returns the node for the name at that position of the object with that serial number, or nil if it is to be skipped.
func (r *jsonReader) wantedMember(n *node, quoted []byte, position, serial int) (_ *node, err error) {
	if n == nil || n.shape != object {
		return nil, nil
	}
	// Members mostly come in the order of the object before, which saves a lookup.
	if position == len(n.lastMembers) {
		n.lastMembers = append(n.lastMembers, nil)
	}
	member := n.lastMembers[position]
	if member == nil || member.lastName != string(quoted) || member.lastObject == serial {
		member, err = r.findMember(n, quoted, serial)
		if member == nil {
			return nil, err
		}
		if member.lastName != string(quoted) {
			member.lastName = string(quoted)
		}
		n.lastMembers[position] = member
	}
	member.lastObject = serial
	if !member.wanted && !r.learning {
		return nil, nil
	}
	return member, nil
}

// findMember matches a name in any letter case, unless one object has it in two.
func (r *jsonReader) findMember(n *node, quoted []byte, serial int) (_ *node, err error) {
	r.scratch, err = jsontext.AppendUnquote(r.scratch[:0], quoted)
	if err != nil {
		return nil, lineError(r.line, "the name %q is not valid JSON in UTF-8", quoted)
	}
	name := r.scratch
	member := n.byName[string(name)]
	if member == nil {
		member = n.byFoldedName[strings.ToLower(string(name))]
	}
	switch {
	case member != nil && (member.lastObject != serial || !member.wanted && !r.learning):
		return member, nil
	case member != nil && member.lastName == string(quoted):
		return nil, lineError(r.line, "an object has the member %s twice", quoted)
	case !r.learning && (member != nil || r.Matters(n.path, string(name))):
		return nil, Misfit(lineError(r.line, "the member %s is new", quoted))
	case len(n.members) >= maxMembers && r.learning && n == r.root:
		return nil, lineError(r.line, "the lines have over the limit of %d different members", maxMembers)
	case len(n.members) >= maxMembers:
		if r.learning {
			n.become(mixed)
		}
		return nil, nil
	case member != nil && member.name == string(name):
		// The other spelling came first in this object, and took the member.
		other, _ := jsontext.AppendUnquote(nil, member.lastName) // it was unquoted before
		n.add(string(other))
		return member, nil
	}
	return n.add(string(name)), nil
}
