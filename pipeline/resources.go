package pipeline

import (
	"cmp"
	"os"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Resources bounds a job, and says how to reach S3. AWS's usual variables and profiles fill in the rest.
type Resources struct {
	// Workers defaults to the number of processors that the process may use.
	Workers int
	// Memory, in bytes, defaults to half of the machine's or the container's.
	// It bounds what the job holds. To bound the process, also call debug.SetMemoryLimit.
	Memory int64
	// SpillDir defaults to the system's temporary folder.
	SpillDir   string
	S3Endpoint string
	S3Auth     string

	// adjust lets tests shrink the budget and put faults in the store.
	adjust func(*budget, storage.Store) storage.Store
}

// MinMemory is the least Resources.Memory. Each worker needs that much, so there may be fewer than were asked for.
const MinMemory = 64 << 20

// MemoryLimit returns Memory or its default.
func (r *Resources) MemoryLimit() (int64, error) {
	switch {
	case r.Memory >= MinMemory:
		return r.Memory, nil
	case r.Memory != 0:
		return 0, fault.Usage("--memory must be at least %d MiB", MinMemory>>20)
	}
	total, err := memlimit.FromSystem()
	// A cgroup's limit may be above what the machine has.
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return max(int64(total/2), MinMemory), err
}

// budget divides the memory. Sizes stop growing where they would outgrow the processor's cache.
type budget struct {
	memory  int64
	workers int
	// reserved is set aside for a policy.
	reserved int64
	// stored is for spilled blocks, window for remote data on its way in, and keys for each codec of keys that are not one number.
	stored, window, keys int64
	// estimator is for what an estimator cannot spill. rowSize is what a row of an episode takes, stepCopy of it in the estimator.
	estimator, rowSize, stepCopy int64
	// table and sort are bytes for each worker.
	table, sort int
	// taskRows and episodeRows bound a task and an episode; shuffleRows and groupRows are for each worker.
	taskRows, episodeRows  int64
	shuffleRows, groupRows int
}

func (r *Resources) budget() (budget, error) {
	memory, err := r.MemoryLimit()
	if err != nil {
		return budget{}, err
	}
	if r.Workers < 0 {
		return budget{}, fault.Usage("--workers must be at least 1")
	}
	return divide(memory, min(cmp.Or(r.Workers, runtime.GOMAXPROCS(0)), int(memory/MinMemory))), nil
}

// reserve sets bytes aside, and divides the rest anew. A few fit in the slack between the parts.
func (b *budget) reserve(bytes int64) {
	if all := b.memory; bytes > all/32 {
		*b = divide(all-bytes, b.workers)
		b.memory = all
		b.reserved = bytes
	}
}

func divide(memory int64, workers int) budget {
	perWorker := int(memory) / workers
	// Buffers of a fixed size take much of a small budget. Stored blocks give way, as they can go to disk.
	const fixedBuffers = 30 << 20
	stored := max(min(memory/3, memory/2-fixedBuffers), 1<<20)
	return budget{
		memory: memory, workers: workers, estimator: memory / 2,
		stored: stored, keys: min(memory/12, 32<<30), window: min(memory/8, int64(workers)*24<<20),
		table: min(perWorker/8, 48<<20), sort: min(perWorker/32, 8<<20),
		taskRows: 1 << 17, episodeRows: min(memory/2/episode.RowSize, 1<<30),
		shuffleRows: min(perWorker/2048, 1<<17), groupRows: min(perWorker/6/episode.RowSize, 1<<20),
	}
}

// fitRows lowers the bounds on rows for that many extra columns.
func (b *budget) fitRows(extra int) {
	const columnSize = 24 // a word, and its copies in an episode and a segment
	grouped := episode.RowSize + columnSize*int64(extra)
	b.rowSize = grouped + b.stepCopy
	b.episodeRows = min(b.episodeRows, b.memory/2/b.rowSize)
	rows := b.memory / grouped
	b.groupRows = min(b.groupRows, max(int(rows)/b.workers/6, 1))
	b.shuffleRows = min(b.shuffleRows, max(int(rows)/b.workers/16, 1))
}

// Store returns the storage that the resources describe.
func (r *Resources) Store() storage.Store {
	return storage.New(storage.Config{Endpoint: r.S3Endpoint, Auth: r.S3Auth, SpillDir: r.SpillDir})
}

func (r *Resources) spillDir() string { return cmp.Or(r.SpillDir, os.TempDir()) }
