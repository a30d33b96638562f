package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

func walkGlob(ctx context.Context, input string) ([]Entry, error) {
	glob, err := parseGlob(input)
	if err != nil {
		return nil, at(input, err)
	}
	if _, err := os.Stat(glob.folder + "."); absent(err) {
		return nil, at(input, errNoMatch)
	}
	entries, err := walk(ctx, glob)
	if err == nil && len(entries) == 0 {
		return nil, at(input, errNoMatch)
	}
	return entries, err
}

func walk(ctx context.Context, selected selection) ([]Entry, error) {
	root, err := canonical(selected.folder)
	if err != nil {
		return nil, at(selected.folder, err)
	}
	if err := peeker(peekDisk).refuseAbove(ctx, root); err != nil {
		return nil, err
	}
	w := walker{ctx: ctx, selection: selected}
	if err := w.enter(root, "", nil); err != nil {
		return nil, err
	}
	return w.entries, nil
}

// walker carries each folder's canonical path down, so that only links need resolving.
type walker struct {
	ctx context.Context
	selection
	entries []Entry
}

// enter visits a folder, unless a link has led back to one of those above it.
// below is empty or ends in a slash.
func (w *walker) enter(folder, below string, above []string) error {
	if slices.Contains(above, folder) {
		return nil
	}
	above = append(above, folder)
	children, err := os.ReadDir(folder)
	if err != nil && !absent(err) {
		return at(folder, err)
	}
	statuses := w.statAll(folder, below, children)
	for i, child := range children {
		if err := w.ctx.Err(); err != nil {
			return at(folder, err)
		}
		if err := w.checkNoTable(folder, child.Name()); err != nil {
			return err
		}
		if err := w.visit(statuses[i], below+child.Name(), above); err != nil {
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

// statAll asks for many children at once, as that is most of the time that listing takes.
func (w *walker) statAll(folder, below string, children []fs.DirEntry) []status {
	const maxLanes, laneChildren = 16, 128
	statuses, lanes := make([]status, len(children)), min(len(children)/laneChildren+1, maxLanes)
	var group sync.WaitGroup
	for lane := range lanes {
		group.Go(func() {
			for i := lane; i < len(children) && w.ctx.Err() == nil; i += lanes {
				if s, name := &statuses[i], children[i].Name(); w.mayPickIn(below + name) {
					s.path = filepath.Join(folder, name)
					s.info, s.err = os.Lstat(s.path)
				}
			}
		})
	}
	group.Wait()
	return statuses
}

// checkNoTable looks at a folder's child, which the selection need not pick.
func (w *walker) checkNoTable(folder, child string) error {
	if slices.ContainsFunc(tableFormats, func(f tableFormat) bool { return f.folder == child }) {
		return peeker(peekDisk).refuseRoot(w.ctx, folder+"/")
	}
	_, err := refuseTable(folder + "/" + child)
	return err
}

func peekDisk(_ context.Context, folder string) (names []string, _ error) {
	// Opening "folder/" fails at once unless that is a folder.
	if opened, err := os.Open(folder); err == nil {
		names, _ = opened.Readdirnames(peekedNames)
		_ = opened.Close()
	}
	return names, nil
}

func (w *walker) visit(s status, below string, above []string) error {
	path, info, err := s.path, s.info, s.err
	if path == "" || absent(err) {
		return nil // The latter was removed since the folder was read, as temporary files are.
	}
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if info, err = os.Stat(path); err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil && info.IsDir() {
			err = peeker(peekDisk).refuseAbove(w.ctx, path)
		}
	}
	switch {
	case absent(err) && (Hidden(below) || !w.picks(below)):
		return nil // Editors keep their locks as hidden links to nowhere.
	case absent(err):
		return at(w.folder+below, missing("the symbolic link leads nowhere; mend or remove it"))
	case err != nil:
		return at(w.folder+below, err)
	case info.IsDir():
		return w.enter(path, below+"/", above)
	case info.Mode().IsRegular() && w.picks(below):
		w.entries = append(w.entries, Entry{diskObject(path, info), w.folder + below, below})
	}
	return nil
}
