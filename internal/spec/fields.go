package spec

import (
	"cmp"
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// Fields yields each option for which the struct at pointer has a field, in the order of Topics, with that field.
func Fields(pointer any) iter.Seq2[Option, reflect.Value] {
	value := reflect.ValueOf(pointer).Elem()
	byName := map[string]reflect.Value{}
	for _, f := range reflect.VisibleFields(value.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		byName[name] = value.FieldByIndex(f.Index)
	}
	return func(yield func(Option, reflect.Value) bool) {
		for _, topic := range Topics {
			for _, option := range topic.Options {
				field, found := byName[option.Name]
				if found && !yield(option, field) {
					return
				}
			}
		}
	}
}

func isGiven(field reflect.Value) bool {
	return !field.IsZero() && (field.Kind() != reflect.Slice || field.Len() > 0)
}

// CheckOptions refuses the options in the struct at pointer that the command does not take, and values that are no choice.
func CheckOptions(command Command, pointer any) error {
	for option, field := range Fields(pointer) {
		switch {
		case !isGiven(field):
		case option.Commands&command == 0:
			return fault.Usage("%v does not take --%s", command, option.Name)
		case option.Choices != nil && !slices.Contains(option.Choices, field.String()):
			return fault.Usage("--%s is %q; it must be %s", option.Name, field.String(), strings.Join(option.Choices, " or "))
		}
	}
	return nil
}

// Flag is a setting as the command line spells it.
type Flag struct {
	Name string
	// Values has one for each time that the flag is given, and none for a switch.
	Values []string
}

// Flags lists the settings that are given, by name.
func (s *Settings) Flags() (flags []Flag) {
	for option, field := range Fields(s) {
		if isGiven(field) {
			flags = append(flags, Flag{option.Name, spell(field)})
		}
	}
	slices.SortFunc(flags, func(a, b Flag) int { return cmp.Compare(a.Name, b.Name) })
	return flags
}

func spell(field reflect.Value) []string {
	switch value := reflect.Indirect(field).Interface().(type) {
	case bool:
		return nil
	case []string:
		return value
	case float64:
		return []string{strconv.FormatFloat(value, 'g', -1, 64)}
	case encoding.TextMarshaler:
		text, _ := value.MarshalText() // no setting's can fail
		return []string{string(text)}
	default:
		return []string{fmt.Sprint(value)}
	}
}

// Overlay returns s with the settings that other gives. Those named in explicit count as given even if they are zero.
func (s Settings) Overlay(other *Settings, explicit ...string) Settings {
	given := map[string]reflect.Value{}
	for option, field := range Fields(other) {
		if isGiven(field) || slices.Contains(explicit, option.Name) {
			given[option.Name] = field
		}
	}
	for option, field := range Fields(&s) {
		if value, found := given[option.Name]; found {
			field.Set(value)
		}
	}
	return s
}

// Difference returns a setting for which two tables cannot be added up, and its two values; or "".
// A choice for a finding that one of them never met is no difference.
func (s *Settings) Difference(other *Settings, ignore ...string) (name, mine, theirs string) {
	own, others := s.canonical(), other.canonical()
	for option := range Fields(s) {
		mine = cmp.Or(own[option.Name], None)
		theirs = cmp.Or(others[option.Name], None)
		unmet := strings.HasPrefix(option.Name, "on-") && (mine == None || theirs == None)
		if mine != theirs && !unmet && !option.MayDiffer && !slices.Contains(ignore, option.Name) {
			return option.Name, mine, theirs
		}
	}
	return "", "", ""
}

// canonical gives a composite one spelling, whether it came as a list or as several flags.
func (s *Settings) canonical() map[string]string {
	values := map[string]string{}
	for _, flag := range s.Flags() {
		var terms []string
		for _, term := range formula.Terms(strings.Join(flag.Values, ",")) {
			terms = append(terms, strings.TrimPrefix(term.Name+"="+term.Source, "="))
		}
		values[flag.Name] = cmp.Or(strings.Join(terms, ","), "on")
	}
	if _, span, _ := s.horizon(); span != 0 {
		values["horizon"] = time.Duration(span).String()
	}
	if s.FinalFlag == episode.Last { // it only confirms the default
		delete(values, "final-flag")
	}
	return values
}

// Set gives the setting of that flag a value, in place of any that it has. The setting must be text, or a list of text.
func (s *Settings) Set(flag, value string) {
	for option, field := range Fields(s) {
		switch {
		case option.Name != flag:
		case field.Kind() == reflect.Slice:
			field.Set(reflect.ValueOf([]string{value}))
		default:
			field.SetString(value)
		}
	}
}

// For returns the settings that a command takes.
func (s Settings) For(command Command) Settings {
	for option, field := range Fields(&s) {
		if option.Commands&command == 0 {
			field.SetZero()
		}
	}
	return s
}
