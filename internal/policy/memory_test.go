package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/storage"
)

func TestAPolicyTooLargeIsRefusedWithTheMemoryThatItNeeds(t *testing.T) {
	var text strings.Builder
	text.WriteString("state:text action probability:float")
	for state := range 2000 {
		fmt.Fprintf(&text, "\n%s%d 0 1", strings.Repeat("s", 1000), state)
	}
	data, err := logtest.Parquet(text.String())
	path := filepath.Join(t.TempDir(), "policy.parquet")
	if err := errors.Join(err, os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
	store := storage.New(storage.Config{})
	_, err = Load(t.Context(), store, path, 4<<20)
	advice := regexp.MustCompile(`has 2,000 rows.*raise --memory to (\d+)MiB`).FindStringSubmatch(fmt.Sprint(err))
	if !errors.Is(err, fault.ErrUsage) || advice == nil {
		t.Fatalf("got %v", err)
	}
	mebibytes, _ := strconv.ParseInt(advice[1], 10, 64)
	table, err := Load(t.Context(), store, path, mebibytes<<20)
	if err != nil || table.columns[0].Len() != 2000 {
		t.Errorf("with the memory that it asked for: %v", err)
	}
}
