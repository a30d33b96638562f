package reader

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/logtest"
)

func unpack(t *testing.T, archive, folder string) {
	file, err := os.Open(archive)
	noError(t, err)
	defer file.Close()
	unzipped, err := zstd.NewReader(file)
	noError(t, err)
	defer unzipped.Close()
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		noError(t, err)
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			continue
		}
		data, err := io.ReadAll(files)
		noError(t, err)
		path := filepath.Join(folder, header.Name)
		noError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		noError(t, os.WriteFile(path, data, 0o666))
	}
}

// TestPublicDeltaTables reads the test tables of delta-io/delta-kernel-rs.
func TestPublicDeltaTables(t *testing.T) {
	folder := t.TempDir() + "/"
	archives, err := filepath.Glob(logtest.Public(t, "tables", "delta", "*", "*.tar.zst"))
	noError(t, err)
	for _, archive := range archives {
		unpack(t, archive, folder)
	}
	noError(t, os.CopyFS(folder, os.DirFS(logtest.Public(t, "tables", "delta", "data"))))
	answers, err := filepath.Glob(folder + "*/expected")
	noError(t, err)
	if len(answers) != 68 {
		t.Fatalf("%d tables have their rows beside them, want 68", len(answers))
	}
	zoneless := map[string]string{
		"data-reader-partition-values": "as_timestamp", "kernel-timestamp-int96": "part", "kernel-timestamp-pst": "part",
		"kernel-timestamp-timestamp_micros": "part", "kernel-timestamp-timestamp_millis": "part",
	}
	onDiskAndInS3(t, folder, func(t *testing.T, root string) {
		for _, answer := range answers {
			name := filepath.Base(filepath.Dir(answer))
			want, err := listQuery{input: answer}.rows(t)
			noError(t, err)
			query := listQuery{input: root + name + "/delta"}
			if part := zoneless[name]; part != "" {
				if _, err := query.rows(t); err == nil || !strings.Contains(err.Error(), "--type "+part+"=timestamp") {
					t.Errorf("%s: got %v, want a refusal", name, err)
				}
				query.types = map[string]string{part: "timestamp"}
			}
			if name == "data-reader-partition-values" { // It was written in Pacific time, and not in UTC.
				for i := range want {
					want[i] = strings.Replace(want[i], "T18:11:11Z", "T11:11:11Z", 1)
				}
			}
			got, err := query.rows(t)
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: %v\n got %.600s\nwant %.600s", name, err, strings.Join(got, "; "), strings.Join(want, "; "))
			}
		}
		for table, want := range map[string]int{
			"basic_partitioned": 6, "table-with-dv-small": 8, "with-short-dv": 7, "type-widening": 2, "cdf-table-data-change": 10, "cdf-table-with-dv": 10,
			"cdf-table-with-cdc-and-dvs": 5, "compacted-log-files-table": 5, "partition_cm/id": 0, "partition_cm/name": 0, "partition_cm/none": 0,
			"canonicalized-paths-*/delta": 0, "hive/delta/deltatbl-[cdins]*": 10, "hive/delta/*-partitioned": 10, "hive/delta/*-prune": 5, "hive/delta/*-map-*": 1,
			"v2-checkpoints-*-with-last-checkpoint": 10, "v2-checkpoints-*-with-sidecars": 1233, "v2-checkpoints-*-without-sidecars": 11, "v2-classic-*-json": 20, "v2-classic-*-parquet": 20,
			"no-delta-log-folder/delta": 20,
		} {
			matches, _ := filepath.Glob(folder + table)
			if len(matches) == 0 {
				t.Errorf("there is no table %s", table)
			}
			for _, match := range matches {
				rows, err := listQuery{input: root + strings.TrimPrefix(match, folder)}.rows(t)
				if err != nil || len(rows) != want {
					t.Errorf("%s has %d rows, want %d: %v", match, len(rows), want, err)
				}
			}
		}
		for table, cause := range map[string]string{
			"300k-add-files-100-col-partitioned":                                   "it is missing",
			"checkpoint/delta":                                                     "it is missing",
			"delete-re-add-same-file-different-transactions/delta":                 "bar: the table lists this file",
			"log-replay-special-characters-b/delta":                                "special p@#h: the table lists this file",
			"data-reader-absolute-paths-escaped-chars/delta":                       "no metaData",
			"update-deleted-directory/delta":                                       "no metaData",
			"deltalog-commit-info/delta":                                           "its schema",
			"deltalog-invalid-protocol-version/delta":                              "version 99",
			"deltalog-state-reconstruction-from-checkpoint-missing-metadata/delta": "no metaData",
			"deltalog-state-reconstruction-from-checkpoint-missing-protocol/delta": "no protocol",
			"deltalog-state-reconstruction-without-metadata/delta":                 "no metaData",
			"deltalog-state-reconstruction-without-protocol/delta":                 "no protocol",
			"versions-not-contiguous/delta":                                        "lacks commit 1",
		} {
			_, err := listQuery{input: root + table}.rows(t)
			wantFault(t, err, fault.ErrData, cause)
		}
		listQuery{input: root + "table-with-dv-small"}.wantRows(t, "value", "1; 2; 3; 4; 5; 6; 7; 8")
		listQuery{input: root + "table-with-dv-small", snapshot: "0"}.wantRows(t, "value", "0; 1; 2; 3; 4; 5; 6; 7; 8; 9")
		listQuery{input: root + "basic_partitioned", where: "letter == 'a'"}.wantRows(t, "letter number", "a 1; a 4")
	})
}

