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
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Usage("--config: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if err == nil && len(text) > maxConfigSize {
		err = fmt.Errorf("it is over the limit of %d MiB", maxConfigSize>>20)
	}
	var inputs []string
	if err == nil {
		inputs, err = configure(c, text)
	}
	if err != nil {
		return nil, fault.Usage("%s: %w", path, err)
	}
	if len(args) == 0 && strings.Contains(c.Use, "...") {
		return inputs, nil
	}
	return args, nil
}

// nameBareTags shows up the ! of "where: ! bot", which YAML drops without a trace. The last pair is for UTF-16.
var nameBareTags = strings.NewReplacer("! ", "!x ", "!\t", "!x\t", "!\x00 ", "!\x00x\x00 ")

// ownMeanings lists, by command, the flags that mean something else than they do for run, and so are not read from a config file.
var ownMeanings = map[string][]string{
	"show":     {"where", "by"},
	"report":   {"by"},
	"diff":     {"where", "by", "output"},
	"evaluate": {"output", "shard", "partial", "carry-all"},
}

// configure passes by the flags of other commands, so that one file serves run, inspect and update.
func configure(c *cobra.Command, text []byte) (inputs []string, err error) {
	var settings map[string]yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&settings); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it must have lines such as gamma: 0.99: %w", err)
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it holds more than one YAML document")
	}
	var tagged map[string]yaml.Node
	_ = yaml.Unmarshal([]byte(nameBareTags.Replace(string(text))), &tagged) // if it fails, none is found
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		node, flag := settings[name], c.Flags().Lookup(name)
		listNamed(name, &node)
		values, err := scalars(&node, flag != nil && flag.Value.Type() == "bool")
		if twin, found := tagged[name]; found && err == nil {
			listNamed(name, &twin)
			_, err = scalars(&twin, false)
		}
		known := slices.ContainsFunc(c.Root().Commands(), func(other *cobra.Command) bool { return other.Flags().Lookup(name) != nil })
		switch {
		case name != inputsKey && (!known || name == "config" || name == "help"):
			return nil, fmt.Errorf("line %d: there is no flag %q; the keys are %s and the names of flags, such as on-truncated", node.Line, name, inputsKey)
		case err != nil:
		case name == inputsKey:
			inputs = values
		case slices.Contains(ownMeanings[c.Name()], name):
		case flag != nil && !flag.Changed:
			err = set(c.Flags(), flag, values)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %s: %w", node.Line, name, err)
		}
	}
	return inputs, nil
}

// listNamed turns a mapping of plain values into a list of NAME=VALUE, for the flags that take such.
func listNamed(flag string, node *yaml.Node) {
	isPlain := func(n *yaml.Node) bool {
		return n.Kind == yaml.ScalarNode && strings.HasPrefix(n.Tag, "!!") && n.Tag != "!!null"
	}
	takesNames := slices.Contains([]string{"reward", "return", "by", "type"}, flag)
	if !takesNames || node.Kind != yaml.MappingNode || slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return !isPlain(n) }) {
		return
	}
	list := yaml.Node{Kind: yaml.SequenceNode, Line: node.Line}
	for pair := range slices.Chunk(node.Content, 2) {
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: pair[0].Value + "=" + pair[1].Value})
	}
	*node = list
}

// scalars returns values as they were typed, so that 007 and no stay text.
func scalars(node *yaml.Node, isSwitch bool) (values []string, err error) {
	items := []*yaml.Node{cmp.Or(node.Alias, node)}
	if items[0].Kind == yaml.SequenceNode {
		items = items[0].Content
	}
	for _, item := range items {
		var on bool
		item = cmp.Or(item.Alias, item)
		switch {
		case item.Kind != yaml.ScalarNode || !strings.HasPrefix(item.Tag, "!!") || item.Anchor != "" && item.Value == "":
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
	if _, isList := flag.Value.(pflag.SliceValue); len(values) == 0 || len(values) > 1 && !isList {
		return errors.New("it takes one value")
	}
	for _, value := range values {
		if err := flags.Set(flag.Name, value); err != nil {
			return err
		}
	}
	return nil
}
