package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/internal/textio"
)

// Types are first inferred from about sampledBytes of text, at the starts of up to sampledFiles files.
const (
	sampledFiles = 16
	sampledBytes = 1 << 20
)

// ErrSampled marks an error that may come from types that were inferred from a sample. Open the log again with Opener.Exact.
var ErrSampled = textio.ErrMisfit

// textLog is what the text files of a log share.
type textLog struct {
	schema *textio.Schema
	// size is the sum over the files.
	size int64
	// seen has the columns of each file that was examined.
	seen [][]string
	// sampled says that some rows were not examined.
	sampled, hasJSON bool
}

// inferTypes gives the objects that are text their fields. It samples the whole listing, so that shards and nights see the same rows.
func (l *Log) inferTypes(ctx context.Context, listed []Entry) error {
	var own []*Object
	for _, o := range l.Objects {
		if _, isText := o.source.(*textSource); isText {
			own = append(own, o)
		}
	}
	if len(own) == 0 {
		return nil
	}
	examined := l.examinations(ctx, listed, own)
	if err := examine(ctx, l.store, examined, l.opener.Workers); err != nil {
		return err
	}
	l.text = new(textLog)
	evidence := textio.NewEvidence()
	whole := map[*Object]bool{}
	for _, e := range examined {
		evidence.Add(e.evidence)
		whole[e.object] = e.whole
		seen := e.evidence.Names()
		e.object.source.(*textSource).seen = seen
		l.text.seen = append(l.text.seen, seen)
	}
	for _, o := range own {
		file := o.source.(*textSource).file
		evidence.AddHeader(file)
		l.text.size += o.Size
		l.text.sampled = l.text.sampled || !whole[o]
		l.text.hasJSON = l.text.hasJSON || file.Header == nil
	}
	l.text.schema = evidence.Resolve(l.opener.Types, l.opener.Earlier.Read)
	return l.text.setFields(own)
}

// setFields gives each file its columns. Files with the header of the one before share them.
func (t *textLog) setFields(objects []*Object) error {
	var previous *textSource
	for _, o := range objects {
		source := o.source.(*textSource)
		source.log = t
		if previous != nil && slices.Equal(source.file.Header, previous.file.Header) {
			source.columns = previous.columns
			source.fields = previous.fields
		} else if err := source.findColumns(); err != nil {
			return o.blame(err)
		}
		o.fields = source.fields
		previous = source
	}
	return nil
}

func (t *textSource) findColumns() (err error) {
	t.columns, err = t.log.schema.ColumnsOf(t.file)
	t.fields = make([]column.Field, len(t.columns))
	for i, c := range t.columns {
		t.fields[i] = t.log.schema.Columns[c].Field
	}
	return err
}

// examination is the search of one file for evidence of types.
type examination struct {
	object *Object
	// limit is how many bytes of text to examine, or 0 for all. borrowed says that the file is listed, but not among the log's objects.
	limit    int
	borrowed bool

	evidence *textio.Evidence
	whole    bool
}

// examinations returns evenly spaced files of the listing to sample, and then the log's own if all their rows count.
func (l *Log) examinations(ctx context.Context, listed []Entry, own []*Object) (all []*examination) {
	listed = slices.DeleteFunc(slices.Clone(listed), func(e Entry) bool { return textio.Extension(e.Path) == "" })
	count := min(len(listed), sampledFiles)
	for i := range count {
		entry := listed[i*(len(listed)-1)/max(count-1, 1)]
		e := &examination{limit: sampledBytes / count}
		at := slices.IndexFunc(own, func(o *Object) bool { return o.URL == entry.URL })
		if at >= 0 {
			e.object = own[at]
		} else {
			e.object = &Object{Entry: entry}
			e.borrowed = true
			// Whoever reads the file reports what is wrong with it.
			if e.object.open(ctx, l.store, new(candidate)) != nil {
				continue
			}
		}
		if _, isText := e.object.source.(*textSource); isText && (e.borrowed || !l.opener.Exact) {
			all = append(all, e)
		}
	}
	if l.opener.Exact {
		for _, o := range own {
			all = append(all, &examination{object: o})
		}
	}
	return all
}

