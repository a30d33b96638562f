package s3test

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"
)

func startMinIO(t testing.TB, binary string) (url string, pid int) {
	t.Helper()
	address := FreeAddress(t)
	var log bytes.Buffer
	process := exec.Command(binary, "server", t.TempDir(), "--address", address, "--quiet")
	process.Stdout, process.Stderr = &log, &log
	process.Env = []string{
		"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"),
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off",
	}
	must(t, process.Start())
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	stop := func() {
		_ = process.Process.Kill()
		<-exited
	}
	t.Cleanup(stop)

	url = "http://" + address
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case <-exited:
			t.Fatalf("s3test: MinIO exited:\n%s", &log)
		case <-time.After(20 * time.Millisecond):
		}
		if ready(url) {
			return url, process.Process.Pid
		}
	}
	stop()
	t.Fatalf("s3test: MinIO did not get ready:\n%s", &log)
	return "", 0
}

func ready(url string) bool {
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url + "/minio/health/cluster")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// FreeAddress returns a loopback host:port on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}
