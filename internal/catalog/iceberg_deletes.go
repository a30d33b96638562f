package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// icebergDeletes finds the deletes that apply to a data file.
type icebergDeletes struct {
	// vectors and byFile are keyed by the one data file that they concern.
	vectors     map[string]sequenced[*deletionVector]
	byFile      map[string][]sequenced[*positionFile]
	byPartition map[*Partition][]sequenced[*positionFile]
	// equality has the path of the newest file of equality deletes. The key nil stands for every partition.
	equality map[*Partition]sequenced[string]
}

// sequenced is deletes with the sequence number of their commit.
type sequenced[T any] struct {
	deletes  T
	sequence int64
}

func newIcebergDeletes() icebergDeletes {
	return icebergDeletes{
		vectors:     map[string]sequenced[*deletionVector]{},
		byFile:      map[string][]sequenced[*positionFile]{},
		byPartition: map[*Partition][]sequenced[*positionFile]{},
		equality:    map[*Partition]sequenced[string]{},
	}
}

func (d *icebergDeletes) addVector(dataFile string, sequence int64, vector *deletionVector) {
	if sequence >= d.vectors[dataFile].sequence {
		d.vectors[dataFile] = sequenced[*deletionVector]{vector, sequence}
	}
}

func (d *icebergDeletes) addEquality(path string, sequence int64, partition *Partition) {
	if !partition.isSplit {
		partition = nil
	}
	if sequence > d.equality[partition].sequence {
		d.equality[partition] = sequenced[string]{path, sequence}
	}
}

func (d *icebergDeletes) addPositions(entry *manifestEntry, partition *Partition, file *positionFile) {
	file.lower = pathBound(entry.File.Lower)
	file.upper = pathBound(entry.File.Upper)
	only := entry.File.Referenced
	if only == "" && file.lower == file.upper {
		only = file.lower
	}
	deletes := sequenced[*positionFile]{file, *entry.Sequence}
	if only != "" {
		d.byFile[only] = append(d.byFile[only], deletes)
	} else {
		d.byPartition[partition] = append(d.byPartition[partition], deletes)
	}
}

// pathBound returns the bound of a file of position deletes on the paths in it, or "".
func pathBound(bounds []bound) string {
	const filePathField = 2147483546
	for _, b := range bounds {
		if b.Field == filePathField {
			return string(b.Value)
		}
	}
	return ""
}

func (d *icebergDeletes) of(data icebergDataFile) ([]deleteSet, error) {
	for _, partition := range []*Partition{nil, data.partition} {
		equality := d.equality[partition]
		if data.sequence < equality.sequence {
			return nil, fault.Data("%s holds equality deletes, which batch does not apply; compact the table first, as Spark's rewrite_data_files does", equality.deletes)
		}
	}
	// A deletion vector includes the position deletes before it.
	if vector, ok := d.vectors[data.path]; ok && data.sequence <= vector.sequence {
		return []deleteSet{vector.deletes}, nil
	}
	var sets []deleteSet
	for _, candidates := range [][]sequenced[*positionFile]{d.byFile[data.path], d.byPartition[data.partition]} {
		for _, c := range candidates {
			if data.sequence <= c.sequence && c.deletes.mayName(data.path) {
				sets = append(sets, positions{c.deletes, data.path})
			}
		}
	}
	// Manifests are rewritten in any order, and the file's version must not change with that.
	slices.SortFunc(sets, func(a, b deleteSet) int { return strings.Compare(a.String(), b.String()) })
	return sets, nil
}

// positionFile is a Parquet file of position deletes. It is read once, for all the data files that it names.
type positionFile struct {
	store        storage.Store
	table        *Table
	path         string
	lower, upper string

	mutex  sync.Mutex
	byPath map[string]*roaring64.Bitmap
}

func (f *positionFile) mayName(path string) bool {
	return f.lower <= path && (f.upper == "" || path <= f.upper)
}

// positions is the part of a positionFile that concerns one data file.
type positions struct {
	*positionFile
	dataFile string
}

func (p positions) String() string { return p.path }

func (p positions) rows(ctx context.Context) (*roaring64.Bitmap, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.byPath != nil {
		return p.byPath[p.dataFile], nil
	}
	file, err := p.table.stat(ctx, p.store, p.path)
	if err != nil {
		return nil, err
	}
	byPath := map[string]*roaring64.Bitmap{}
	err = scanParquet(ctx, p.store, file, []string{"file_path", "pos"}, func(r row) error {
		path := r.text("file_path")
		if path == "" || !r.has("pos") {
			return damaged(file.Path, errors.New("a row lacks file_path or pos"))
		}
		if byPath[path] == nil {
			byPath[path] = roaring64.New()
		}
		byPath[path].Add(uint64(r.integer("pos")))
		return nil
	})
	if err != nil {
		return nil, err
	}
	p.byPath = byPath
	return byPath[p.dataFile], nil
}
