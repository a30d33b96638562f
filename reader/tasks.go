package reader

import (
	"cmp"
	"context"
	"io"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

const (
	// splitTasks is how many tasks' worth of rows a local row group must have to be shared among workers.
	splitTasks = 16
	// maxGap is how many unused bytes a request may fetch to save another request.
	maxGap = 8 << 10
)

// Task is consecutive rows of a log, for one worker.
type Task struct {
	// Bytes is the size of the columns to read.
	Bytes  int64
	rows   int64
	splits []split

	// fetched is closed once the ranges of a remote task are in memory, or err is set.
	fetched chan struct{}
	err     error
	// streamed is a record that only this task holds.
	streamed arrow.Record
}

// split is consecutive parts of one object.
type split struct {
	object *Object
	parts  []part
	// first is the number in the object of its first row, and bytes the size of the columns to read.
	first, bytes int64
	ranges       []*byteRange
}

// part is rows [from, to) of a row group or of a record, or those records of an Arrow file.
type part struct {
	record   arrow.Record
	group    int
	from, to int64
}

// Plan is the tasks of a log.
type Plan struct {
	// Bytes is the sum over the tasks.
	Bytes int64

	layout *Layout
	tasks  []*Task
	// recordRows counts the rows of the records so far.
	recordRows int64
	taskRows   int64
	window     int64
	requests   chan struct{}
	fetching   sync.WaitGroup
}

// Plan cuts the log into tasks for that many workers. Small row groups are
// joined up to taskRows, as the episodes at a task's ends have to be shuffled.
// Up to window bytes of remote data are fetched ahead.
func (y *Layout) Plan(workers int, taskRows, window int64) *Plan {
	p := &Plan{layout: y, taskRows: taskRows, window: window, requests: make(chan struct{}, maxRequests)}
	for _, o := range y.log.Objects {
		for _, record := range o.records {
			for s := range p.recordSplits(o, record) {
				p.add(s, s.bytes)
			}
		}
		if o.parquet == nil {
			if o.From < o.To && o.schema == nil {
				p.addArrow(o, 4*workers)
			}
			continue
		}
		columns := y.columnsIn(o)
		flat := !slices.ContainsFunc(columns, func(c int) bool { return o.fields[c].Type.Depth > 0 })
		var first int64
		for g, group := range o.parquet.Groups[:o.To] {
			pieces, size, values := int64(1), int64(0), group.Rows
			if flat && !storage.Remote(o.URL) {
				pieces = min(group.Rows/(splitTasks*taskRows)+1, 4*int64(workers))
			}
			for _, c := range columns {
				size, values = size+group.Chunks[c].Size, max(values, group.Chunks[c].Values)
			}
			for i := int64(0); i < pieces && g >= o.From && group.Rows > 0; i++ {
				from, to := group.Rows*i/pieces, group.Rows*(i+1)/pieces
				p.add(split{object: o, parts: []part{{nil, g, from, to}}, first: first + from, bytes: size / pieces}, values/pieces)
			}
			first += group.Rows
		}
	}
	return p
}

// addArrow cuts a file into up to that many pieces. They are few, as each reads the footer and the dictionaries again.
func (p *Plan) addArrow(o *Object, pieces int) {
	if len(o.batchRows) == 0 {
		p.add(split{object: o, parts: []part{{to: math.MaxInt}}, bytes: o.Size}, p.taskRows)
		return
	}
	var first, from int64
	for piece := range slices.Chunk(o.batchRows, (len(o.batchRows)+pieces-1)/pieces) {
		var rows int64
		for _, n := range piece {
			rows += n
		}
		to := from + int64(len(piece))
		p.add(split{object: o, parts: []part{{from: from, to: to}}, first: first, bytes: o.Size / int64(len(o.batchRows)) * (to - from)}, rows)
		first, from = first+rows, to
	}
}

func (p *Plan) add(s split, rows int64) {
	if n := len(p.tasks); n == 0 || p.tasks[n-1].rows+rows > p.taskRows || p.tasks[n-1].Bytes+s.bytes > p.window/4 {
		p.tasks = append(p.tasks, new(Task))
	}
	t := p.tasks[len(p.tasks)-1]
	t.rows, t.Bytes, p.Bytes = t.rows+rows, t.Bytes+s.bytes, p.Bytes+s.bytes
	if n := len(t.splits); n > 0 && t.splits[n-1].object == s.object {
		last := &t.splits[n-1]
		last.parts, last.bytes = append(last.parts, s.parts...), last.bytes+s.bytes
	} else {
		t.splits = append(t.splits, s)
	}
}

// columnsIn returns the places in an object's fields of those that are read.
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
		next, ahead := 0, int64(0)
		for i, t := range p.tasks {
			for ; next < len(p.tasks) && (next == i || ahead+p.tasks[next].Bytes <= p.window); next++ {
				p.fetch(ctx, p.tasks[next])
				ahead += p.tasks[next].Bytes
			}
			if ahead -= t.Bytes; !yield(t) {
				return
			}
		}
		p.yieldUnread(yield)
	}
}

