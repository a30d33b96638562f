package sink

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/reader"
)

// The values of Settings.Visit, Method and Weighting.
const (
	FirstVisit = "first"
	EveryVisit = "every"
	MonteCarlo = "mc"
	TD         = "td"
	Weighted   = "weighted"
	Ordinary   = "ordinary"
)

// Settings is all that decides a table, given a log. Each has the name and
// meaning of a flag of batch run, and its zero value means that it was not given.
type Settings struct {
	reader.Roles
	FinalRow        bool     `json:"final-row,omitempty"`
	RewardOnArrival bool     `json:"reward-on-arrival,omitempty"`
	Idle            Duration `json:"idle,omitempty"`
	episode.Choices

	Gamma     *float64 `json:"gamma,omitempty"`
	Visit     string   `json:"visit,omitempty"`
	Method    string   `json:"method,omitempty"`
	Alpha     float64  `json:"alpha,omitempty"`
	Initial   float64  `json:"initial,omitempty"`
	Policy    string   `json:"policy,omitempty"`
	Weighting string   `json:"weighting,omitempty"`

	// These decide only when an episode is counted, so results may differ in them.
	FirstStep int64    `json:"first-step,omitempty"`
	CarryAll  bool     `json:"carry-all,omitempty"`
	KeepIDs   Duration `json:"keep-ids,omitempty"`
}

// Duration is a time.Duration that is stored as text, such as "30m0s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It also takes whole days, such as "30d".
func (d *Duration) UnmarshalText(text []byte) error {
	if days, err := strconv.ParseUint(strings.TrimSuffix(string(text), "d"), 10, 16); err == nil && bytes.HasSuffix(text, []byte("d")) {
		text = fmt.Append(nil, days*24, "h")
	}
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Flag is a setting as the command line spells it.
type Flag struct {
	Name string
	// Values has one for each time that the flag is given, and none for a switch.
	Values []string
}

// fields returns the settings that are given, by name.
func (s *Settings) fields() (fields map[string]any) {
	// Settings has only strings and numbers, which are checked to be finite.
	encoded, _ := json.Marshal(s)
	_ = json.Unmarshal(encoded, &fields)
	return fields
}

// Flags lists the settings that are given, by name.
func (s *Settings) Flags() (flags []Flag) {
	fields := s.fields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		flag := Flag{Name: name}
		switch value := fields[name].(type) {
		case bool:
		case []any:
			for _, item := range value {
				flag.Values = append(flag.Values, fmt.Sprint(item))
			}
		default:
			flag.Values = []string{fmt.Sprint(value)}
		}
		flags = append(flags, flag)
	}
	return flags
}

// Overlay returns s with the settings that other gives.
func (s *Settings) Overlay(other *Settings) (both Settings) {
	fields := s.fields()
	if fields == nil {
		fields = map[string]any{}
	}
	maps.Copy(fields, other.fields())
	encoded, _ := json.Marshal(fields) // it has just been decoded
	_ = json.Unmarshal(encoded, &both)
	return both
}

// Difference returns a setting for which two tables cannot be added up, and its two values; or "".
// A finding that one of them never met is no difference. Policies are compared by their digests instead.
func (s *Settings) Difference(other *Settings, ignore ...string) (name, mine, theirs string) {
	ignore = append(ignore, "first-step", "carry-all", "keep-ids", "policy")
	a, b := s.spelled(), other.spelled()
	for _, name := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))))) {
		unmet := strings.HasPrefix(name, "on-") && (a[name] == "" || b[name] == "")
		if mine, theirs = cmp.Or(a[name], reader.None), cmp.Or(b[name], reader.None); mine != theirs && !unmet && !slices.Contains(ignore, name) {
			return name, mine, theirs
		}
	}
	return "", "", ""
}

// spelled gives a composite one spelling, whether it came as a list or as several flags.
func (s *Settings) spelled() map[string]string {
	values := map[string]string{}
	for _, flag := range s.Flags() {
		var terms []string
		for _, term := range formula.Terms(strings.Join(flag.Values, ",")) {
			terms = append(terms, strings.TrimPrefix(term.Name+"="+term.Source, "="))
		}
		values[flag.Name] = cmp.Or(strings.Join(terms, ","), "on")
	}
	if s.FinalFlag == episode.Last { // it only confirms the default
		delete(values, "final-flag")
	}
	return values
}

// Bootstraps reports whether values rest on other values, so that they are solved for and not averaged.
func (s *Settings) Bootstraps() bool {
	return s.Method == TD || s.OnTruncated == episode.Bootstrap || s.OnUnfinished == episode.Bootstrap
}

// Estimator says in a few words how values were estimated.
func (s *Settings) Estimator() string {
	name := s.Visit + "-visit Monte Carlo"
	switch {
	case s.Method == TD:
		name = "batch TD(0)"
	case s.Alpha > 0:
		name += fmt.Sprint(", alpha ", s.Alpha)
	case s.Weighting != "":
		name += ", " + s.Weighting + " importance sampling"
	}
	if s.Gamma != nil {
		name += fmt.Sprint(", gamma ", *s.Gamma)
	}
	return name
}
