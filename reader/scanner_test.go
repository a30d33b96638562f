package reader

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// scanned spells the steps of a log as "step:reward" and a letter for each flag, with a bar after each run of one id.
func scanned(t *testing.T, log *Log, roles Roles) (string, error) {
	t.Helper()
	y, err := log.Bind(t.Context(), roles, Needs{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := y.NewScanner()
	if err != nil {
		t.Fatal(err)
	}
	letters := []struct {
		flag   uint64
		letter string
	}{{episode.Terminated, "T"}, {episode.Truncated, "C"}, {episode.Filtered, "W"}, {episode.Final, "F"}, {episode.NoKey, "K"}, {episode.NoStep, "S"}, {episode.Ragged, "R"}}
	var words []string
	spell := func(b *episode.Batch) error { //nolint:unparam // Scan takes a function that can fail
		for run, end := range b.Ends {
			for row := b.Start(run); row < int(end); row++ {
				word := fmt.Sprint(b.Floats(episode.Reward)[row])
				if y.HasStep {
					word = fmt.Sprint(b.Words[episode.Step][row], ":", word)
				}
				for _, l := range letters {
					if b.Words[episode.Flags][row]&l.flag != 0 {
						word += l.letter
					}
				}
				words = append(words, word)
			}
			words = append(words, "|")
		}
		return nil
	}
	for task := range y.Plan(1, 1<<10, 1<<20).Tasks(t.Context()) {
		if err := s.Scan(t.Context(), task, spell); err != nil {
			return "", err
		}
	}
	return strings.Join(words, " "), nil
}

func TestScan(t *testing.T) {
	for _, c := range []struct {
		name, table   string
		roles         Roles
		want, refusal string
	}{
		{name: "runs of one id", table: "episode:text state reward; a 1 1; a 1 2; b 1 3; a 1 4", want: "1 2 | 3 | 4 |"},
		{name: "nulls", table: "episode step state reward terminated:bool; 1 0 null 1 null; 1 null 1 null true", want: "0:1K 0:NaNTS |"},
		{name: "filtered rows keep their flags", table: "episode state reward truncated; 1 1 1 0; 1 2 2 1", roles: Roles{Where: "state == 1"}, want: "1 2CW |"},
		{name: "done yields", table: "episode state reward done timeout; 1 1 1 1 1; 2 1 1 1 0", want: "1C | 1T |"},

		{name: "lists", table: "states:[int] rewards:[int] done:bool; [1,2] [5,6] true; [] [] true; [1] [7] false", want: "0:5 1:6T | 0:7 |"},
		{name: "a final state", table: "states:[int] rewards:[int]; [1,2] [5]", want: "0:5 1:NaNF |"},
		{name: "ragged lists", table: "states:[int] rewards:[int]; [1,2,3] [5]", want: "0:5R |"},
		{name: "lists sorted by time", table: "states:[int] rewards:[int] ts:[int] done:bool; [1,2] [5,6] [9,8] true", want: "1:5T 0:6 |"},
		{name: "lists sorted by named text", table: `states:[int] rewards:[int] at:[text]; [1,2] [5,6] ["2026-03-01T10:00:00.4Z","2026-03-01T10:00:00Z"]`, roles: Roles{Order: []string{"at"}}, want: "1:5 0:6 |"},

		{name: "a flag of floats", table: "episode state reward terminal:float; 1 1 1 NaN; 1 1 1 -0; 1 1 1 null; 1 1 1 1", want: "1 1 1 1T |"},
		{name: "a till number", table: "episode state reward terminal; 1 1 1 0; 1 1 1 3", refusal: "0.parquet row 2\n    use --terminated none, or --terminated terminal"},
		{name: "a limit in seconds", table: "episode state reward timeout:float; 1 1 1 0.5", refusal: "such as 0.5 in"},
		{name: "a count that is done", table: "episode state reward done timeout; 1 1 1 -1 0", refusal: "the column done has"},
		{name: "a list of flags", table: "states:[int] rewards:[int] dones:[int]; [1,2] [5,6] [0,2]", refusal: "such as 2 in"},
		{name: "any number in a named flag", table: "episode state reward terminal; 1 1 1 0; 1 1 1 3", roles: Roles{Terminated: "terminal"}, want: "1 1T |"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := scanned(t, logOf(t, c.table), c.roles)
			wantRefusal(t, err, c.refusal)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
