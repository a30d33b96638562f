package formula

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/tidwall/gjson"

	"github.com/mcbatch/mcbatch/internal/column"
)

// pickMembers turns fromJSON(text).a.b into fromJSON(text, 'a', 'b'), which builds no map.
func pickMembers(place *ast.Node) {
	if text, names := memberPath(*place); text != nil {
		read := &ast.BuiltinNode{Name: "fromJSON", Arguments: []ast.Node{*text}}
		for _, name := range names {
			read.Arguments = append(read.Arguments, &ast.StringNode{Value: name})
		}
		*place = read
	}
	for _, child := range children(*place) {
		pickMembers(child)
	}
}

// memberPath takes apart fromJSON(text).a.b, or returns nil.
func memberPath(n ast.Node) (text *ast.Node, names []string) {
	if read, ok := n.(*ast.BuiltinNode); ok && read.Name == "fromJSON" && len(read.Arguments) == 1 {
		return &read.Arguments[0], nil
	}
	if member, ok := n.(*ast.MemberNode); ok && !member.Optional && !member.Method {
		if name, named := member.Property.(*ast.StringNode); named {
			text, names = memberPath(member.Node)
			return text, append(names, name.Value)
		}
	}
	return nil, nil
}

// onlyMember cuts each text down to one member. Those come again far more often than whole texts do, and so the machine seldom has to run.
func onlyMember(texts *node, names []string) *node {
	var before []byte
	for _, name := range names {
		quoted, _ := json.Marshal(name) // any text can be
		before = fmt.Appendf(before, "{%s:", quoted)
	}
	after := strings.Repeat("}", len(names))
	return eachText(func(dst []byte, v []*column.Vector, i int) []byte {
		value, err := findMember(unsafecast.String(v[0].Bytes(i)), names)
		if errors.Is(err, errNull) {
			return append(dst, "null"...)
		} else if err != nil { // the machine will come to the same
			return append(dst, v[0].Bytes(i)...)
		}
		return append(append(append(dst, before...), cmp.Or(value.Raw, "null")...), after...)
	}, texts)
}

// readJSON is fromJSON(), of a text and the names of any members.
func readJSON(args ...any) (any, error) {
	text, ok := args[0].(string)
	if args[0] == nil {
		return nil, errNull
	} else if !ok {
		return nil, fmt.Errorf("fromJSON takes text, not %v", args[0])
	}
	names := make([]string, 0, 4)
	for _, name := range args[1:] {
		names = append(names, name.(string))
	}
	value, err := findMember(text, names)
	return jsonValue(value), err
}

// shallow is the length of a text that cannot be nested too deeply. gjson has no limit of its own.
const shallow = 10_000

func findMember(text string, names []string) (value gjson.Result, err error) {
	if valid := len(text) < shallow && gjson.Valid(text) || json.Valid([]byte(text)); !valid {
		return value, json.Unmarshal([]byte(text), new(any))
	}
	value = gjson.Parse(text)
	for _, name := range names {
		if value.Type == gjson.Null {
			return value, errNull
		}
		if !value.IsObject() {
			return gjson.Result{}, fmt.Errorf("%s has no member %s", value.Raw, name)
		}
		value = lastMember(value, name)
	}
	return value, nil
}

// lastMember takes the last of two members with one name, as most parsers do. Get is faster, but takes the first.
func lastMember(object gjson.Result, name string) (last gjson.Result) {
	if name != "" && !strings.Contains(object.Raw, `\`) && strings.Count(object.Raw, `"`+name+`"`) < 2 {
		return object.Get(gjson.Escape(name))
	}
	for key, member := range object.ForEach {
		if name == key.Str {
			last = member
		}
	}
	return last
}

// jsonValue keeps the integers that a float would round, such as ids.
func jsonValue(v gjson.Result) any {
	switch {
	case v.IsObject():
		members := map[string]any{}
		for key, member := range v.ForEach {
			members[key.Str] = jsonValue(member)
		}
		return members
	case v.IsArray():
		elements := []any{}
		for _, element := range v.ForEach {
			elements = append(elements, jsonValue(element))
		}
		return elements
	case math.Abs(v.Num) >= 1<<53:
		if n, err := strconv.Atoi(v.Raw); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(v.Raw, 10, 64); err == nil {
			return n
		}
	}
	return v.Value()
}
