package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// deltaSegment is the files of a Delta log that make up one version: a checkpoint, if there is one, and the commits after it.
type deltaSegment struct {
	version    int64
	checkpoint []storage.Entry
	commits    []storage.Entry
}

// latest stands for whichever version is the newest.
const latest = math.MaxInt64

func (d delta) findSegment(ctx context.Context, log string) (deltaSegment, error) {
	if d.snapshot != "" {
		version, err := strconv.ParseInt(d.snapshot, 10, 64)
		if err != nil || version < 0 || version == latest {
			return deltaSegment{}, fault.Usage("--snapshot must be a version of the Delta table, such as 12")
		}
		return d.listSegment(ctx, log, "", version)
	}
	// The hint spares a long listing. It may be stale or damaged, and then the whole log says what is true.
	start, err := d.lastCheckpoint(ctx, log)
	if err != nil {
		return deltaSegment{}, err
	}
	segment, err := d.listSegment(ctx, log, start, latest)
	if start != "" && errors.Is(err, fault.ErrData) {
		return d.listSegment(ctx, log, "", latest)
	}
	return segment, err
}

// lastCheckpoint returns how the names of the last checkpoint's files start, or "".
func (d delta) lastCheckpoint(ctx context.Context, log string) (string, error) {
	object, err := d.store.Stat(ctx, log+"_last_checkpoint")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var hint struct {
		Version int64 `json:"version"`
	}
	// A writer may replace the file at any moment.
	data, err := readAll(ctx, d.store, object)
	if err != nil || json.Unmarshal(data, &hint) != nil {
		return "", ctx.Err()
	}
	return fmt.Sprintf("%020d", hint.Version), nil
}

// logFile matches a commit, and a checkpoint: classic, in parts, or named by a UUID.
var logFile = regexp.MustCompile(`^(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10})\.parquet|\.parquet|\.[-0-9a-fA-F]{36}\.(?:json|parquet)))$`)

func (d delta) listSegment(ctx context.Context, log, after string, wanted int64) (deltaSegment, error) {
	files, err := d.store.Find(ctx, storage.Query{Prefix: log, After: after})
	if err != nil {
		return deltaSegment{}, err
	}
	segment := deltaSegment{version: -1}
	next := int64(0)
	commits := map[int64]storage.Entry{}
	parts := map[[2]string][]storage.Entry{}
	for _, file := range files {
		match := logFile.FindStringSubmatch(file.Below)
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 64)
		if err != nil || version == latest {
			continue
		}
		segment.version = max(segment.version, version)
		if match[2] != "" {
			commits[version] = file
			continue
		}
		checkpoint := []storage.Entry{file}
		if count, _ := strconv.Atoi(match[3]); count > 0 {
			key := [2]string{match[1], match[3]}
			parts[key] = append(parts[key], file)
			checkpoint = parts[key]
			if len(checkpoint) < count { // Its writer has failed, or is still at work.
				continue
			}
		}
		if version <= wanted {
			segment.checkpoint = checkpoint
			next = version + 1
		}
	}
	switch {
	case segment.version < 0:
		return segment, damaged(log, errors.New("it has no commit"))
	case wanted != latest && wanted > segment.version:
		return segment, fault.Usage("%s has no version %d; the latest is %d", log, wanted, segment.version)
	}
	segment.version = min(segment.version, wanted)
	for ; next <= segment.version; next++ {
		commit, ok := commits[next]
		if !ok {
			return segment, fault.Data("%s lacks commit %d, so version %d cannot be rebuilt; restore the commit, or read a version that the log still holds", log, next, segment.version)
		}
		segment.commits = append(segment.commits, commit)
	}
	return segment, nil
}
