package catalog

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// folder is the Catalog of files, folders and globs.
type folder struct{ store storage.Store }

func (f folder) List(ctx context.Context, input string) (Snapshot, error) {
	entries, err := f.store.List(ctx, input)
	if err != nil || len(entries) == 0 {
		return Snapshot{}, err
	}
	if entries[0].Below == "" { // A file that the user names is read, whatever lies beside it.
		return Snapshot{Files: []File{{Entry: entries[0]}}}, nil
	}
	manifests, err := findManifests(ctx, f.store, input, entries)
	if err != nil {
		return Snapshot{}, err
	}
	var snapshot Snapshot
	for _, e := range entries {
		switch {
		case e.Skipped || storage.Hidden(e.Below):
		case isOtherKind(e.Below) || !manifests.allow(e.Path):
			snapshot.Passed = append(snapshot.Passed, e.Path)
		case isInHiveTable(e.Below):
			return Snapshot{}, fault.Data("%s lies in a transactional Hive table, whose base_ and delta_ folders keep replaced and deleted rows; export the table to plain Parquet", e.Path)
		default:
			snapshot.Files = append(snapshot.Files, File{Entry: e})
		}
	}
	return snapshot, nil
}

// otherKinds are extensions of files that lie beside data, and of copies in progress. Any other file is opened to see what it is.
var otherKinds = strings.Fields(`.avro .bak .crc .crdownload .csv .download .filepart .gif .gstmp .h5 .hdf5 .html .incomplete .inprogress
	.ipynb .jpeg .jpg .json .jsonl .lock .log .md .mp4 .ndjson .npy .npz .orc .part .partial .pdf .pickle .pkl .png .pt .py .sh .sql
	.tar .tmp .toml .tsv .txt .xml .yaml .yml .zip`)

// awsDownload matches the name that the AWS CLI gives a file until it has all of it. Digits alone may be a date.
var awsDownload = regexp.MustCompile(`\.(parquet|arrow|feather)\.\d*[a-fA-F][0-9a-fA-F]*$`)

func isOtherKind(name string) bool {
	extension := path.Ext(name)
	return slices.Contains(otherKinds, strings.ToLower(extension)) || len(extension) == len(".0123abcd") && awsDownload.MatchString(name)
}

var hiveFolder = regexp.MustCompile(`(^|/)(base_\d{7}|(delete_)?delta_\d{7}_\d{7}(_\d{4})?)(_v\d+)?/`)

func isInHiveTable(below string) bool {
	return (strings.Contains(below, "base_") || strings.Contains(below, "delta_")) && hiveFolder.MatchString(below)
}