// Wait waits for the fetches, which end soon after their context does.
func (p *Plan) Wait() { p.fetching.Wait() }

// fetch starts to load a task's remote columns. One larger than the window is streamed instead.
func (p *Plan) fetch(ctx context.Context, t *Task) {
	if t.fetched != nil || t.Bytes > p.window {
		return
	}
	var requests sync.WaitGroup
	var once sync.Once
	for i := range t.splits {
		s := &t.splits[i]
		if o := s.object; o.parquet == nil || o.tail != nil || !storage.Remote(o.URL) {
			continue
		}
		if t.fetched == nil {
			t.fetched = make(chan struct{})
		}
		s.ranges = s.cover(p.layout.columnsIn(s.object), nil)
		for _, r := range s.ranges {
			p.requests <- struct{}{}
			requests.Go(func() {
				defer func() { <-p.requests }()
				err := s.object.read(ctx, p.layout.log.store, nil, func(file io.ReaderAt) error { _, err := file.ReadAt(r.data, r.offset); return err })
				if err != nil {
					once.Do(func() { t.err = err })
				}
			})
		}
	}
	if fetched := t.fetched; fetched != nil {
		p.fetching.Go(func() { requests.Wait(); close(fetched) })
	}
}

// cover returns as few ranges as maxGap allows around the chunks of those columns. Their data is cut from *buffer, if given.
func (s *split) cover(columns []int, buffer *[]byte) (ranges []*byteRange) {
	var chunks []parquetio.Chunk
	for _, part := range s.parts {
		for _, c := range columns {
			chunks = append(chunks, s.object.parquet.Groups[part.group].Chunks[c])
		}
	}
	slices.SortFunc(chunks, func(a, b parquetio.Chunk) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 0; i < len(chunks); {
		start, end := chunks[i].Offset, chunks[i].Offset
		for ; i < len(chunks) && chunks[i].Offset <= end+maxGap; i++ {
			end = max(end, chunks[i].Offset+chunks[i].Size)
		}
		data := cmp.Or(buffer, new([]byte))
		used := len(*data)
		*data = column.Room(*data, int(end-start))[:used+int(end-start)]
		ranges = append(ranges, &byteRange{start, (*data)[used:]})
	}
	return ranges
}

// release lets go of what was fetched for a task that has been scanned.
func (t *Task) release() {
	t.fetched = nil
	for i := range t.splits {
		t.splits[i].ranges = nil
	}
}

// recordSplits cuts the next record into splits, with a row counted as a byte.
func (p *Plan) recordSplits(o *Object, record arrow.Record) iter.Seq[split] {
	return func(yield func(split) bool) {
		for from := int64(0); from < record.NumRows(); from += p.taskRows {
			to := min(from+p.taskRows, record.NumRows())
			if p.recordRows += to - from; !yield(split{object: o, parts: []part{{record, 0, from, to}}, first: p.recordRows - (to - from), bytes: to - from}) {
				return
			}
		}
	}
}

func (p *Plan) yieldUnread(yield func(*Task) bool) {
	log := p.layout.log
	if log.unread == nil {
		return
	}
	for log.unread.Next() {
		record := log.unread.Record()
		for s := range p.recordSplits(log.Objects[0], record) {
			if record.Retain(); !yield(&Task{splits: []split{s}, streamed: record}) {
				record.Release()
				return
			}
		}
	}
	if err := log.unread.Err(); err != nil {
		yield(&Task{err: err})
	}
}
