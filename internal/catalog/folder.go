package catalog

import (
	"bytes"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/internal/textio"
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
	var texts []storage.Entry
	for _, e := range entries {
		switch {
		case e.Skipped || storage.Hidden(e.Below):
		case textio.Extension(e.Below) != "" && manifests.allow(e.Path):
			texts = append(texts, e)
		case isOtherKind(e.Below) || !manifests.allow(e.Path):
			snapshot.Passed = append(snapshot.Passed, e.Path)
		case isInHiveTable(e.Below):
			return Snapshot{}, fault.Data("%s lies in a transactional Hive table, whose base_ and delta_ folders keep replaced and deleted rows; export the table to plain Parquet", e.Path)
		default:
			snapshot.Files = append(snapshot.Files, File{Entry: e})
		}
	}
	err = f.addTexts(ctx, &snapshot, texts)
	return snapshot, err
}

// addTexts takes CSV and JSON lines for the log only where there is no Parquet or Arrow,
// and .json files only where there is no other text, as such files often describe the data beside them.
func (f folder) addTexts(ctx context.Context, snapshot *Snapshot, texts []storage.Entry) (err error) {
	hasColumnar := false
	for i := 0; len(texts) > 0 && i < len(snapshot.Files) && !hasColumnar; i++ {
		hasColumnar, err = f.isColumnar(ctx, snapshot.Files[i].Entry)
		if err != nil {
			return err
		}
	}
	hasRows := slices.ContainsFunc(texts, func(e storage.Entry) bool { return textio.Extension(e.Below) != ".json" })
	for _, e := range texts {
		if hasColumnar || hasRows && textio.Extension(e.Below) == ".json" {
			snapshot.Passed = append(snapshot.Passed, e.Path)
		} else {
			snapshot.Files = append(snapshot.Files, File{Entry: e})
		}
	}
	return nil
}

// ColumnarExtensions are those by which a file claims to be Parquet or Arrow.
var ColumnarExtensions = strings.Fields(".parquet .parq .pq .pqt .arrow .arrows .feather .ipc")

// isColumnar reports whether a file is Parquet or Arrow, by its name or its bytes. A result of batch beside its CSV does not count.
func (f folder) isColumnar(ctx context.Context, e storage.Entry) (columnar bool, err error) {
	columnar = slices.Contains(ColumnarExtensions, strings.ToLower(path.Ext(e.Path)))
	if e.Size < int64(len(arrowio.FileMagic)) {
		return columnar, nil
	}
	err = storage.Read(ctx, f.store, e.Object, func(file storage.File) error {
		footer, err := parquetio.ReadFooter(file, e.Size)
		if !errors.Is(err, fault.ErrData) {
			columnar = err == nil && footer.Metadata[spec.FooterKey] == ""
			return err
		}
		head := make([]byte, len(arrowio.FileMagic))
		_, err = file.ReadAt(head, 0)
		columnar = columnar || bytes.HasPrefix(head, []byte(parquetio.Magic)) || arrowio.HasMagic(head)
		return err
	})
	return columnar, err
}

// otherKinds are extensions of files that lie beside data, and of copies in progress. Any other file is opened to see what it is.
var otherKinds = strings.Fields(`.avro .bak .crc .crdownload .download .filepart .gif .gstmp .h5 .hdf5 .html .incomplete .inprogress
	.ipynb .jpeg .jpg .lock .log .md .mp4 .npy .npz .orc .part .partial .pdf .pickle .pkl .png .pt .py .sh .sql
	.tar .tmp .toml .txt .xml .yaml .yml .zip`)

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
