package reader

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// PerFileID returns the flag and value that keep the ids of different files apart. They are empty for rows of lists without an id.
func PerFileID(r *Roles, stream bool) (flag, value string) {
	switch {
	case givenList(r.Episode):
		return "episode", FileColumn + "," + strings.Join(r.Episode, ",")
	case stream:
		return "stream", strings.Join(append([]string{FileColumn}, r.Stream...), ",")
	}
	return "", ""
}

// CheckCopies refuses a file of the log that has the same bytes as another listed file, where nothing in the rows would show that they repeat.
// The listing has the files of other shards and earlier updates too. Only files of equal size are read.
func (y *Layout) CheckCopies(ctx context.Context, listed []Entry) error {
	repeatsShow := y.HasOrder || y.HasStep && !y.Stream
	if y.Lists {
		repeatsShow = len(y.ID) > 0
	}
	var readsFolders bool
	for _, c := range y.columns {
		if y.log.Fields[c].Name == FileColumn {
			return nil
		}
		readsFolders = readsFolders || c >= y.log.fromPaths
	}
	if repeatsShow {
		return nil
	}
	own := map[string]bool{}
	for _, o := range y.log.Objects {
		own[o.URL] = o.From < o.To
	}
	suspects := make([]suspect, len(listed))
	for i, e := range listed {
		suspects[i] = suspect{Entry: e, own: own[e.URL], key: fingerprint{size: e.Size}}
		if readsFolders { // equal files in different partitions hold different rows
			suspects[i].key.folder = path.Dir(e.Name)
		}
	}
	suspects = withEqualKeys(suspects)
	for _, length := range []int64{4 << 10, 1 << 62} { // a few bytes tell most files apart
		if err := hashMiddles(ctx, y.log.store, suspects, length); err != nil {
			return err
		}
		suspects = withEqualKeys(suspects)
	}
	if len(suspects) == 0 {
		return nil
	}
	first := suspects[0]
	second := suspects[1+slices.IndexFunc(suspects[1:], func(s suspect) bool { return s.key == first.key })]
	finding := fault.Finding{
		What: "identical files, whose rows would count twice", Count: int64(len(suspects)), Example: first.Path + " and " + second.Path,
		Advice: "remove the copy", Flag: "on-repeat", Choices: []string{episode.Keep},
	}
	if len(y.ID) > 0 && !y.needs.Recalled {
		flag, value := PerFileID(&y.Roles, y.Stream)
		finding.Advice += "; if each id goes on from one to the other, use --on-repeat keep"
		finding.Flag = flag
		finding.Choices = []string{value}
	}
	return fault.Found(finding)
}

// suspect is a file that may be a copy.
type suspect struct {
	Entry
	// own says that this job reads it.
	own bool
	key fingerprint
}

type fingerprint struct {
	size   int64
	folder string
	hash   xxh3.Uint128
}

// withEqualKeys keeps the files that share their key with another, if the job reads one of them.
func withEqualKeys(suspects []suspect) []suspect {
	counts := map[fingerprint]int{}
	read := map[fingerprint]bool{}
	for _, s := range suspects {
		counts[s.key]++
		read[s.key] = read[s.key] || s.own
	}
	return slices.DeleteFunc(suspects, func(s suspect) bool { return counts[s.key] < 2 || !read[s.key] })
}

// hashMiddles hashes up to that many bytes from the middle of each file.
func hashMiddles(ctx context.Context, store storage.Store, suspects []suspect, length int64) error {
	const parallel, chunk = 32, 1 << 20
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i := range suspects {
		s := &suspects[i]
		n := min(length, s.Size)
		group.Go(func() error {
			return storage.Read(ctx, store, s.Object, func(file storage.File) error {
				hasher := xxh3.New()
				_, err := io.CopyBuffer(hasher, io.NewSectionReader(file, (s.Size-n)/2, n), make([]byte, min(n, chunk)))
				s.key.hash = hasher.Sum128()
				return err
			})
		})
	}
	return group.Wait()
}
