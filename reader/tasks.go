package reader

import (
	"context"
	"io"
	"iter"
	"sync"

	"github.com/mcbatch/mcbatch/internal/storage"
)

// Task is consecutive rows of a log, for one worker.
type Task struct {
	// Bytes is the size of the columns to read.
	Bytes  int64
	values int64
	splits []split

	// fetched is closed once the ranges of a remote task are in memory, or err is set.
	fetched chan struct{}
	err     error
	// freeRows, if not nil, frees the rows of a streamed split, which only this task has.
	freeRows func()
}

// split is the part of a task that lies in one object.
type split struct {
	object *Object
	splits []Split
	// ranges holds the extents that were fetched ahead.
	ranges []byteRange
}

// Plan is the tasks of a log.
type Plan struct {
	// Values and Bytes are the sums over the splits.
	Values, Bytes int64

	layout   *Layout
	tasks    []*Task
	taskRows int64
	window   int64
	requests chan struct{}
	fetching sync.WaitGroup
}

// Plan cuts the log into tasks for that many workers. Small splits are
// joined up to taskRows, as the episodes at a task's ends have to be shuffled.
// Up to window bytes of remote data are fetched ahead.
func (y *Layout) Plan(workers int, taskRows, window int64) *Plan {
	p := &Plan{layout: y, taskRows: taskRows, window: window, requests: make(chan struct{}, maxRequests)}
	for _, o := range y.log.Objects {
		if o.From >= o.To {
			continue
		}
		for _, s := range o.source.Splits(Request{Columns: y.columnsIn(o), From: o.From, To: o.To, Workers: workers, TaskRows: taskRows}) {
			if !y.skipped[groupOf{o, s.Group}] {
				p.add(o, s)
			}
		}
	}
	return p
}

func (p *Plan) add(o *Object, s Split) {
	if len(p.tasks) == 0 || !p.hasRoom(p.tasks[len(p.tasks)-1], s) {
		p.tasks = append(p.tasks, new(Task))
	}
	t := p.tasks[len(p.tasks)-1]
	t.values += s.Values
	t.Bytes += s.Bytes
	p.Values += s.Values
	p.Bytes += s.Bytes
	if len(t.splits) == 0 || t.splits[len(t.splits)-1].object != o {
		t.splits = append(t.splits, split{object: o})
	}
	last := &t.splits[len(t.splits)-1]
	last.splits = append(last.splits, s)
}

func (p *Plan) hasRoom(t *Task, s Split) bool {
	return s.Stream == nil && !t.isStream() && t.values+s.Values <= p.taskRows && t.Bytes+s.Bytes <= p.window/4
}

// isStream reports whether the task is a placeholder for the splits that a stream yields.
func (t *Task) isStream() bool { return t.splits[0].splits[0].Stream != nil }

// columnsIn returns the indexes in an object's fields of those that are read.
func (y *Layout) columnsIn(o *Object) (columns []int) {
	for _, c := range y.columns {
		if i := o.field(y.log.Fields[c].Name); i >= 0 {
			columns = append(columns, i)
		}
	}
	return columns
}

// Tasks yields the tasks in input order, and fetches ahead of them. It may be
// called again once its tasks have been scanned or given up; what was fetched and not scanned is kept.
func (p *Plan) Tasks(ctx context.Context) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		var next int
		var ahead int64
		for i, t := range p.tasks {
			for ; next < len(p.tasks) && (next == i || ahead+p.tasks[next].Bytes <= p.window); next++ {
				p.fetch(ctx, p.tasks[next])
				ahead += p.tasks[next].Bytes
			}
			ahead -= t.Bytes
			if !p.expand(ctx, t, yield) {
				return
			}
		}
	}
}

// expand yields a task, or one for each split of its stream. It reports whether to go on.
func (p *Plan) expand(ctx context.Context, t *Task, yield func(*Task) bool) bool {
	if !t.isStream() {
		return yield(t)
	}
	o := t.splits[0].object
	wanted := true
	err := o.read(ctx, p.layout.log.store, nil, func(file io.ReaderAt) error {
		stream := sequential(file, o.Size, localReadAhead)
		if storage.Remote(o.URL) {
			ahead := &prefetcher{file: file, size: o.Size, partSize: min(max(p.window/prefetchedParts, tailSize), remoteReadAhead)}
			defer ahead.wait()
			stream = ahead
		}
		return t.splits[0].splits[0].Stream(stream, func(s Split) bool {
			wanted = yield(&Task{Bytes: s.Bytes, splits: []split{{object: o, splits: []Split{s}}}, freeRows: s.Release})
			if !wanted {
				s.Release()
			}
			return wanted
		})
	})
	if err != nil && wanted {
		yield(&Task{err: err})
	}
	return err == nil && wanted
}

// splitsFrom yields what must be scanned, in order, to come to a row of the object with that number.
func (p *Plan) splitsFrom(ctx context.Context, object int, row int64) iter.Seq[*split] {
	var holder *split
	for _, t := range p.tasks {
		for _, s := range t.splits {
			if s.object.Number == object && s.splits[0].FirstRow <= row {
				holder = &split{object: s.object, splits: s.splits}
			}
		}
	}
	return func(yield func(*split) bool) {
		if holder == nil || holder.splits[0].Stream != nil && !p.layout.log.Rereadable() {
			return
		}
		p.expand(ctx, &Task{splits: []split{*holder}}, func(t *Task) bool {
			more := t.err == nil && yield(&t.splits[0])
			if more && t.freeRows != nil {
				t.freeRows()
			}
			return more
		})
	}
}

// Wait waits for the fetches, which end soon after their context does.
func (p *Plan) Wait() { p.fetching.Wait() }

// fetch starts to load a task's remote extents. A task larger than the window is read as it is decoded instead.
func (p *Plan) fetch(ctx context.Context, t *Task) {
	if t.fetched != nil || t.Bytes > p.window {
		return
	}
	var requests sync.WaitGroup
	var once sync.Once
	for i := range t.splits {
		s := &t.splits[i]
		if s.object.tail != nil || !storage.Remote(s.object.URL) {
			continue
		}
		if t.fetched == nil {
			t.fetched = make(chan struct{})
		}
		s.ranges = cover(s.splits, nil)
		for _, r := range s.ranges {
			p.requests <- struct{}{}
			requests.Go(func() {
				defer func() { <-p.requests }()
				if err := s.object.fill(ctx, p.layout.log.store, r); err != nil {
					once.Do(func() { t.err = err })
				}
			})
		}
	}
	fetched := t.fetched
	if fetched != nil {
		p.fetching.Go(func() {
			requests.Wait()
			close(fetched)
		})
	}
}

// release frees what was fetched for a task that has been scanned.
func (t *Task) release() {
	t.fetched = nil
	for i := range t.splits {
		t.splits[i].ranges = nil
	}
}
