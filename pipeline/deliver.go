package pipeline

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/sink"
)

// deliver finishes the estimate of a pass, and writes the outputs. The result takes over the pass's spill space.
func deliver(ctx context.Context, p *pass) (*Result, error) {
	p.ws.report("writing", 0, 0)
	own := countPass(p)
	p.header.Summary = countAll(p.plan, &own)
	table, err := writeOutputs(ctx, p)
	if err != nil {
		p.spill.Close()
		return nil, err
	}
	addNotes(ctx, p)
	summary := newSummary(p.ws, p.plan, &p.header, p.header.Summary)
	if p.periods != nil {
		summary.Changes = p.plan.history.Report()
		own.Keys = p.header.Summary.Keys
		summary.Summary, summary.Total = own, &p.header.Summary
	}
	summary.Shuffled = !p.guess
	summary.BytesSpilled = p.spill.Spilled()
	p.ws.delivered = true
	return &Result{Summary: summary, Table: table, spill: p.spill, overflow: p.ws.overflow}, nil
}

func writeOutputs(ctx context.Context, p *pass) (*sink.Table, error) {
	if p.periods != nil {
		if err := p.periods.finish(ctx); err != nil {
			return nil, err
		}
	}
	table, err := p.estimator.Finish(ctx)
	if err != nil {
		return nil, err
	}
	checkScans(table, p.ws.overflow)
	countRows(table)
	countLoneKeys(table, &p.loneKeys)
	if p.annex != nil {
		if err := p.annex.AddSources(p.plan.files.Sources()); err != nil {
			return nil, err
		}
	}
	if p.annex != nil && p.calendar != nil {
		if err := ledger.StoreCalendar(p.annex, p.calendar); err != nil {
			return nil, err
		}
	}
	output, episodesOut := p.plan.output, p.plan.episodesOut
	if output != nil {
		err = sink.WriteTable(ctx, output, table, p.annex)
	} else {
		err = table.Scan(ctx, func([]*column.Vector) error { return nil })
	}
	if err == nil && episodesOut != nil {
		err = sink.WriteTable(ctx, episodesOut, p.episodes.table(&p.header.Settings), nil)
	}
	if err != nil {
		return nil, err
	}
	// The table comes last, so that its presence means that the job is done.
	return table, commit(ctx, episodesOut, output)
}

// countRows has every scan of the table record its number of rows in the header.
func countRows(table *sink.Table) {
	scan := table.Scan
	table.Scan = func(ctx context.Context, use func([]*column.Vector) error) error {
		var rows int64
		err := scan(ctx, func(columns []*column.Vector) error {
			rows += int64(columns[0].Len())
			return use(columns)
		})
		table.Header.Summary.Keys = rows
		return err
	}
}

// commit passes by outputs that are nil.
func commit(ctx context.Context, outputs ...*sink.Output) error {
	for _, out := range outputs {
		if err := ctx.Err(); err != nil {
			return err
		}
		if out == nil {
			continue
		}
		if err := out.Commit(); err != nil {
			return err
		}
	}
	return nil
}
