package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/mcbatch/mcbatch/internal/fault"
)

const (
	inputsKey     = "inputs"
	maxConfigSize = 16 << 20
)

// applyConfig sets the flags that a YAML file gives and the command line does not, and returns the arguments to use.
func applyConfig(c *cobra.Command, path string, args []string) ([]string, error) {
	if path == "" {
		return args, nil
	}
	text, err := readConfig(path)
	if err != nil {
		return nil, fault.Usage("--config: %w", err)
	}
	inputs, err := configure(c, text)
	if err != nil {
		return nil, fault.Usage("%s: %w", path, err)
	}
	takesInputs := strings.Contains(c.Use, "...")
	if len(args) == 0 && takesInputs {
		return inputs, nil
	}
	return args, nil
}

func readConfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if len(text) > maxConfigSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxConfigSize>>20)
	}
	return text, err
}

// ownMeanings lists, by command, the flags that mean something else than they do for run, and so are not read from a config file.
var ownMeanings = map[string][]string{
	"show":     {"where", "by"},
	"report":   {"by"},
	"diff":     {"where", "by", "output"},
	"evaluate": {"output", "shard", "partial", "carry-all"},
}

// configure sets the command's flags. It skips those of other commands, so that one file serves run, inspect and update.
func configure(c *cobra.Command, text []byte) (inputs []string, err error) {
	settings, err := parseConfig(text)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		node := settings[name]
		if name != inputsKey && !isConfigurable(c.Root(), name) {
			return nil, fmt.Errorf("line %d: there is no flag %q; the keys are %s and the names of flags, such as on-truncated", node.Line, name, inputsKey)
		}
		flag := c.Flags().Lookup(name)
		values, err := scalars(name, node, flag != nil && flag.Value.Type() == "bool")
		if err == nil && flag != nil && !flag.Changed && !slices.Contains(ownMeanings[c.Name()], name) {
			err = set(c.Flags(), flag, values)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %s: %w", node.Line, name, err)
		}
		if name == inputsKey {
			inputs = values
		}
	}
	return inputs, nil
}

func isConfigurable(root *cobra.Command, flag string) bool {
	hasFlag := func(c *cobra.Command) bool { return c.Flags().Lookup(flag) != nil }
	return flag != "config" && flag != "help" && slices.ContainsFunc(root.Commands(), hasFlag)
}

// nameBareTags turns a bare ! into a tag with a name. The last pair is for UTF-16.
var nameBareTags = strings.NewReplacer("! ", "!x ", "!\t", "!x\t", "!\x00 ", "!\x00x\x00 ")

func parseConfig(text []byte) (settings map[string]yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err = decoder.Decode(&settings)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it must have lines such as gamma: 0.99: %w", err)
	}
	var more any
	err = decoder.Decode(&more)
	if more != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it holds more than one YAML document")
	}
	// YAML reads "where: ! bot" as "bot", and leaves no trace of the !. A second reading finds such values, so that they are refused.
	var tagged map[string]yaml.Node
	_ = yaml.Unmarshal([]byte(nameBareTags.Replace(string(text))), &tagged) // if it fails, none is found
	for name := range settings {
		node, found := tagged[name]
		_, err := scalars(name, node, false)
		if found && err != nil {
			settings[name] = node
		}
	}
	return settings, nil
}

// items returns the values of a key: its only one, those of its list or, for a flag that takes names, NAME=VALUE for each pair of its mapping.
func items(flag string, node *yaml.Node) []*yaml.Node {
	node = cmp.Or(node.Alias, node)
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	takesNames := slices.Contains([]string{"reward", "return", "by", "type"}, flag)
	isNoValue := func(n *yaml.Node) bool { return !isPlain(n) || n.Tag == "!!null" }
	if !takesNames || node.Kind != yaml.MappingNode || slices.ContainsFunc(node.Content, isNoValue) {
		return []*yaml.Node{node}
	}
	var named []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		named = append(named, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: pair[0].Value + "=" + pair[1].Value})
	}
	return named
}

// isPlain is false where YAML has taken part of an expression for its own syntax, as in !bot or &x.
func isPlain(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && strings.HasPrefix(n.Tag, "!!") && (n.Anchor == "" || n.Value != "")
}

// scalars returns the values of a key as they were typed, so that 007 and no stay text.
func scalars(flag string, node yaml.Node, isSwitch bool) (values []string, err error) {
	for _, item := range items(flag, &node) {
		var on bool
		item = cmp.Or(item.Alias, item)
		switch {
		case !isPlain(item):
			return nil, errors.New("YAML does not read this as plain text; put it in quotes")
		case item.Tag == "!!null":
			return nil, errors.New("it has no value")
		case isSwitch && item.Decode(&on) == nil:
			values = append(values, strconv.FormatBool(on))
		default:
			values = append(values, strings.TrimSpace(item.Value))
		}
	}
	return values, nil
}

func set(flags *pflag.FlagSet, flag *pflag.Flag, values []string) error {
	if len(values) == 0 || len(values) > 1 && flag.Value.Type() != repeatable {
		return errors.New("it takes one value")
	}
	for _, value := range values {
		if err := flags.Set(flag.Name, value); err != nil {
			return err
		}
	}
	return nil
}