// examine reads up to that many files at once, and examines up to that many blocks.
func examine(ctx context.Context, store storage.Store, all []*examination, workers int) error {
	slots := make(chan struct{}, workers)
	errs := make([]error, len(all))
	files, filesCtx := errgroup.WithContext(ctx)
	files.SetLimit(workers)
	for i, e := range all {
		files.Go(func() error {
			errs[i] = e.object.read(filesCtx, store, nil, func(file io.ReaderAt) error { return e.run(filesCtx, file, slots) })
			if e.borrowed && errors.Is(errs[i], fault.ErrData) {
				errs[i] = nil
			}
			return errs[i]
		})
	}
	err := files.Wait()
	for _, err := range errs {
		if errors.Is(err, fault.ErrData) { // the first in input order, whichever was found first
			return err
		}
	}
	return err
}

func (e *examination) run(ctx context.Context, file io.ReaderAt, slots chan struct{}) error {
	o := e.object
	text := o.source.(*textSource).file
	blockSize := cmp.Or(e.limit, textBlockSize)
	e.evidence = textio.NewEvidence()
	blocks, ctx := errgroup.WithContext(ctx)
	// Each block adds its evidence after the one before it, so that the columns have one order and the first bad line is reported.
	previous := make(chan error, 1)
	previous <- nil
	err := text.Blocks(sequential(file, o.Size, blockSize), blockSize, func(b *textio.Block) bool {
		e.whole = b.Last
		before, done := previous, make(chan error, 1)
		previous = done
		slots <- struct{}{}
		blocks.Go(func() error {
			defer func() { <-slots }()
			evidence, err := textio.Examine(text, o.Path, b)
			b.Release()
			if earlier := <-before; earlier != nil {
				err = earlier
			}
			if err == nil {
				e.evidence.Add(evidence)
			}
			done <- err
			return err
		})
		return e.limit == 0 && ctx.Err() == nil
	})
	if err == nil && e.limit == 0 && !e.whole {
		err = ctx.Err()
	}
	if badLine := blocks.Wait(); badLine != nil {
		return badLine
	}
	return err
}

// textColumn returns what is known of a column of CSV or JSON, or the zero value for any other.
func (l *Log) textColumn(name string) textio.Column {
	if l.text == nil {
		return textio.Column{}
	}
	var found textio.Column
	for _, c := range l.text.schema.Columns {
		if c.Name == name || found.Name == "" && strings.EqualFold(c.Name, name) {
			found = c
		}
	}
	return found
}

// checkTypes refuses a --type that has no effect. A later night may lack the column.
func (l *Log) checkTypes() error {
	for _, name := range slices.Sorted(maps.Keys(l.opener.Types)) {
		switch {
		case l.opener.Earlier.Read != nil || l.textColumn(name).Name != "" || slices.Contains(l.zonelessPartitions(), name):
		case l.text == nil:
			return fault.Usage("--type is for CSV and JSON lines, and the log has neither; convert a column with int(), float() or string()")
		default:
			return fault.Usage("--type: there is no column %q. %s", name, l.describeColumns())
		}
	}
	return nil
}

// checkOrderIsNoNumber refuses an order of numbers that a stray value has made text, where 10 would sort before 9.
func (y *Layout) checkOrderIsNoNumber() error {
	if !y.HasOrder || !y.Order[0].Is(column.Text) {
		return nil
	}
	name := formula.Terms(y.Roles.Order[0])[0].Source
	if !y.log.textColumn(name).MixesNumbers {
		return nil
	}
	return fault.Data("--order %s has numbers, but would sort as text, where 10 comes before 9", name)
}

// explainTypes adds to an error of binding why the columns that it names are text, and marks it if more rows could mend it.
func (l *Log) explainTypes(err error) error {
	if l.text == nil || !errors.Is(err, fault.ErrUsage) && !errors.Is(err, fault.ErrData) {
		return err
	}
	message, lacksColumn := strings.CutSuffix(err.Error(), l.describeColumns())
	for _, c := range l.text.schema.Columns {
		if c.Note != "" && !lacksColumn && naming.ContainsWords(naming.Words(message), naming.Words(c.Name)) {
			err = fmt.Errorf("%w\n%s", err, c.Note)
		}
	}
	if l.text.sampled && (l.text.hasJSON || !lacksColumn) {
		return textio.Misfit(err)
	}
	return err
}