// TestPublicIcebergTables reads the test tables of duckdb/duckdb-iceberg.
func TestPublicIcebergTables(t *testing.T) {
	folder := logtest.Public(t, "tables", "iceberg", "data", "persistent") + "/"
	onDiskAndInS3(t, folder, func(t *testing.T, root string) {
		const merch = "iceberg_v1_repro/repro/merch_v1"
		for _, c := range []struct{ table, columns, rows string }{
			{"big_query_error", "id name created_at", "1 Alice 2024-01-01T10:00:00; 2 Bob 2024-02-01T11:30:00"},
			{"column_mapping/warehouse/default.db/my_table", "id name attributes.key attributes.value scores profile.verified",
				"1 Alice [height, weight] [5.5, 130] [85, 90] true; 2 Bob [height, weight] [6.0, 180] [78, 82, 88] false; 3 Charlie [height, weight] [5.8, 160] [92] true"},
			{"iceberg_v1_deprecated/default/legacy_v1", "id category amount", "1 alpha 10; 2 beta 20; 3 alpha null"},
			{merch, "id league", "2 nba; 3 mlb; 4 nhl; 6 nba"},
			{merch + "/metadata/00003-8d01e4aa-d143-49c9-898e-b5e477577b70.metadata.json", "id league", "2 nba; 3 mlb; 4 nhl; 6 nba"},
			{"legacy_bare_deletion_vector/warehouse/default/legacy_bare_deletion_vector", "id source", "1 legacy; 3 legacy"},
			{"add_columns_with_defaults/default.db/add_columns_with_defaults",
				"col_boolean col_integer col_long col_float col_double col_decimal col_date col_time col_timestamp col_timestamptz col_string col_fixed col_binary",
				"false 453243 328725092345834 23.34342 23.343424523423433 3423434.23 0011-03-05 12:06:45 0011-03-05T12:06:45 2023-05-15T14:30:45Z World 0x8000800080 0x800080" +
					strings.Repeat("; true 342342 -9223372036854775808 0.34234 0.342343242342342 12345.00 2003-10-20 00:00:00.012345 1970-01-01T00:00:00.012345 1970-01-01T00:00:00.012345Z HELLO 0x010203ff03 0x0102", 2)},
		} {
			listQuery{input: root + c.table}.wantRows(t, c.columns, c.rows)
			_, err := listQuery{input: root + c.table}.rows(t)
			noError(t, err)
		}
		for _, table := range []string{"mytable", "mytable_partitioned"} {
			_, err := listQuery{input: root + "equality_deletes/warehouse/mydb/" + table}.rows(t)
			wantFault(t, err, fault.ErrData, "equality deletes")
		}
		if root != folder {
			_, err := listQuery{input: root + "partition_bool"}.rows(t)
			wantFault(t, err, fault.ErrData, "has another size")
		}
	})

	// The data files of the rest were rewritten after their sizes had been recorded.
	for _, c := range []struct{ table, where, rows string }{
		{"partition_bool", "", "false 67890; true 12345"},
		{"partition_bool", "partition_col", "true 12345"},
		{"partition_integer", "", "1337 67890; 42 12345"},
		{"partition_integer", "partition_col == 42", "42 12345"},
		{"partition_double", "", "2.7182817 67890; 3.1415927 12345"}, // Despite its name, it holds floats.
		{"partition_decimal_integer", "", "1.2300 67890; 1234.5432 111213; 42.5630 12345"},
		{"partition_decimal_integer", "partition_col == 42.5630", "42.5630 12345"},
		{"partition_timestamptz/default.db/partition_timestamptz", "", "2023-05-15T14:30:45Z 12345; 2023-08-22T09:15:20Z 67890"},
	} {
		listQuery{input: folder + c.table, where: c.where}.wantRows(t, "partition_col user_id", c.rows)
	}
	listQuery{input: folder + "hive_partitioned_table"}.wantRows(t, "event_date user_id event_type",
		"2024-01-01 12345 click; 2024-01-02 67890 purchase; 2024-01-03 13579 view; 2024-01-03 24680 click; 2024-01-04 86420 view; 2024-01-04 97531 purchase")
	listQuery{input: folder + "hive_partitioned_table", where: "event_date == '2024-01-02'"}.wantRows(t, "user_id", "67890")

	const first, second = "6597550917742534971", "2651609110244230974"
	for _, c := range []struct {
		version, snapshot, column string
		nulls                     int
	}{{"3", first, "b", 0}, {"3.1", first, "b", 10000}, {"3.2", first, "a", 10000}, {"4", first, "b", 0}, {"4.1", first, "b", 10000}, {"7", second, "b", 10000}} {
		rows, err := listQuery{input: folder + "name_mapping/warehouse_1/mydb/t1/metadata/v" + c.version + ".metadata.json", snapshot: c.snapshot}.rows(t, c.column)
		noError(t, err)
		if nulls := strings.Count(strings.Join(rows, " "), "null"); len(rows) != 10000 || nulls != c.nulls {
			t.Errorf("version %s has %d nulls in %d rows, want %d in 10000", c.version, nulls, len(rows), c.nulls)
		}
	}
}
