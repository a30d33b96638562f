package storage

import "errors"

func newS3(Config) (Store, error) { return nil, errors.New("S3 is not built yet") }
