package main

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/mcbatch/mcbatch/pipeline"
)

func configured(t testing.TB, text string) (pipeline.Settings, error) {
	a := new(app)
	run, _, err := a.root().Find([]string{"run"})
	check(t, err)
	_, err = configure(run, []byte(text))
	return a.opts.Settings, err
}

const config = "gamma: 0.5\nstate: [a, 007]\nfinal-row: yes\nidle: 30m\n"

func TestConfigAsEditorsSaveIt(t *testing.T) {
	want := pipeline.Settings{Gamma: new(0.5), Roles: pipeline.Roles{State: []string{"a", "007"}}, FinalRow: true, Idle: 30 * 60e9}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(config)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{config, "\ufeff" + config, strings.ReplaceAll(config, "\n", " \r\n"), string(wide), "---\n# a job\n" + config + "---\n"} {
		if got, err := configured(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestConfigKeepsItsNots(t *testing.T) {
	for _, text := range []string{"where: ! bot", "where: !\t(bot)", "state: [a, ! b]", "\xff\xfew\x00h\x00e\x00r\x00e\x00:\x00 \x00!\x00 \x00b\x00"} {
		if _, err := configured(t, text); err == nil || !strings.Contains(err.Error(), "in quotes") {
			t.Errorf("%q gave %v", text, err)
		}
	}
	for _, where := range []string{"where: '! bot'", "where: >-\n  ! bot # not! a tag", "where: a and ! bot # yes! so"} {
		if got, err := configured(t, where); err != nil || !strings.Contains(got.Where, "! bot") {
			t.Errorf("%q gave %q, %v", where, got.Where, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(config)
	f.Add("state: &s [a]\norder: *s\nshard: 1/2\nmemory: 1GiB\nkeep-ids: 7d\n")
	f.Fuzz(func(t *testing.T, text string) {
		if settings, err := configured(t, text); err == nil && settings.Idle < 0 {
			t.Errorf("%q gave a pause below zero", text)
		}
	})
}
