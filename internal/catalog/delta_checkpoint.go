package catalog

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/storage"
)

// checkpointColumns leaves out the statistics, which are most of a checkpoint, and the removed files, which only vacuum needs.
var checkpointColumns = []string{
	"add.path", "add.size", "add.modificationTime", "add.partitionValues.key", "add.partitionValues.value",
	"add.deletionVector.storageType", "add.deletionVector.pathOrInlineDv", "add.deletionVector.offset",
	"add.deletionVector.sizeInBytes", "add.deletionVector.cardinality",
	"metaData.schemaString", "metaData.format.provider", "metaData.partitionColumns", "metaData.configuration.key", "metaData.configuration.value",
	"protocol.minReaderVersion", "protocol.readerFeatures", "sidecar.path",
}

func readCheckpoint(ctx context.Context, store storage.Store, file storage.Entry) ([]deltaAction, error) {
	var actions []deltaAction
	err := scanParquet(ctx, store, file, checkpointColumns, func(r row) error {
		action := checkpointAction(r)
		if action != (deltaAction{}) {
			actions = append(actions, action)
		}
		return nil
	})
	return actions, err
}

func checkpointAction(r row) (action deltaAction) {
	switch {
	case r.has("add.path"):
		action.Add = &deltaFile{
			Path:             r.text("add.path"),
			Size:             r.integer("add.size"),
			ModificationTime: r.integer("add.modificationTime"),
			PartitionValues:  r.textMap("add.partitionValues.key", "add.partitionValues.value"),
			DeletionVector: deltaVector{
				StorageType:    r.text("add.deletionVector.storageType"),
				PathOrInlineDv: r.text("add.deletionVector.pathOrInlineDv"),
				Offset:         r.integer("add.deletionVector.offset"),
				SizeInBytes:    r.integer("add.deletionVector.sizeInBytes"),
				Cardinality:    r.integer("add.deletionVector.cardinality"),
			},
		}
	case r.has("metaData.schemaString"):
		action.Metadata = &deltaMetadata{
			SchemaString:     r.text("metaData.schemaString"),
			PartitionColumns: r.texts("metaData.partitionColumns"),
			Configuration:    r.textMap("metaData.configuration.key", "metaData.configuration.value"),
		}
		action.Metadata.Format.Provider = r.text("metaData.format.provider")
	case r.has("protocol.minReaderVersion"):
		action.Protocol = &deltaProtocol{r.integer("protocol.minReaderVersion"), r.texts("protocol.readerFeatures")}
	case r.has("sidecar.path"):
		action.Sidecar = &deltaFile{Path: r.text("sidecar.path")}
	}
	return action
}
