package storage

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/mcbatch/mcbatch/internal/fault"
)

func TestDiskNeedsNoAWSSettings(t *testing.T) {
	t.Setenv("AWS_CONFIG_FILE", t.TempDir())
	p := onDisk(t)
	p.Store = New(Config{Endpoint: "wrong", Auth: "wrong"})
	wantEqual(t, p.list(t, ""), "")
}

func TestDiskFollowsLinks(t *testing.T) {
	p := onDisk(t)
	p.put(t, "logs/a.pq", nil)
	p.put(t, "far/sub/b.pq", nil)
	p.put(t, "far/c.pq", nil)
	for link, target := range map[string]string{
		"logs/sub": "../far/sub", "logs/c.pq": "../far/c.pq",
		"logs/self": ".", "far/sub/back": "../../logs",
		"logs/.#lock": "nowhere", "logs/.knot": ".knot",
	} {
		must(t, os.Symlink(target, p.root+link))
	}
	must(t, syscall.Mkfifo(p.root+"logs/pipe", 0o600))
	wantEqual(t, p.list(t, "logs"), "a.pq c.pq sub/b.pq")
	wantEqual(t, p.list(t, "logs/**/b.pq"), "sub/b.pq")

	t.Chdir(p.root + "logs")
	for input, want := range map[string][2]string{
		"sub":         {"sub/b.pq", "far/sub/b.pq"},
		"sub/../c.pq": {"sub/../c.pq", "far/c.pq"},
		"c*":          {"c.pq", "far/c.pq"},
		"./a*":        {"./a.pq", "logs/a.pq"},
	} {
		entries, err := p.List(t.Context(), input)
		must(t, err)
		entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Skipped })
		wantEqual(t, [2]string{entries[0].Path, entries[0].URL}, [2]string{want[0], p.root + want[1]})
	}

	must(t, os.Symlink("nowhere", "gone"))
	_, err := p.List(t.Context(), ".")
	wantError(t, err, "./gone: the symbolic link leads nowhere", fault.ErrUsage, fs.ErrNotExist)
	wantEqual(t, p.list(t, "logs/**/a.pq"), "a.pq")
}

func TestDiskListsLinkedFoldersOnce(t *testing.T) {
	const folders = 30
	for _, linkName := range []string{"to%d", "to=%d"} {
		p := onDisk(t)
		for i := range folders {
			p.put(t, fmt.Sprintf("f%d/a.pq", i), nil)
			for j := range folders {
				must(t, os.Symlink(fmt.Sprintf("../f%d", j), p.root+fmt.Sprintf("f%d/"+linkName, i, j)))
			}
		}
		for _, input := range []string{"", "**/*.pq"} {
			entries, err := p.List(t.Context(), p.root+input)
			must(t, err)
			files := map[string]bool{}
			for _, entry := range entries {
				files[entry.URL] = true
			}
			wantEqual(t, len(files), folders)
			if len(entries) > folders*folders {
				t.Errorf("%q lists %d entries", input, len(entries))
			}
		}
	}
}

func TestDiskPrefersAFoldersOwnName(t *testing.T) {
	p := onDisk(t)
	p.put(t, "run/a.pq", nil)
	must(t, os.Symlink("run", p.root+"latest"))
	wantEqual(t, p.list(t, ""), "run/a.pq")
	wantEqual(t, p.list(t, "**/latest/*.pq"), "latest/a.pq")
	wantEqual(t, p.list(t, "**/latest"), "latest/a.pq")
}

func TestDiskUnreadableFolder(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read every folder")
	}
	p := onDisk(t)
	p.put(t, "a.pq", nil)
	must(t, os.Mkdir(p.root+".trash", 0))
	wantEqual(t, p.list(t, ""), "a.pq")
	must(t, os.Mkdir(p.root+"shut", 0))
	_, err := p.List(t.Context(), p.root)
	wantError(t, err, "shut: permission denied")
	wantEqual(t, p.list(t, "*.pq"), "a.pq")
}

func TestDiskChangeDuringRead(t *testing.T) {
	p := onDisk(t)
	p.put(t, "a", []byte("whole"))
	file := p.openA(t)
	must(t, os.Truncate(p.root+"a", 2))
	_, err := file.ReadAt(make([]byte, 5), 0)
	wantError(t, err, "changed")
	wantError(t, file.Close(), "changed")

	object := p.stat(t, "a")
	must(t, os.Remove(object.URL))
	_, err = p.Open(t.Context(), object)
	wantError(t, err, "changed")
}

