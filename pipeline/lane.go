package pipeline

import (
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/reader"
)

// lane takes a worker's episodes to one estimator, and accounts for them. Only update has several, one for each period.
type lane struct {
	tally episode.Tally
	// transformer is nil unless the plan transforms episodes.
	transformer *reader.Transformer
	folder      estimate.Folder
	// lister is nil without --episodes-out.
	lister           *episodeLister
	returns, lengths histogram.Histogram
	// advice says, by cause, how to mend what the transformer has found.
	advice [episode.Causes]string
}

func (l *lane) fold(p *pass, e *episode.Episode) (err error) {
	if !p.transforms {
		return l.estimate(p, e)
	}
	if l.transformer == nil {
		l.transformer, err = p.plan.layout.NewTransformer(p.plan.transform(&p.codecs), func(e *episode.Episode) error { return l.estimate(p, e) })
		if err != nil {
			return err
		}
	}
	return l.transformer.Add(e)
}

// estimate gives an episode to the estimator. The summary describes the first metric, in total.
func (l *lane) estimate(p *pass, e *episode.Episode) error {
	if err := p.ws.budget.checkDistinctKeys(e); err != nil {
		return err
	}
	g, err := l.folder.Fold(e)
	if err != nil || e.Metric > 0 || e.Segment > 0 {
		return err
	}
	l.returns.Add(g)
	l.lengths.Add(float64(len(e.Keys)))
	if l.lister != nil {
		return l.lister.addEpisode(e, g)
	}
	return nil
}

// close hands on all that the lane holds, and keeps only its counts.
func (l *lane) close() error {
	if t := l.transformer; t != nil {
		if err := t.Flush(); err != nil {
			return err
		}
		l.tally.Add(&t.Tally)
		l.advice = t.Advice
	}
	folder, lister := l.folder, l.lister
	l.transformer, l.folder, l.lister = nil, nil, nil
	if folder == nil {
		return nil
	}
	if err := folder.Close(); err != nil || lister == nil {
		return err
	}
	return lister.sorted.Flush()
}
