package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/mcbatch/mcbatch/internal/s3test"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/pipeline"
)

// bucketLog uploads a log whose unused columns are two thirds of its bytes, and returns its table and size.
func bucketLog(t *testing.T, interleaved bool) (server *s3test.Server, want table, size int64) {
	server = s3test.Start(t)
	server.Setenv(t)
	rng, dir := rand.New(rand.NewPCG(7, 7)), t.TempDir()
	steps := episodesOf(6000, 20, func(s *step) {
		s.State, s.Action, s.Propensity, s.Reward = rng.Int64N(50), rng.Int64(), rng.Float64(), float64(rng.IntN(9))
	})
	if interleaved {
		rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	}
	for n := range 2 {
		path := writeFile(t, filepath.Join(dir, fmt.Sprint(n, ".parquet")), steps[n*len(steps)/2:][:len(steps)/2],
			parquet.MaxRowsPerRowGroup(15_001), parquet.Compression(&parquet.Zstd))
		size += int64(len(readFile(t, path)))
	}
	server.Upload(t, dir, "log")
	return server, tableOf(t)(pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{dir}})), size
}

func through(proxy *s3test.Proxy) pipeline.Options {
	opts := pipeline.Options{Inputs: []string{"s3://logs/log"}}
	opts.WrapStore(func(storage.Store) storage.Store {
		return storage.New(storage.Config{Endpoint: proxy.URL, StallTimeout: 500 * time.Millisecond, RetryBudget: 20 * time.Second})
	})
	return opts
}

func TestS3ReadsOnlyWhatItNeeds(t *testing.T) {
	const unused, tails = 120_000 * 15, 2 * 64 << 10
	for _, interleaved := range []bool{false, true} {
		server, want, size := bucketLog(t, interleaved)
		proxy := s3test.NewProxy(t, server, nil)
		sameTable(t, "from S3", tableOf(t)(pipeline.Run(t.Context(), through(proxy))), want)
		// A listing, two footers, and for each of eight row groups the columns on either side of the unused ones.
		if got := proxy.Bytes.Load(); got > size-unused+tails || proxy.Requests.Load() > 3+2+8*2 {
			t.Errorf("interleaved %t: %d requests fetched %d bytes of %d", interleaved, proxy.Requests.Load(), got, size)
		}
	}
}

func TestShardsShareTheBytes(t *testing.T) {
	server, want, _ := bucketLog(t, false)
	var fetched []int64
	for i := range 4 {
		proxy := s3test.NewProxy(t, server, nil)
		opts := through(proxy)
		opts.Shard, opts.Output = pipeline.Shard{Index: i, Count: 4}, fmt.Sprint("s3://logs/shards/", i)
		tableOf(t)(pipeline.Run(t.Context(), opts))
		fetched = append(fetched, proxy.Bytes.Load())
	}
	// A shard at the border of two files fetches the tail of each.
	if tail := int64(64 << 10); slices.Max(fetched) > (slices.Min(fetched)+tail)*21/20 {
		t.Errorf("the shards fetched %v bytes", fetched)
	}
	sameTable(t, "merged", tableOf(t)(pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{"s3://logs/shards"}})), want)
}

func TestThroughAFaultyProxy(t *testing.T) {
	server, want, _ := bucketLog(t, false)
	for name, fault := range map[string]s3test.Fault{"503": s3test.Unavailable, "cut": s3test.CutBody, "stalled": s3test.StallBody, "lost": s3test.LostReply} {
		var commits atomic.Int64
		opts := through(s3test.NewProxy(t, server, func(n int, r *http.Request) s3test.Fault {
			if r.Method == http.MethodPut && commits.Add(1) == 1 || r.Method != http.MethodPut && n%4 == 0 {
				return fault
			}
			return s3test.None
		}))
		opts.Output = "s3://logs/" + name
		sameTable(t, name, tableOf(t)(pipeline.Update(t.Context(), opts)), want)
		sameTable(t, name+", stored", tableOf(t)(pipeline.Open(t.Context(), opts.Output, pipeline.Resources{})), want)
	}
}

func TestAnObjectReplacedInMidRead(t *testing.T) {
	server, _, _ := bucketLog(t, false)
	var reads atomic.Int64
	var once sync.Once
	opts := through(s3test.NewProxy(t, server, func(_ int, r *http.Request) s3test.Fault {
		if strings.HasSuffix(r.URL.Path, "/1.parquet") && reads.Add(1) > 1 {
			once.Do(func() { server.Put(t, "log/1.parquet", server.Get(t, "log/0.parquet")) })
		}
		return s3test.None
	}))
	if _, err := pipeline.Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "s3://logs/log/1.parquet") || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}
