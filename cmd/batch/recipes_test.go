package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
)

// TestRecipes wants the three episodes' values from each recipe of an RL tool that does not show its own output.
func TestRecipes(t *testing.T) {
	t.Parallel()
	_, page, _ := strings.Cut(string(readFile(t, logtest.Path("docs", "recipes.md"))), "\n## Logs of RL tools\n")
	page, _, _ = strings.Cut(page, "\n## ")
	recipes := 0
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, "batch run ") {
			continue
		}
		recipes++
		command := exec.Command("bash", "-euc", strings.TrimSpace(line)+" --format csv")
		command.Dir = logtest.Path()
		table := string(output(t, command))
		for _, row := range []string{`"[0, 0]",5.5,2,11,`, `"[1, 0]",3,3,9,`, `"[2, 0]",3.3333333333333335,3,10,`} {
			if !strings.Contains(table, row) || strings.Count(table, "\n") != 4 {
				t.Errorf("%s gives\n%s\nwant three rows, with %s", line, table, row)
			}
		}
	}
	if recipes == 0 {
		t.Error("found no recipes")
	}
}
