package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/s3test"
)

var rewrite = flag.Bool("rewrite", false, "have TestDocs put the real output in the console blocks of the docs")

var (
	codeBlock = regexp.MustCompile("(?s)```(sh|console|go)\n(.*?)```")
	link      = regexp.MustCompile(`\]\(([^:)#]+)[#)]`)
	// Blocks with these commands are run by targets of the Makefile.
	outsideTools = regexp.MustCompile(`(?m)^(make|docker|kubectl|spark-submit) `)
)

// TestDocs runs each page's sh blocks in a folder of its own, wants the output that its console blocks show, and follows its links.
func TestDocs(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(logtest.Path("docs", "*.md"))
	check(t, err)
	for _, page := range append(pages, logtest.Path("README.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			dir, text, server := t.TempDir(), string(readFile(t, page)), s3test.Start(t)
			for _, folder := range []string{"testdata", "examples"} {
				check(t, os.Symlink(logtest.Path(folder), filepath.Join(dir, folder)))
			}
			shell := func(script string) string {
				command := exec.Command("bash", "-euc", strings.ReplaceAll(script, "go run ./cmd/batch", "batch"))
				command.Dir, command.Env = dir, append(os.Environ(), server.Env()...)
				return string(output(t, command))
			}
			for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
				switch kind, body := block[1], block[2]; {
				case kind == "go":
					runAsAModule(t, body)
				case kind == "sh" && !outsideTools.MatchString(body):
					shell(body)
				case kind == "console":
					got := transcript(body, shell)
					if text = strings.Replace(text, body, got, 1); *rewrite {
						check(t, os.WriteFile(page, []byte(text), 0o644))
					} else if got != body {
						t.Errorf("the page shows\n%s\nbut that gives\n%s", body, got)
					}
				}
			}
			for _, target := range link.FindAllStringSubmatch(text, -1) {
				_, err := os.Stat(filepath.Join(filepath.Dir(page), target[1]))
				check(t, err)
			}
		})
	}
}

func transcript(shown string, shell func(string) string) (got string) {
	for line := range strings.Lines(shown) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			got += line + shell(command)
		}
	}
	return got
}

// runAsAModule builds the library's example in a separate module, as a user would.
func runAsAModule(t *testing.T, source string) {
	dir := t.TempDir()
	const name = "github.com/mcbatch/mcbatch"
	module := strings.Replace(string(readFile(t, logtest.Path("go.mod"))), "module "+name, "module example", 1) +
		"\nrequire " + name + " v0.0.0\nreplace " + name + " => " + strconv.Quote(logtest.Path()) + "\n"
	for file, text := range map[string]string{"main.go": source, "go.mod": module, "go.sum": string(readFile(t, logtest.Path("go.sum")))} {
		check(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	}
	command := exec.Command("go", "run", ".", logtest.Path("testdata", "blackjack"))
	command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if got := string(output(t, command)); got != "200 states from 20000 episodes\n" {
		t.Errorf("the example printed %q", got)
	}
}
