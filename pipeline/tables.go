package pipeline

import "github.com/mcbatch/mcbatch/reader"

// noteSnapshots says what was read of each table, so that the job can be repeated with --snapshot.
func noteSnapshots(ws *workspace, listing *reader.Listing) {
	for _, table := range listing.Tables {
		switch {
		case table.Guessed != "":
			ws.note("read snapshot %s of the Iceberg table by its newest metadata file, %s; only its catalog knows whether that was committed", table.Snapshot, table.Guessed)
		case table.Snapshot != "":
			ws.note("read snapshot %s of the %s table %s", table.Snapshot, table.Format, table.Root)
		}
	}
}
