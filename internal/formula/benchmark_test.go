package formula_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

const benchmarkRows = 4096

var benchmarkFields = []column.Field{
	{Name: "id", Type: column.Int64}, {Name: "state", Type: column.Int64}, {Name: "reward", Type: column.Float64}, {Name: "sparse", Type: column.Float64},
	{Name: "props", Type: column.String}, {Name: "obs", Type: column.Float32.List()}, {Name: "page", Type: column.String},
	{Name: "tags.key", Struct: "tags", Type: column.String.List()}, {Name: "tags.value", Struct: "tags", Type: column.Int64.List()},
}

func benchmarkColumns(b *testing.B) []*column.Vector {
	rng := rand.New(rand.NewPCG(1, 1))
	columns := column.New(column.Types(benchmarkFields)...)
	pages := columns[6]
	columns[6] = &column.Vector{Type: column.String, Dict: pages}
	for row := range benchmarkRows {
		state := rng.IntN(3000)
		values := []any{row / 30, state, rng.Float64(), []any{nil, nil, 1.5}[rng.IntN(3)], fmt.Sprintf(`{"page":"p%d","n":%d}`, state, rng.IntN(1e9)),
			[]float32{float32(state / 60), float32(state % 60)}}
		for c, value := range values {
			if err := columns[c].AppendGo(value); err != nil {
				b.Fatal(err)
			}
		}
		if err := errors.Join(columns[7].AppendGo([]string{"page", "user", "plan", "site"}), columns[8].AppendGo([]int{state, row, 1, 2})); err != nil {
			b.Fatal(err)
		}
		pages.AppendBytes(fmt.Append(nil, "page-", row))
		columns[6].Index = append(columns[6].Index, int32(state))
	}
	pages.AppendNull()
	return columns
}

// BenchmarkEval gives the time for a row. A function that remembers its results finds them all, as the batch repeats.
func BenchmarkEval(b *testing.B) {
	columns := benchmarkColumns(b)
	var ends []int32
	for end := int32(16); end <= benchmarkRows; end += 16 {
		ends = append(ends, end)
	}
	for _, source := range []string{
		"reward * 2 - state", "floor(state / 10)", "id % 1000", "state != 3", "sparse ?? 0", "state > 5 ? reward : 0", "bin(reward, 0.1)",
		"from_unix(id * 10000 + state, 's').Hour()", "bitand(id * 10000 + state, 7)", "hash(id) % 10 < 8", "string(state)",
		"split(props, ',')[0]", "string(fromJSON(props).page)", "float(fromJSON(props).n ?? 0)", "fromJSON(props).page != 'p7'", "upper(props)",
		"tags.user", "obs[1]", "sum(obs)", "bin(obs, 2)", "any(obs, # > state)", "tiles(obs, 10, 8)", "page == 'page-7' or page startsWith 'page-1'",
		"lag(page) ?? 'start'", "running_sum(reward)", "ever(page == 'page-7')", "path(page, 2)", "path_id(state)",
	} {
		b.Run(source, func(b *testing.B) {
			formulas := compileAll(b, benchmarkFields, source)
			parts := formula.Split(formulas)
			for b.Loop() {
				formulas[0].EvalEpisodes(evalParts(parts, benchmarkRows, columns), ends)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchmarkRows), "ns/row")
		})
	}
}
