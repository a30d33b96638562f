package report

import (
	"cmp"
	"fmt"

	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// difference is a setting in which a result differs from its baseline.
type difference struct{ Name, Now, Before string }

func differences(h, baseline *sink.Header) (all []difference) {
	var found []string
	for {
		name, now, before := h.Settings.Difference(&baseline.Settings, found...)
		if name == "" {
			break
		}
		found, all = append(found, name), append(all, difference{name, now, before})
	}
	if h.PolicyDigest != baseline.PolicyDigest {
		all = append(all, difference{"policy", spellPolicy(h), spellPolicy(baseline)})
	}
	return all
}

// spellPolicy adds the digest, because one path may have held both policies.
func spellPolicy(h *sink.Header) string {
	if h.PolicyDigest == "" {
		return cmp.Or(h.Settings.Policy, reader.None)
	}
	return fmt.Sprintf("%s (digest %.8s)", h.Settings.Policy, h.PolicyDigest)
}
