package formula

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"
)

// pickMembers turns fromJSON(text).a.b into fromJSON(text, 'a', 'b'), which builds no map.
func pickMembers(place *ast.Node) {
	member, ok := (*place).(*ast.MemberNode)
	if !ok || member.Optional || member.Method {
		return
	}
	read, isCall := member.Node.(*ast.CallNode)
	if _, named := member.Property.(*ast.StringNode); named && isCall && read.Callee.String() == "fromJSON" {
		*place = call("fromJSON", append(read.Arguments, member.Property)...)
	}
}

// readJSON is fromJSON().
func readJSON(args ...any) (any, error) {
	text, ok := args[0].(string)
	switch {
	case args[0] == nil:
		return nil, errNull
	case !ok:
		return nil, fmt.Errorf("fromJSON takes text, not %v", args[0])
	case !json.Valid([]byte(text)): // gjson trusts its input, and has no limit on nesting
		return nil, json.Unmarshal([]byte(text), new(any))
	}
	value := gjson.Parse(text)
	for _, name := range args[1:] {
		if value.Type == gjson.Null {
			return nil, errNull
		}
		if !value.IsObject() {
			return nil, fmt.Errorf("%s has no member %s", value.Raw, name)
		}
		object := value
		value = gjson.Result{}
		for key, member := range object.ForEach { // Get would take the name for a pattern
			if name == key.Str {
				value = member
			}
		}
	}
	return jsonValue(value), nil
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
