package ledger

import (
	"context"
	"path"

	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// goneFiles holds the files that an update has read and that are no longer listed, to know them under another name.
// Small files can be equal by chance, so one that has moved must also keep its version or its own name.
type goneFiles map[likeness][]*goneFile

type likeness struct {
	size                  int64
	sample, version, name string
}

type goneFile struct {
	*sink.Source
	found bool
}

func (g goneFiles) add(s *sink.Source) {
	file := &goneFile{Source: s}
	byVersion := likeness{s.Size, s.Sample, s.Version, ""}
	byName := likeness{s.Size, s.Sample, "", path.Base(s.Location())}
	g[byVersion] = append(g[byVersion], file)
	if s.Sample != "" {
		g[byName] = append(g[byName], file)
	}
}

// take returns a file that the object seems to be, or nil. It returns each only once.
func (g goneFiles) take(ctx context.Context, store storage.Store, o storage.Object, sample string) *sink.Source {
	for _, like := range []likeness{{o.Size, sample, o.Version, ""}, {o.Size, sample, "", path.Base(o.URL)}, {o.Size, "", o.Version, ""}} {
		for len(g[like]) > 0 && g[like][0].found {
			g[like] = g[like][1:]
		}
		for _, file := range g[like] {
			completeSample(ctx, store, file.Source)
			if !file.found && (file.Sample == "" || file.Sample == sample) {
				file.found = true
				return file.Source
			}
		}
	}
	return nil
}

// sample is a checksum of a local file, or of parts all over a large one. In S3 the version tells of the contents already.
func sample(ctx context.Context, store storage.Store, object storage.Object) (string, error) {
	const parts, partSize = 16, 4 << 10
	if storage.Remote(object.URL) {
		return "", nil
	}
	data := make([]byte, min(object.Size, parts*partSize))
	err := storage.Read(ctx, store, object, func(file storage.File) (err error) {
		if object.Size == int64(len(data)) {
			_, err = file.ReadAt(data, 0)
			return err
		}
		for i := int64(0); i < parts && err == nil; i++ {
			_, err = file.ReadAt(data[i*partSize:][:partSize], (object.Size-partSize)*i/(parts-1))
		}
		return err
	})
	return sink.Checksum(data), err
}

// completeSample gives a source its sample, if it has none and the file is still as it was read.
func completeSample(ctx context.Context, store storage.Store, s *sink.Source) {
	if s.Sample != "" {
		return
	}
	if sum, err := sample(ctx, store, storage.Object{URL: s.Location(), Size: s.Size, Version: s.Version}); err == nil {
		s.Sample = sum
	}
}
