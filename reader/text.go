package reader

import (
	"io"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/naming"
	"github.com/mcbatch/mcbatch/internal/textio"
)

const (
	// textBlockSize is how much text a worker gets at a time.
	textBlockSize = 2 << 20
	// textRowSize is a guess at the bytes that a row takes, by which small files are joined into tasks.
	textRowSize = 32
)

// textSource is a file of CSV or JSON lines. A split is all of it, or the block in its Data.
type textSource struct {
	oneGroup
	file *textio.File

	// The rest is set once the types of all the log's text are known.
	log *textLog
	// columns has the index of each field in the log's schema.
	columns []int
	fields  []column.Field
	// seen, if not nil, lists the members that the examined lines of a JSON file have.
	seen []string
}

func openText(c *candidate) (Source, error) {
	if textio.Extension(c.Path) == "" {
		return nil, nil
	}
	head, err := c.head()
	if err != nil || isLFSPointer(head) {
		return nil, err
	}
	file, err := textio.Open(sequential(c, c.Size, tailSize), c.Path)
	if err != nil {
		return nil, err
	}
	source := &textSource{oneGroup: oneGroup{c.Size}, file: file}
	for _, name := range file.Header {
		source.fields = append(source.fields, column.Field{Name: name})
	}
	return source, nil
}

func (t *textSource) Fields() []column.Field { return t.fields }

func (t *textSource) Groups() []int64 {
	if t.file.Empty {
		return nil
	}
	return t.oneGroup.Groups()
}

// Splits leaves a file to one worker if the others have files of their own, as then they also read and decompress in parallel.
func (t *textSource) Splits(r Request) []Split {
	if r.Workers == 1 || t.size < textBlockSize/8 || t.size*4*int64(r.Workers) <= t.log.size {
		return []Split{{Values: t.size / textRowSize, Bytes: t.size, Extents: []Extent{{0, t.size}}}}
	}
	return []Split{{Bytes: t.size, Stream: t.stream}}
}

func (t *textSource) stream(file io.Reader, yield func(Split) bool) error {
	counted := &io.LimitedReader{R: file, N: t.size}
	unread := t.size
	return t.file.Blocks(counted, textBlockSize, func(b *textio.Block) bool {
		split := Split{FirstRow: b.Row, Data: b, Bytes: unread - counted.N, Release: b.Release}
		unread = counted.N
		return yield(split)
	})
}

func (t *textSource) NewDecoder() Decoder { return new(textDecoder) }

type textDecoder struct{ textio.Decoder }

func (d *textDecoder) Decode(r Read, use BatchFunc) error {
	t := r.Source.(*textSource)
	d.Select(t.log.schema, t.columns, r.Columns)
	d.Matters = func(object, name string) bool {
		return slices.ContainsFunc(r.Columns, func(c int) bool { return affects(object, name, t.fields[c]) }) || naming.MayTakeRole(name)
	}
	if block, streamed := r.Splits[0].Data.(*textio.Block); streamed {
		return d.Decoder.Decode(t.file, block, use)
	}
	var decodeErr error
	err := t.file.Blocks(sequential(r.File, t.size, r.ReadAhead), textBlockSize, func(b *textio.Block) bool {
		defer b.Release()
		decodeErr = d.Decoder.Decode(t.file, b, use)
		return decodeErr == nil
	})
	if decodeErr != nil {
		return decodeErr
	}
	return err
}

// affects reports whether a JSON member that no sample showed could change how a field is read:
// as a part of the same struct, which may be a whole role, or as the field under a new name.
func affects(object, name string, f column.Field) bool {
	if object != "" {
		name = object + "." + name
	}
	return object != "" && strings.HasPrefix(object+".", f.Struct+".") || naming.AreSimilar(name, f.Name)
}
