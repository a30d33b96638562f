// Package s3test runs S3 servers on loopback for tests, and a proxy that makes them fail.
package s3test

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// What every server is set up with. Only a real MinIO checks the keys.
const (
	Bucket    = "logs"
	Region    = "us-east-1"
	AccessKey = "s3test-access"
	SecretKey = "s3test-secret"
)

// Server is an S3 server with an empty Bucket. It stops when its test ends.
type Server struct {
	URL string
	// Real says that this is MinIO and not the in-process fake.
	Real bool
	// PID is MinIO's process.
	PID int
	// Client goes straight to the server, for what the methods do not cover.
	Client *minio.Core
}

// Start runs the MinIO binary that MCBATCH_TEST_MINIO names, or else an in-process fake.
func Start(t testing.TB) *Server {
	t.Helper()
	if binary := os.Getenv("MCBATCH_TEST_MINIO"); binary != "" {
		url, pid := startMinIO(t, binary)
		server := connect(t, url, true)
		server.PID = pid
		return server
	}
	return connect(t, startFake(t), false)
}

func connect(t testing.TB, url string, isReal bool) *Server {
	t.Helper()
	transport, err := minio.DefaultTransport(false)
	must(t, err)
	t.Cleanup(transport.CloseIdleConnections)
	client, err := minio.NewCore(strings.TrimPrefix(url, "http://"), &minio.Options{
		Creds:     credentials.NewStaticV4(AccessKey, SecretKey, ""),
		Region:    Region,
		Transport: transport,
	})
	must(t, err)
	must(t, client.MakeBucket(t.Context(), Bucket, minio.MakeBucketOptions{}))
	return &Server{URL: url, Real: isReal, Client: client}
}

// Env returns KEY=value pairs that lead a client to this server. It empties
// every variable that could lead it anywhere else.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL,
		"AWS_ACCESS_KEY_ID=" + AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + SecretKey,
		"AWS_REGION=" + Region,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + s.URL,
		"AWS_ENDPOINT_URL_S3=",
		"AWS_ENDPOINT_URL_STS=",
		"AWS_SESSION_TOKEN=",
		"AWS_DEFAULT_REGION=",
		"AWS_PROFILE=",
		"AWS_DEFAULT_PROFILE=",
		"AWS_USE_DUALSTACK_ENDPOINT=",
		"AWS_CA_BUNDLE=",
		"AWS_ROLE_ARN=",
		"AWS_ROLE_SESSION_NAME=",
		"AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN=",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=",
	}
}

// Setenv sets Env in this process until the test ends.
func (s *Server) Setenv(t testing.TB) {
	t.Helper()
	for _, pair := range s.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Put stores data at key in Bucket.
func (s *Server) Put(t testing.TB, key string, data []byte) {
	t.Helper()
	options := minio.PutObjectOptions{DisableContentSha256: true}
	_, err := s.Client.PutObject(t.Context(), Bucket, key, bytes.NewReader(data), int64(len(data)), "", "", options)
	must(t, err)
}

// Get returns what Bucket holds at key, and fails the test if there is nothing.
func (s *Server) Get(t testing.TB, key string) []byte {
	t.Helper()
	body, _, _, err := s.Client.GetObject(t.Context(), Bucket, key, minio.GetObjectOptions{})
	must(t, err)
	data, err := io.ReadAll(body)
	must(t, err)
	must(t, body.Close())
	return data
}

// Delete removes key from Bucket.
func (s *Server) Delete(t testing.TB, key string) {
	t.Helper()
	must(t, s.Client.RemoveObject(t.Context(), Bucket, key, minio.RemoveObjectOptions{}))
}

// Upload copies every file below localDir to the same name below prefix.
func (s *Server) Upload(t testing.TB, localDir, prefix string) {
	t.Helper()
	files := os.DirFS(localDir)
	must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err == nil {
			s.Put(t, path.Join(prefix, name), data)
		}
		return err
	}))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("s3test: %v", err)
	}
}
