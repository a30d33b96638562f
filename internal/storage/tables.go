package storage

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// tableFormat keeps deleted and replaced files beside the live ones. Only its log tells them apart.
type tableFormat struct {
	name string
	// folder lies at the table's root, and holds files whose names end in suffix.
	folder, suffix string
}

var tableFormats = []tableFormat{{"Delta", "_delta_log", ""}, {"Hudi", ".hoodie", ""}, {"Iceberg", "metadata", ".metadata.json"}}

// hudiPartition marks each partition of a Hudi table, whose folders need not be key=value.
const hudiPartition = ".hoodie_partition_metadata"

// formatOf names the format whose log holds the file, or is empty.
func formatOf(file string) string {
	if strings.HasPrefix(path.Base(file), hudiPartition) {
		return "Hudi"
	}
	for _, f := range tableFormats {
		if path.Base(path.Dir(file)) == f.folder && strings.HasSuffix(file, f.suffix) {
			return f.name
		}
	}
	return ""
}

// refuseTables looks for a table's log among the entries of a folder or glob, and beside the folders above them.
func refuseTables(ctx context.Context, store Store, input string, entries []Entry) error {
	if len(entries) == 0 || entries[0].Below == "" {
		return nil
	}
	for _, root := range possibleRoots(input, entries[0]) {
		for _, f := range tableFormats {
			log, err := store.List(ctx, root+"/"+f.folder+"/")
			// Whoever may read a partition need not be allowed to look above it.
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !denied(err) {
				return err
			}
			if err := refuseLogs(input, log); err != nil {
				return err
			}
		}
	}
	return refuseLogs(input, entries)
}

func refuseLogs(input string, entries []Entry) error {
	for _, e := range entries {
		if format := formatOf(e.Path); format != "" {
			return fault.Data("%s is in a table in the %s format, whose folder keeps deleted and replaced files; export its current snapshot to plain Parquet, or name its live files", input, format)
		}
	}
	return nil
}

// possibleRoots returns the folders that the listing has not covered, and that may be the root of a table with this entry.
// Between a root and its files lie only partitions, and Iceberg's data folder.
func possibleRoots(input string, e Entry) (roots []string) {
	folder := strings.TrimSuffix(e.Path, e.Below)
	if !Remote(input) {
		folder, _ = canonical(folder) // it has just been listed
	}
	if folder = strings.TrimSuffix(folder, "/"); isGlob(input) {
		roots = append(roots, folder)
	}
	for {
		parent, name := filepath.Split(folder)
		if parent == "s3://" || name != "data" && !strings.Contains(name, "=") {
			return roots
		}
		folder = strings.TrimSuffix(parent, "/")
		roots = append(roots, folder)
	}
}
