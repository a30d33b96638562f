package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// SettingDifference is a setting in which a result differs from its baseline.
type SettingDifference struct{ Name, Now, Before string }

func (d SettingDifference) filters() bool { return d.Name == "where" || d.Name == "where-episode" }

// SettingDifferences lists the settings in which the two sides differ.
func (c *Comparison) SettingDifferences() []SettingDifference {
	return settingDifferences(c.Result.Header, c.Baseline.Header)
}

// Notes says what a reader of the comparison should know of its two sides.
func (c *Comparison) Notes() (notes []string) {
	for _, side := range []*sink.Result{c.Baseline, c.Result} {
		if lack := side.Header.Lack(); lack != "" {
			notes = append(notes, side.Location+": "+lack)
		}
	}
	for _, d := range c.SettingDifferences() {
		notes = append(notes, fmt.Sprintf("--%s was %s, and is %s", d.Name, d.Before, d.Now))
	}
	return slices.Compact(notes) // both sides may be one file
}

func settingDifferences(h, baseline *sink.Header) (all []SettingDifference) {
	var found []string
	for {
		name, now, before := h.Settings.Difference(&baseline.Settings, found...)
		if name == "" {
			break
		}
		found = append(found, name)
		all = append(all, SettingDifference{name, now, before})
	}
	if h.PolicyDigest != baseline.PolicyDigest {
		all = append(all, SettingDifference{"policy", spellPolicy(h), spellPolicy(baseline)})
	}
	return all
}

// spellPolicy adds the digest, because one path may have held both policies.
func spellPolicy(h *sink.Header) string {
	if h.PolicyDigest == "" {
		return cmp.Or(h.Settings.Policy, spec.None)
	}
	return fmt.Sprintf("%s (digest %.8s)", h.Settings.Policy, h.PolicyDigest)
}
