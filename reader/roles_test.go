package reader

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// logOf writes each table as a file, and opens them as a log. A semicolon ends a line.
func logOf(t *testing.T, tables ...string) *Log {
	t.Helper()
	dir := t.TempDir()
	for i, table := range tables {
		data, err := logtest.Parquet(strings.ReplaceAll(table, ";", "\n"))
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".parquet")), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	store := storage.New(storage.Config{})
	listing, err := List(t.Context(), store, []string{dir}, nil)
	if err != nil {
		t.Fatal(err)
	}
	log, err := Open(t.Context(), store, listing, listing.Entries, 1, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

// wantRefusal wants an error with that text, or none if the text is empty.
func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestEndFlagsAreFoundByName(t *testing.T) {
	for _, c := range []struct {
		name, columns, reward string
		terminated, truncated string
		refusal               string
	}{
		{name: "any case and the plural", columns: "reward Terminals TIMEOUTS", terminated: "Terminals", truncated: "TIMEOUTS"},
		{name: "terminated before done", columns: "reward done terminated", terminated: "terminated"},
		{name: "done yields to truncated", columns: "reward done truncated", terminated: "done and (truncated == nil or not truncated)", truncated: "truncated"},
		{name: "beside the reward", columns: "done terminated truncated next/reward next/done next/terminated next/truncated", terminated: "next.terminated", truncated: "next.truncated"},
		{name: "beside a reward in an expression", columns: "terminated next/reward next/terminated", reward: "next.reward * 2", terminated: "next.terminated"},
		{name: "done beside the reward", columns: "done next/reward next/done", terminated: "next.done"},
		{name: "not beside any other column", columns: "payment/amount payment/done", reward: "payment.amount"},
		{name: "two of a kind", columns: "reward terminal terminated", refusal: "the terminated could be terminal or terminated"},
		{name: "done beside, terminated apart", columns: "terminated next/reward next/done", refusal: "could be next.done or terminated"},
	} {
		t.Run(c.name, func(t *testing.T) {
			header := "episode state " + c.columns
			log := logOf(t, header+";"+strings.Repeat("0 ", len(strings.Fields(header))))
			y, err := log.Bind(t.Context(), Roles{Reward: c.reward}, Needs{})
			wantRefusal(t, err, c.refusal)
			if err == nil && (y.Roles.Terminated != c.terminated || y.Roles.Truncated != c.truncated) {
				t.Errorf("got the flags %q and %q, want %q and %q", y.Roles.Terminated, y.Roles.Truncated, c.terminated, c.truncated)
			}
		})
	}
}

func TestBindRecordsWhatItInferred(t *testing.T) {
	log := logOf(t, "episode state reward step done timeout time; 1 1 1 0 0 0 5")
	for _, c := range []struct {
		roles Roles
		needs Needs
		want  spec.Inferred
	}{
		{want: spec.Inferred{Step: "step", Terminated: "done", Truncated: "timeout", Reward: "reward"}},
		{roles: Roles{Reward: "reward", Step: None, Terminated: "done", Truncated: None}, want: spec.Inferred{Order: "time"}},
		{roles: Roles{Reward: "reward", Step: "step", Terminated: "done", Truncated: "timeout"}, needs: Needs{Recalled: true, Inferred: spec.Inferred{Terminated: "done"}}, want: spec.Inferred{Terminated: "done"}},
	} {
		y, err := log.Bind(t.Context(), c.roles, c.needs)
		if err != nil || y.Inferred != c.want {
			t.Errorf("%+v: got %+v, %v; want %+v", c.roles, y.Inferred, err, c.want)
		}
	}
}

func TestAnInferredStepAgreesWithTheTime(t *testing.T) {
	const funnel = "episode state reward step ts:time; 1 1 0 1 10:00; 2 1 0 1 10:00; 1 2 0 2 10:01; 1 1 0 1 10:02"
	for _, c := range []struct {
		name    string
		tables  []string
		roles   Roles
		refusal string
	}{
		{"a funnel", []string{funnel}, Roles{}, "step has the name of a step, but repeats or goes back in an episode while ts goes on, such as 1 after 2 in"},
		{"in the last file", []string{"episode state reward step ts:time; 7 1 0 1 10:00", funnel}, Roles{}, "1.parquet row 4"},
		{"a file without the time", []string{"episode state reward step; 7 1 0 1", funnel}, Roles{}, "1.parquet row 4"},
		{"times of no one type", []string{"episode state reward step ts:text; 7 1 0 1 x", funnel}, Roles{}, ""},
		{"named", []string{funnel}, Roles{Step: "step"}, ""},
		{"the time is ruled out", []string{funnel}, Roles{Order: []string{None}}, ""},
		{"filtered rows do not count", []string{funnel}, Roles{Where: "ts.Minute() < 2"}, ""},
		{"the filter is none", []string{funnel}, Roles{Where: None}, "step has the name of a step"},
		{"shuffled, tied, repeated and null", []string{"episode state reward step ts:time; 1 1 0 2 10:01; 1 1 0 1 10:01; 1 1 0 0 10:00; 1 1 0 0 10:00; 1 1 0 3 null"}, Roles{}, ""},
		{"text", []string{"episode state reward step ts:text; 1 1 0 0 2026-03-01T10:00:00.4Z; 1 1 0 1 2026-03-01T10:00:00Z"}, Roles{}, "--step none"},
		{"a given order", []string{"episode state reward step at; 1 1 0 0 9; 1 1 0 1 8"}, Roles{Order: []string{"at"}}, "--step none"},
		{"what each step took", []string{"episode state reward step time; 1 1 0 0 9; 1 1 0 1 8"}, Roles{}, ""},
		{"lists", []string{"states:[int] rewards:[int] steps:[int] ts:[int]; [1] [1] [0] [5]; [1,2] [1,2] [1,0] [5,6]"}, Roles{}, "row 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := logOf(t, c.tables...).Bind(t.Context(), c.roles, Needs{})
			wantRefusal(t, err, c.refusal)
		})
	}
}

