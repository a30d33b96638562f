package main

import (
	"os/exec"
	"testing"
)

func TestQuotedWordsSurviveAShell(t *testing.T) {
	if got, want := quote("event == 'purchase'"), `"event == 'purchase'"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, word := range []string{"", "plain", "a == 'b'", "'$HOME'", "'`id`'", `'a' + "b"`, `'\'`, "a != 'b'", "'two\nlines' *"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+quote(word)).Output()
		if err != nil || string(got) != word {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	}
}
