package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

func refuseHudi(_ context.Context, _ storage.Store, _ string, found []storage.Entry) (manifest, error) {
	return nil, fault.Data("%s shows a table in the Hudi format, whose folder keeps deleted and replaced files; export its current snapshot to plain Parquet, or name its live files", found[0].Path)
}

// skipLeRobotMetadata passes by the meta/ folder of a LeRobot dataset, whose Parquet files are not steps.
func skipLeRobotMetadata(context.Context, storage.Store, string, []storage.Entry) (manifest, error) {
	return func(below string) bool { return !strings.HasPrefix(below, "meta/") }, nil
}

// readSparkStream follows the log of Structured Streaming's file sink. Each batch has a file
// named by its number, and one named N.compact also holds all the batches before it.
func readSparkStream(ctx context.Context, store storage.Store, folder string, found []storage.Entry) (manifest, error) {
	batches := map[int]storage.Entry{}
	first, last := 0, -1
	for _, e := range found {
		digits, isCompact := strings.CutSuffix(e.Below, ".compact")
		number, err := strconv.Atoi(digits)
		if err != nil {
			continue
		}
		batches[number] = e
		last = max(last, number)
		if isCompact {
			first = max(first, number)
		}
	}
	committed := map[string]bool{}
	for number := first; number <= last; number++ {
		batch, ok := batches[number]
		if !ok {
			return nil, fault.Data("%s_spark_metadata lacks batch %d, so Spark's committed files cannot be told from the rest; restore it, or remove that folder to read every file", folder, number)
		}
		data, err := readAll(ctx, store, batch.Object)
		if err != nil {
			return nil, err
		}
		if err := addSparkBatch(committed, data); err != nil {
			return nil, damaged(batch.Path, err)
		}
	}
	return func(below string) bool { return committed[below] }, nil
}

// addSparkBatch records each file by its name and partition folders, as the log has absolute paths and the folder may have moved.
func addSparkBatch(committed map[string]bool, data []byte) error {
	version, lines, _ := bytes.Cut(data, []byte("\n"))
	if string(bytes.TrimSpace(version)) != "v1" {
		return errors.New("it does not start with v1")
	}
	for decoder := json.NewDecoder(bytes.NewReader(lines)); decoder.More(); {
		var file struct{ Path, Action string }
		if err := decoder.Decode(&file); err != nil {
			return err
		}
		folder, below := path.Split(storage.Unescape(file.Path))
		for {
			committed[below] = file.Action != "delete"
			parent, name := path.Split(strings.TrimSuffix(folder, "/"))
			if !strings.Contains(name, "=") {
				break
			}
			folder = parent
			below = name + "/" + below
		}
	}
	return nil
}

var databricksTransaction = regexp.MustCompile(`-tid-(\d+)-`)

// readDatabricksCommits follows Databricks' commit protocol. A job writes _started_ID, then files with
// tid-ID in their names, then _committed_ID, which lists the files that it adds and removes.
func readDatabricksCommits(ctx context.Context, store storage.Store, _ string, found []storage.Entry) (manifest, error) {
	marked := map[string]bool{}
	added := map[string]bool{}
	removed := map[string]bool{}
	for _, e := range found {
		id, isCommit := strings.CutPrefix(e.Below, "_committed_")
		marked[strings.TrimPrefix(id, "_started_")] = true
		if !isCommit {
			continue
		}
		data, err := readAll(ctx, store, e.Object)
		if err != nil {
			return nil, err
		}
		var commit struct{ Added, Removed []string }
		if err := json.Unmarshal(data, &commit); err != nil {
			return nil, damaged(e.Path, err)
		}
		for _, name := range commit.Added {
			added[name] = true
		}
		for _, name := range commit.Removed {
			removed[name] = true
		}
	}
	return func(below string) bool {
		if strings.Contains(below, "/") { // Each partition has markers of its own.
			return true
		}
		id := databricksTransaction.FindStringSubmatch(below)
		return !removed[below] && (id == nil || added[below] || !marked[id[1]])
	}, nil
}

var huggingFaceCache = regexp.MustCompile(`^cache-[0-9a-f]{16}[^/]*\.arrow$`)

// readHuggingFace follows the state.json of a dataset that save_to_disk wrote. Dataset.map leaves cache-*.arrow
// beside the data there, and also in the download cache, which has only dataset_info.json.
func readHuggingFace(ctx context.Context, store storage.Store, folder string, found []storage.Entry) (manifest, error) {
	const maxStateSize = 16 << 20
	var state struct {
		Data    []struct{ Filename string } `json:"_data_files"`
		Indices []any                       `json:"_indices_data_files"`
	}
	first := found[0]
	if first.Below == "state.json" && first.Size <= maxStateSize {
		data, err := readAll(ctx, store, first.Object)
		if err != nil {
			return nil, err
		}
		_ = json.Unmarshal(data, &state) // Other programs use the name too.
	}
	hasInfo := slices.ContainsFunc(found, func(e storage.Entry) bool { return e.Below == "dataset_info.json" })
	switch {
	case len(state.Indices) > 0:
		return nil, fault.Data("%s selects rows through a file of indices; call flatten_indices() on the dataset, and save it again", found[0].Path)
	case state.Data == nil && hasInfo:
		return func(below string) bool { return !huggingFaceCache.MatchString(below) }, nil
	case state.Data == nil:
		return nil, nil
	}
	listed := map[string]bool{}
	for _, file := range state.Data {
		listed[file.Filename] = true
		_, err := store.Stat(ctx, folder+file.Filename)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Data("%s lists %s, which is not there; fetch the whole dataset", found[0].Path, file.Filename)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(below string) bool { return listed[below] || strings.Contains(below, "/") }, nil
}
