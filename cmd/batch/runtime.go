package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/mcbatch/mcbatch/pipeline"
)

// limitRuntime holds the process to --workers and --memory.
//
// A small job is spared garbage collection: the collector starts off, under the least memory limit.
// Once much is live it runs often, which costs little, as the heap is large buffers without pointers.
func limitRuntime(r *pipeline.Resources) error {
	if r.Workers > 0 {
		runtime.GOMAXPROCS(min(r.Workers, runtime.GOMAXPROCS(0)))
	}
	limit, err := r.MemoryLimit()
	if err != nil {
		return err
	}
	r.Memory = limit
	// The process may take a quarter more than the limit. Under a small one, that is too little for the program's own pages.
	const programSize = 28 << 20
	limit = min(limit, limit-programSize+limit/4)
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(min(limit, pipeline.MinMemory))
	watchLiveHeap(limit)
	return nil
}

// watchLiveHeap looks at the heap after each collection, until it is time to raise the limit.
func watchLiveHeap(limit int64) {
	runtime.AddCleanup(new([64]byte), func(limit int64) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		if live[0].Value.Uint64() < pipeline.MinMemory/2 {
			watchLiveHeap(limit)
			return
		}
		debug.SetGCPercent(40)
		debug.SetMemoryLimit(limit)
	}, limit)
}
