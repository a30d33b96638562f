package arrowio

import flatbuffers "github.com/google/flatbuffers/go"

// The offsets of fields in the tables of Arrow's File.fbs, Message.fbs and Schema.fbs, whose generated code the library keeps internal.
const (
	footerVersion, footerSchema, footerDictionaries, footerBatches                 = 4, 6, 8, 10
	messageKind, messageHeader, messageBodySize                                    = 6, 8, 10
	schemaEndianness, schemaFields, schemaMetadata                                 = 4, 6, 8
	fieldTypeKind, fieldType, fieldChildren, fieldMetadata                         = 8, 10, 14, 16
	batchRowCount, batchNodes, batchBuffers, batchCompression, batchVariadicCounts = 4, 6, 8, 10, 12
	durationUnit                                                                   = 4
	compressionCodec                                                               = 4
)

const (
	// durationKind is the number of the type Duration, and zstdCodec that of zstd. The only other codec is LZ4.
	durationKind = 18
	zstdCodec    = 1
	// The sizes of the structs Block, FieldNode and Buffer, and of the offset of a table.
	blockSize, nodeSize, bufferSize, offsetSize = 24, 16, 16, 4
	// messagePrefix is the size of the marker and the length before a message.
	messagePrefix = 8
)

func root(data []byte) flatbuffers.Table {
	return flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}
}

func member(parent flatbuffers.Table, field flatbuffers.VOffsetT) (table flatbuffers.Table) {
	parent.Union(&table, flatbuffers.UOffsetT(parent.Offset(field)))
	return table
}

// entries returns where each entry of a list lies, given their size. It panics at damage.
func entries(table flatbuffers.Table, field flatbuffers.VOffsetT, size int) (places []flatbuffers.UOffsetT) {
	at := flatbuffers.UOffsetT(table.Offset(field))
	for i := 0; at != 0 && i < table.VectorLen(at); i++ {
		if size*i > len(table.Bytes) {
			panic("a list has more entries than bytes for them")
		}
		places = append(places, table.Vector(at)+flatbuffers.UOffsetT(size*i))
	}
	return places
}
