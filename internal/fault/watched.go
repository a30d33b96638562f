package fault

import "io"

// WatchedFile keeps the error of a read that failed. That tells a failure of storage from damage, which the errors of a decoder do not.
type WatchedFile struct {
	io.ReaderAt
	Err error
}

// ReadAt implements io.ReaderAt.
func (w *WatchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if err != nil {
		w.Err = err
	}
	return n, err
}
