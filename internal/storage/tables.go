package storage

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// tableFormat keeps deleted and replaced files beside the live ones. Only its log tells them apart.
type tableFormat struct {
	// folder lies at the table's root, and holds the files of the log.
	name, folder string
	files        *regexp.Regexp
}

var tableFormats = []tableFormat{
	{"Delta", "_delta_log", regexp.MustCompile(`.`)},
	{"Hudi", ".hoodie", regexp.MustCompile(`.`)},
	{"Iceberg", "metadata", regexp.MustCompile(`^(v\d+|\d+-[-0-9a-f]{36})(\.gz)?\.metadata\.json$|-m\d+\.avro$`)},
}

// hudiPartition marks each partition of a Hudi table, whose folders need not be key=value.
const hudiPartition = ".hoodie_partition_metadata"

// refuseTable returns an error if the file shows a table, and the folder that it shows to be in that table.
func refuseTable(file string) (folder string, err error) {
	const message = "%s shows a table in the %s format, whose folder keeps deleted and replaced files; export its current snapshot to plain Parquet, or name its live files"
	parent, name := path.Split(file)
	if strings.HasPrefix(name, hudiPartition) {
		return parent, fault.Data(message, file, "Hudi")
	}
	for _, f := range tableFormats {
		if path.Base(parent) == f.folder && f.files.MatchString(name) {
			return strings.TrimSuffix(parent, f.folder+"/"), fault.Data(message, file, f.name)
		}
	}
	return "", nil
}

// peeker returns the first names in a folder, or none if it is not there or may not be listed.
type peeker func(ctx context.Context, folder string) ([]string, error)

const peekedNames = 100

// refuseRoot looks for the log of a table in a folder, which ends in a slash.
func (peek peeker) refuseRoot(ctx context.Context, root string) error {
	for _, f := range tableFormats {
		names, err := peek(ctx, root+f.folder+"/")
		for i := 0; i < len(names) && err == nil; i++ {
			_, err = refuseTable(root + f.folder + "/" + names[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// belowRoot matches the folders that lie between a table's root and its files: partitions, Iceberg's data, and random prefixes.
var belowRoot = regexp.MustCompile(`=|^(data|[0-9A-Za-z]{2}|[01]{4}|[01]{8})$`)

// refuseAbove looks for a table that a folder, which ends in a slash, lies inside.
func (peek peeker) refuseAbove(ctx context.Context, folder string) (err error) {
	for err == nil {
		parent, name := path.Split(strings.TrimSuffix(folder, "/"))
		if parent == "s3://" || !belowRoot.MatchString(name) {
			break
		}
		folder, err = parent, peek.refuseRoot(ctx, parent)
	}
	return err
}
