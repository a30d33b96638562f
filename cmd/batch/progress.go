package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/mcbatch/mcbatch/pipeline"
)

// logInterval is the least time between lines of progress in a log.
const logInterval = 15 * time.Second

// progress draws a bar on a terminal, and otherwise writes a line now and then.
type progress struct {
	bar    *progressbar.ProgressBar
	logged time.Time
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (p *progress) update(now pipeline.Progress) {
	const steps = 100
	percent := int(now.Done * steps / max(now.Total, 1))
	if p.logged.IsZero() {
		p.logged = time.Now()
		if isTerminal(os.Stderr) {
			p.bar = progressbar.NewOptions(steps+1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
		}
	}
	if p.bar != nil {
		p.bar.Describe(now.Phase)
		_ = p.bar.Set(percent) // a bar that cannot be drawn is no reason to stop
	} else if time.Since(p.logged) > logInterval {
		p.logged = time.Now()
		say("%s: %d%%", now.Phase, percent)
	}
}

func (p *progress) stop() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
	*p = progress{}
}
