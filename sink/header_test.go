package sink

import (
	"errors"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
)

func TestANewerVersionIsRefused(t *testing.T) {
	_, err := parseHeader(map[string]string{spec.FooterKey: `{"format": 3, "settings": "of another shape"}`})
	if !errors.Is(err, fault.ErrData) || !strings.Contains(err.Error(), "format version 3, and this release reads up to 2; upgrade batch") {
		t.Errorf("got %v", err)
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(`{"format":1,"kind":"values","settings":{"gamma":1,"idle":"7d","state":["a,b"]},"key":[{"name":"a","type":{"kind":"int","bits":64}}]}`)
	f.Fuzz(func(t *testing.T, encoded string) {
		h, err := parseHeader(map[string]string{spec.FooterKey: encoded, checksumKey: Checksum([]byte(encoded))})
		if err != nil {
			return
		}
		both := h.Settings.Overlay(&h.Settings)
		if name, a, b := both.Difference(&h.Settings); name != "" {
			t.Errorf("%s differs from itself: %s and %s", name, a, b)
		}
	})
}
