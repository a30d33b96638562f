package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack has the disk take a range of a file now, so that the final sync has little to wait for.
// It is only a hint: that sync reports any failure.
func startWriteBack(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
