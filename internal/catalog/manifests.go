package catalog

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/mcbatch/mcbatch/internal/storage"
)

// marker is a kind of file by which a writer says which files in and below a folder count.
type marker struct {
	// prefixes start the paths of such files, from that folder.
	prefixes []string
	// atRoot says that the marker lies at the root of a partitioned tree, which may be above the input.
	atRoot bool
	// evenEmpty says that the marker is a folder that counts without any file in it.
	evenEmpty bool
	// read is given the files that have a prefix. It returns nil if they are not the writer's after all.
	read func(ctx context.Context, store storage.Store, folder string, found []storage.Entry) (manifest, error)
	// limit is how many files read needs; zero means all.
	limit int
}

// manifest reports whether a file counts, given its path from the marker's folder.
type manifest func(below string) bool

var markers = []marker{
	{prefixes: []string{deltaLog}, atRoot: true, read: refuseInsideDelta, limit: 1},
	{prefixes: []string{icebergMetadata}, atRoot: true, read: refuseInsideIceberg},
	{prefixes: []string{".hoodie/", ".hoodie_partition_metadata"}, atRoot: true, read: refuseHudi, limit: 1},
	{prefixes: []string{"_spark_metadata/"}, atRoot: true, evenEmpty: true, read: readSparkStream},
	{prefixes: []string{"_started_", "_committed_"}, read: readDatabricksCommits},
	{prefixes: []string{"state.json", "dataset_info.json"}, read: readHuggingFace},
	{prefixes: []string{"meta/info.json"}, read: skipLeRobotMetadata},
}

// manifests holds what the markers around a listing say.
type manifests struct {
	byFolder map[string][]manifest
	// canonical maps the folder of each listed file to its spelling without links.
	canonical map[string]string
}

// allow asks the manifest of every folder above a file, both as it was listed and where it really lies.
func (m *manifests) allow(file string) bool {
	if len(m.byFolder) == 0 {
		return true
	}
	folder, name := path.Split(file)
	for _, spelled := range []string{file, m.canonical[folder] + name} {
		for end := range len(spelled) {
			if end > 0 && spelled[end-1] != '/' {
				continue
			}
			for _, counts := range m.byFolder[spelled[:end]] {
				if !counts(spelled[end:]) {
					return false
				}
			}
		}
	}
	return true
}

// lookup is a folder in which a marker may lie.
type lookup struct {
	folder string
	marker *marker
}

// lookups is a set that keeps its order, so that a listing always fails with the same error.
type lookups struct {
	ordered []lookup
	// seen is true where the listing came across the marker, and false where it could not have.
	seen map[lookup]bool
}

func (l *lookups) add(folder string, m *marker, seen bool) {
	key := lookup{folder, m}
	before, known := l.seen[key]
	if !known {
		l.ordered = append(l.ordered, key)
	}
	l.seen[key] = before || seen
}

// addSeen adds the markers that a listed path runs through or ends in.
func (l *lookups) addSeen(e storage.Entry) {
	for start := len(e.Path) - len(e.Below); start < len(e.Path); start++ {
		if start > 0 && e.Path[start-1] != '/' {
			continue
		}
		rest := e.Path[start:]
		for i := range markers {
			for _, prefix := range markers[i].prefixes {
				if strings.HasPrefix(rest, prefix) || strings.HasSuffix(rest, "/") && strings.HasPrefix(prefix, rest) {
					l.add(e.Path[:start], &markers[i], true)
				}
			}
		}
	}
}

// belowRoot matches the folders that lie between a table's root and its files: partitions, Iceberg's data, and random prefixes.
var belowRoot = regexp.MustCompile(`=|^(data|[0-9A-Za-z]{2}|[01]{4}|[01]{8})$`)

// addAbove adds the roots that a canonical folder may lie below.
func (l *lookups) addAbove(folder string) {
	for {
		parent, name := path.Split(strings.TrimSuffix(folder, "/"))
		if parent == "s3://" || !belowRoot.MatchString(name) {
			return
		}
		folder = parent
		for i := range markers {
			if markers[i].atRoot {
				l.add(folder, &markers[i], false)
			}
		}
	}
}

// findManifests reads the markers in, beside and above what a folder or glob has listed.
func findManifests(ctx context.Context, store storage.Store, input string, entries []storage.Entry) (*manifests, error) {
	base := strings.TrimSuffix(entries[0].Path, entries[0].Below)
	canonicalBase, err := storage.CanonicalFolder(base)
	if err != nil {
		return nil, err
	}
	m := &manifests{byFolder: map[string][]manifest{}, canonical: map[string]string{}}
	wanted := lookups{seen: map[lookup]bool{}}
	wanted.addAbove(canonicalBase)
	// In S3, a glob sees only the keys that start as it does.
	if storage.Remote(input) && storage.WithSlash(input) != base {
		for i := range markers {
			wanted.add(base, &markers[i], false)
		}
	}
	for _, e := range entries {
		wanted.addSeen(e)
		folder, _ := path.Split(e.Path)
		if e.Skipped || m.canonical[folder] != "" {
			continue
		}
		m.canonical[folder], err = storage.CanonicalFolder(folder)
		if err != nil {
			return nil, err
		}
		if m.canonical[folder] != canonicalBase+folder[len(base):] { // A link leads here.
			wanted.addAbove(m.canonical[folder])
		}
	}
	read := func(ctx context.Context, l lookup) (manifest, error) { return l.read(ctx, store, wanted.seen[l]) }
	return m, inOrder(ctx, wanted.ordered, read, func(l lookup, found manifest) error {
		if found != nil {
			m.byFolder[l.folder] = append(m.byFolder[l.folder], found)
		}
		return nil
	})
}

func (l lookup) read(ctx context.Context, store storage.Store, seen bool) (manifest, error) {
	var found []storage.Entry
	for _, prefix := range l.marker.prefixes {
		entries, err := store.Find(ctx, storage.Query{Prefix: l.folder + prefix, Limit: l.marker.limit})
		// Whoever may read a partition need not be allowed to look above it.
		if err != nil && (seen || !storage.Denied(err)) {
			return nil, err
		}
		found = append(found, entries...)
	}
	if len(found) == 0 && (!seen || !l.marker.evenEmpty) {
		return nil, nil
	}
	return l.marker.read(ctx, store, l.folder, found)
}
