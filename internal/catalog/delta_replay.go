package catalog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcbatch/mcbatch/internal/storage"
)

// deltaAction is a line of a commit, or a row of a checkpoint. At most one member is set.
type deltaAction struct {
	Add      *deltaFile     `json:"add"`
	Remove   *deltaFile     `json:"remove"`
	Metadata *deltaMetadata `json:"metaData"`
	Protocol *deltaProtocol `json:"protocol"`
	Sidecar  *deltaFile     `json:"sidecar"`
}

type deltaFile struct {
	Path             string            `json:"path"`
	PartitionValues  map[string]string `json:"partitionValues"`
	Size             int64             `json:"size"`
	ModificationTime int64             `json:"modificationTime"`
	DeletionVector   deltaVector       `json:"deletionVector"`
}

type deltaVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         int64  `json:"offset"`
	SizeInBytes    int64  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

type deltaMetadata struct {
	Format struct {
		Provider string `json:"provider"`
	} `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
}

type deltaProtocol struct {
	MinReaderVersion int64    `json:"minReaderVersion"`
	ReaderFeatures   []string `json:"readerFeatures"`
}

// deltaKey tells logical files apart: a path with another deletion vector is another file.
type deltaKey struct {
	path, vector string
	offset       int64
}

func (f *deltaFile) key() deltaKey {
	return deltaKey{deltaPath(f.Path), f.DeletionVector.StorageType + f.DeletionVector.PathOrInlineDv, f.DeletionVector.Offset}
}

// deltaState is what the actions so far add up to.
type deltaState struct {
	protocol *deltaProtocol
	metadata *deltaMetadata
	live     map[deltaKey]*deltaFile
	sidecars []storage.Entry
}

func (s *deltaState) apply(_ storage.Entry, actions []deltaAction) error {
	for _, action := range actions {
		switch {
		case action.Add != nil:
			s.live[action.Add.key()] = action.Add
		case action.Remove != nil:
			delete(s.live, action.Remove.key())
		case action.Metadata != nil:
			s.metadata = action.Metadata
		case action.Protocol != nil:
			s.protocol = action.Protocol
		case action.Sidecar != nil:
			s.sidecars = append(s.sidecars, storage.Entry{Path: deltaPath(action.Sidecar.Path)})
		}
	}
	return nil
}

func (d delta) replay(ctx context.Context, table *Table, segment deltaSegment) (*deltaState, error) {
	state := &deltaState{live: map[deltaKey]*deltaFile{}}
	if err := inOrder(ctx, segment.checkpoint, d.readActions, state.apply); err != nil {
		return nil, err
	}
	// A sidecar always lies in the table's own _sidecars, however its path is spelled.
	readSidecar := func(ctx context.Context, sidecar storage.Entry) ([]deltaAction, error) {
		file, err := table.stat(ctx, d.store, deltaLog+"_sidecars/"+path.Base(sidecar.Path))
		if err != nil {
			return nil, err
		}
		return readCheckpoint(ctx, d.store, file)
	}
	if err := inOrder(ctx, slices.Clone(state.sidecars), readSidecar, state.apply); err != nil {
		return nil, err
	}
	return state, inOrder(ctx, segment.commits, d.readActions, state.apply)
}

func (d delta) readActions(ctx context.Context, file storage.Entry) ([]deltaAction, error) {
	if strings.HasSuffix(file.Path, ".parquet") {
		return readCheckpoint(ctx, d.store, file)
	}
	data, err := readAll(ctx, d.store, file.Object)
	if err != nil {
		return nil, err
	}
	actions, err := parseActions(data)
	if err != nil {
		return nil, damaged(file.Path, err)
	}
	return actions, nil
}

func parseActions(data []byte) ([]deltaAction, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var actions []deltaAction
	for {
		var action deltaAction
		err := json.UnmarshalDecode(decoder, &action)
		switch {
		case errors.Is(err, io.EOF) && actions == nil:
			return nil, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return actions, nil
		case err != nil:
			return nil, err
		}
		actions = append(actions, action)
	}
}