func TestDiskWriteTargets(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	p := onDisk(t)
	p.put(t, "a", []byte("1"))
	must(t, os.Symlink("a", p.root+"link"))
	p.put(t, "link", []byte("2"))
	wantEqual(t, string(p.get(t, "a")), "2")
	info, err := os.Stat(p.root + "a")
	must(t, err)
	wantEqual(t, info.Mode(), 0o640)
	p.put(t, strings.Repeat("n", 255), nil)

	must(t, syscall.Mkfifo(p.root+"pipe", 0o600))
	must(t, os.Symlink("nowhere", p.root+"gone"))
	for name, why := range map[string]string{"pipe": "pipe or socket", "gone": "leads nowhere", "a/b": "not a folder", "new/": "is a folder"} {
		_, err := p.Create(t.Context(), p.root+name, Expectation{})
		wantError(t, err, why, fault.ErrUsage)
	}
}

func TestDiskCancellationAloneCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := onDisk(t)
		ctx, cancel := context.WithCancel(t.Context())
		_, err := p.Create(ctx, p.root+"a", Expectation{Exclusive: true})
		must(t, err)
		wantEqual(t, p.list(t, ""), ".a.partial")
		cancel()
		synctest.Wait()
		wantEqual(t, p.list(t, ""), "")
	})
}

func TestDiskLockDiesWithItsProcess(t *testing.T) {
	if location := os.Getenv("STORAGE_TEST_HOLD"); location != "" {
		place{Store: New(Config{})}.begin(t, location, Expectation{Exclusive: true}, []byte("a long and unfinished write"))
		fmt.Println("holding")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	p := onDisk(t)
	for range 2 {
		holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		holder.Env = append(os.Environ(), "STORAGE_TEST_HOLD="+p.root+"a")
		_, err := holder.StdinPipe()
		must(t, err)
		output, err := holder.StdoutPipe()
		must(t, err)
		must(t, holder.Start())
		line, _ := bufio.NewReader(output).ReadString('\n')
		wantEqual(t, line, "holding\n")

		_, err = p.Create(t.Context(), p.root+"a", Expectation{Exclusive: true})
		wantError(t, err, "", ErrConflict)
		must(t, holder.Process.Kill())
		_ = holder.Wait()
		wantEqual(t, p.list(t, ""), ".a.partial")
	}
	must(t, p.begin(t, "a", Expectation{Exclusive: true}, []byte("done")).Commit())
	p.wantOnly(t, "a", "done")
}

func TestDiskLateLockSparesTheCommittedFile(t *testing.T) {
	p := onDisk(t)
	first := p.begin(t, "a", Expectation{Exclusive: true}, []byte("kept"))
	late, err := os.OpenFile(p.root+".a.partial", os.O_RDWR, 0)
	must(t, err)
	must(t, first.Commit())
	wantError(t, claim(late), "", ErrConflict)
	must(t, late.Close())
	p.wantOnly(t, "a", "kept")
}

func BenchmarkDiskList100k(b *testing.B) {
	root := b.TempDir()
	for i := range 100_000 {
		folder := fmt.Sprintf("%s/%d", root, i/1000)
		must(b, os.MkdirAll(folder, 0o777))
		must(b, os.WriteFile(fmt.Sprintf("%s/%d.pq", folder, i), nil, 0o666))
	}
	for b.Loop() {
		if entries, err := New(Config{}).List(b.Context(), root+"/**/*.pq"); len(entries) != 100_000 {
			b.Fatal(len(entries), err)
		}
	}
}

// A large file is synced in the background, which must be over before it is renamed or removed.
func TestDiskLargeWrites(t *testing.T) {
	const blocks = 40
	block := make([]byte, 1<<20)
	for _, commits := range []bool{true, false} {
		p := onDisk(t)
		w, err := p.Create(t.Context(), p.root+"large", Expectation{})
		must(t, err)
		for range blocks {
			_, err := w.Write(block)
			must(t, err)
		}
		if commits {
			must(t, w.Commit())
			info, err := os.Stat(p.root + "large")
			must(t, err)
			wantEqual(t, info.Size(), int64(blocks*len(block)))
			must(t, os.Remove(p.root+"large"))
		}
		w.Abort()
		left, err := os.ReadDir(p.root)
		must(t, err)
		wantEqual(t, len(left), 0)
	}
}
