package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

func (d disk) List(ctx context.Context, input string) ([]Entry, error) {
	object, err := d.Stat(ctx, input)
	switch {
	case err == nil:
		return []Entry{{Object: object, Path: input}}, nil
	case errors.Is(err, errFolder):
		return walk(ctx, wholeFolder(input))
	case errors.Is(err, errNoFile) && isGlob(input):
		return walkGlob(ctx, input)
	}
	return nil, err
}

func (disk) Find(ctx context.Context, query Query) ([]Entry, error) {
	folder, start := filepath.Split(query.Prefix)
	children, err := os.ReadDir(folder + ".")
	if absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, at(query.Prefix, err)
	}
	canonicalFolder, err := canonical(folder)
	if err != nil {
		return nil, at(query.Prefix, err)
	}
	var entries []Entry
	for _, child := range children {
		name := child.Name()
		if !strings.HasPrefix(name, start) || name <= query.After {
			continue
		}
		s := lstat(filepath.Join(canonicalFolder, name))
		if child.Type()&fs.ModeSymlink != 0 {
			s = followLink(s.path)
		}
		if s.err != nil && !absent(s.err) {
			return nil, at(folder+name, s.err)
		}
		if s.err == nil && s.info.Mode().IsRegular() {
			entries = append(entries, Entry{Object: diskObject(s.path, s.info), Path: folder + name, Below: name})
		}
		if query.Limit > 0 && len(entries) == query.Limit {
			break
		}
	}
	return entries, at(query.Prefix, ctx.Err())
}

func walkGlob(ctx context.Context, input string) ([]Entry, error) {
	glob, err := parseGlob(input)
	if err != nil {
		return nil, at(input, err)
	}
	if _, err := os.Stat(glob.folder + "."); absent(err) {
		return nil, at(input, errNoMatch)
	}
	entries, err := walk(ctx, glob)
	if err == nil && !anyPicked(entries) {
		return nil, at(input, errNoMatch)
	}
	return entries, err
}

// walk enters linked folders last, so that a folder is listed under its own name if it has one below the input.
func walk(ctx context.Context, selected selection) ([]Entry, error) {
	root, err := canonical(selected.folder)
	if err != nil {
		return nil, at(selected.folder, err)
	}
	w := walker{ctx: ctx, selection: selected, partitions: map[visit]int{}, pending: []route{{folders: []string{root}}}}
	for i := 0; i < len(w.pending); i++ {
		if err := w.enter(w.pending[i]); err != nil {
			return nil, err
		}
	}
	return w.entries, nil
}

// walker carries each folder's canonical path down, so that only links need resolving.
type walker struct {
	ctx context.Context
	selection
	entries []Entry
	// pending holds the root, and then the linked folders.
	pending []route
	// partitions is the largest number of key=value folders on a route by which a folder was entered.
	partitions map[visit]int
}

// route is a way from the input to a folder.
type route struct {
	// below is empty or ends in a slash.
	below string
	// folders has the canonical path of each folder on the way, and of the folder itself.
	folders []string
}

func (r route) folder() string { return r.folders[len(r.folders)-1] }

func (r route) to(name, folder string) route {
	return route{r.below + name + "/", append(slices.Clip(r.folders), folder)}
}

// visit is a canonical folder, and how far the glob has got on the way there.
type visit struct{ folder, progress string }

// isNew reports whether a route can add anything: files, or partition values for them.
// Folders that link to each other have more routes than could ever be walked.
func (w *walker) isNew(r route) bool {
	if slices.Index(r.folders, r.folder()) < len(r.folders)-1 {
		return false
	}
	key := visit{r.folder(), w.progress(r.below)}
	partitions := strings.Count(r.below, "=")
	most, visited := w.partitions[key]
	w.partitions[key] = max(most, partitions)
	return !visited || partitions > most
}

func (w *walker) enter(r route) error {
	if !w.isNew(r) {
		return nil
	}
	children, err := os.ReadDir(r.folder())
	if err != nil && !absent(err) {
		return at(r.folder(), err)
	}
	statuses := w.statAll(r, children)
	for i, child := range children {
		if err := w.ctx.Err(); err != nil {
			return at(r.folder(), err)
		}
		if err := w.add(r, child, statuses[i]); err != nil {
			return err
		}
	}
	return nil
}

// status is what Lstat says of a path. It is zero for one that the selection rules out.
type status struct {
	path string
	info fs.FileInfo
	err  error
}

func lstat(path string) status {
	info, err := os.Lstat(path)
	return status{path, info, err}
}

// statAll asks for many children at once, as that is most of the time that listing takes.
func (w *walker) statAll(r route, children []fs.DirEntry) []status {
	const maxLanes, laneChildren = 16, 128
	statuses := make([]status, len(children))
	lanes := min(len(children)/laneChildren+1, maxLanes)
	var group sync.WaitGroup
	for lane := range lanes {
		group.Go(func() {
			for i := lane; i < len(children) && w.ctx.Err() == nil; i += lanes {
				name := children[i].Name()
				if w.mayPickIn(r.below + name) {
					statuses[i] = lstat(filepath.Join(r.folder(), name))
				}
			}
		})
	}
	group.Wait()
	return statuses
}

func (w *walker) add(parent route, child fs.DirEntry, s status) error {
	below := parent.below + child.Name()
	if absent(s.err) {
		return nil // It was removed since the folder was read, as temporary files are.
	}
	isLink := child.Type()&fs.ModeSymlink != 0
	if isLink && s.path != "" {
		s = followLink(s.path)
	}
	unwanted := Hidden(below) || absent(s.err) && !w.picks(below) // Editors keep their locks as links to nowhere.
	switch {
	case s.path == "" || s.err != nil && unwanted:
		w.skip(below, child.IsDir() || isLink)
	case absent(s.err):
		return at(w.folder+below, missing("the symbolic link leads nowhere; mend or remove it"))
	case s.err != nil:
		return at(w.folder+below, s.err)
	case s.info.IsDir() && Hidden(below), !s.info.IsDir() && !w.picks(below):
		w.skip(below, s.info.IsDir())
	case s.info.IsDir() && isLink:
		w.pending = append(w.pending, parent.to(child.Name(), s.path))
	case s.info.IsDir():
		return w.enter(parent.to(child.Name(), s.path))
	case s.info.Mode().IsRegular():
		w.entries = append(w.entries, Entry{Object: diskObject(s.path, s.info), Path: w.folder + below, Below: below})
	}
	return nil
}

func (w *walker) skip(below string, mayBeFolder bool) {
	if mayBeFolder {
		below += "/"
	}
	w.entries = append(w.entries, Entry{Path: w.folder + below, Below: below, Skipped: true})
}

func followLink(link string) status {
	info, err := os.Stat(link)
	if err != nil {
		return status{path: link, err: err}
	}
	target, err := filepath.EvalSymlinks(link)
	if err != nil {
		return status{path: link, err: err}
	}
	return status{path: target, info: info}
}
