package main

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/internal/s3test"
)

func TestCtrlC(t *testing.T) {
	server := s3test.Start(t)
	server.Setenv(t)
	batch(t, "simulate", "gridworld", "--episodes", "1000", "-o", "s3://logs/gridworld")
	reading := make(chan struct{}, 1)
	proxy := s3test.NewProxy(t, server, func(_ int, r *http.Request) s3test.Fault {
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, ".parquet") {
			return s3test.None
		}
		reading <- struct{}{}
		return s3test.StallBody
	})
	dir := t.TempDir()
	command := exec.Command("batch", "run", "s3://logs/gridworld", "--s3-endpoint", proxy.URL, "--spill-dir", dir, "-o", filepath.Join(dir, "values.parquet"))
	var stderr strings.Builder
	command.Stderr = &stderr
	check(t, command.Start())
	<-reading
	check(t, command.Process.Signal(os.Interrupt))
	_ = command.Wait()
	if left, _ := os.ReadDir(dir); command.ProcessState.ExitCode() != exitInterrupted || stderr.String() != "batch: interrupted\n" || len(left) > 0 {
		t.Errorf("%v, with the message %q and the files %v", command.ProcessState, &stderr, left)
	}
}

func TestKillDuringUpdate(t *testing.T) {
	t.Parallel()
	killDuringUpdate(t, false)
}

func TestKillDuringARepair(t *testing.T) {
	t.Parallel()
	killDuringUpdate(t, true)
}

// killDuringUpdate adds files to a log. For a repair, it also removes the first and has the update forget it.
func killDuringUpdate(t *testing.T, repair bool) {
	log, dir := simulated(t, "blackjack", "--episodes", "2000"), t.TempDir()
	out := filepath.Join(dir, "values.parquet")
	// Many keys make writing a good part of the time.
	update := []string{"update", log, "--state", "state,slice=episode_id % 20", "-o", out}
	batch(t, update...)
	first, before := readFile(t, out), values(t, "merge", out)
	batch(t, "simulate", "blackjack", "--episodes", "10000", "--seed", "1", "-o", log)
	if repair {
		batch(t, update...)
		first, before = readFile(t, out), values(t, "merge", out)
		files, err := os.ReadDir(log)
		check(t, err)
		check(t, os.Remove(filepath.Join(log, files[0].Name())))
		update = append(update, "--on-gone", "forget")
	}
	after := values(t, "run", log, update[2], update[3])

	started := time.Now()
	batch(t, update...)
	whole, rng, midway := time.Since(started), rand.New(rand.NewPCG(9, 9)), 0
	for range 25 {
		check(t, os.WriteFile(out, first, 0o644))
		command := exec.Command("batch", update...)
		check(t, command.Start())
		time.Sleep(time.Duration(rng.Float64() * 1.2 * float64(whole)))
		_ = command.Process.Kill() // it may have ended
		_ = command.Wait()
		if left, _ := os.ReadDir(dir); len(left) > 1 {
			midway++
		}
		// A merge reads every part of a result.
		want := after
		if bytes.Equal(readFile(t, out), first) {
			want = before
		}
		sameValues(t, values(t, "merge", out), want, "value", 1e-12)
		batch(t, update...)
		sameValues(t, values(t, "show", out), after, "value", 1e-12)
	}
	t.Logf("%d of the kills came while the output was open", midway)
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the reruns left %v", left)
	}
}