func TestNamedTextOrders(t *testing.T) {
	for _, c := range []struct {
		name, first, second string
		earlier             []column.Type
		want                column.Type
		refusal             string
	}{
		{name: "times", first: "2026-03-01T10:00:00Z", second: "2026-03-01T10:00:00.4Z", want: column.Nanos},
		{name: "times after a file of nulls", first: "null", second: "2026-03-01", want: column.Nanos},
		{name: "other text", first: "a", second: "b", want: column.String},
		{name: "padded numbers", first: "09", second: "10", want: column.String},
		{name: "as an earlier result sorted", first: "2026-03-01", second: "2026-03-02", earlier: []column.Type{column.String}, want: column.String},
		{name: "a night of unreadable times", first: "x", second: "y", earlier: []column.Type{column.Nanos}, want: column.Nanos},
		{name: "local dates", first: "31/12/2026", second: "01/01/2027", refusal: "does not sort by time"},
	} {
		t.Run(c.name, func(t *testing.T) {
			const header = "episode state reward at:text; 1 1 1 "
			y, err := logOf(t, header+c.first, header+c.second).Bind(t.Context(), Roles{Order: []string{"at"}}, Needs{Order: c.earlier})
			wantRefusal(t, err, c.refusal)
			if err == nil && (y.Order[0].Kind != c.want.Kind || !reflect.DeepEqual(y.Roles.Order, []string{"at"})) {
				t.Errorf("got %v of type %v, want at of type %v", y.Roles.Order, y.Order[0], c.want)
			}
		})
	}
	log := logOf(t, "episode state reward at:text; 1 1 1 9; 1 1 1 10")
	_, err := log.Bind(t.Context(), Roles{Order: []string{"at"}}, Needs{})
	wantRefusal(t, err, "'int(at)'")
	for _, advised := range []string{"int(at)", "string(at)"} {
		_, err = log.Bind(t.Context(), Roles{Order: []string{advised}}, Needs{})
		wantRefusal(t, err, "")
	}
}

func TestAdviceSuitsTheType(t *testing.T) {
	_, err := logOf(t, `episode state reward steps:[text]; 1 1 1 ["a"]`).Bind(t.Context(), Roles{}, Needs{})
	wantRefusal(t, err, "it is list<text>; give --step none")
	if strings.Contains(fmt.Sprint(err), "float(") {
		t.Errorf("float() cannot convert a list: %v", err)
	}
	_, err = logOf(t, "episode state reward:text; 1 1 2.5").Bind(t.Context(), Roles{}, Needs{})
	wantRefusal(t, err, "--reward 'float(reward)'")
	_, err = logOf(t, "episode state reward terminal:text; 1 1 2 A").Bind(t.Context(), Roles{}, Needs{})
	wantRefusal(t, err, "it is text; give --terminated none")
}
