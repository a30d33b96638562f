package policy

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

func bind(t *testing.T, types []column.Type, rows [][]any) *Policy {
	t.Helper()
	fields := []column.Field{{Name: "state", Type: types[0]}, {Name: "action", Type: types[1]}, {Name: Probability, Type: column.Float64}}
	table := Table{File: &parquetio.Table{File: &parquetio.File{Fields: fields}}, columns: column.New(column.Types(fields)...)}
	for _, row := range rows {
		for i, v := range table.columns {
			if err := v.AppendGo(row[i]); err != nil {
				t.Fatal(err)
			}
		}
	}
	p, err := table.Bind(fields[:1], fields[1:2])
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Stored results hold digests, so they must never change.
func TestDigest(t *testing.T) {
	state := []float64{1, 2.5}
	got := bind(t, []column.Type{column.Float64.List(), column.String}, [][]any{{state, "up", 1e-7}, {state, "down", 1.0}}).Digest()
	if want := fmt.Sprintf("%016x", xxh3.HashString("([1, 2.5], up, 1e-07)")+xxh3.HashString("([1, 2.5], down, 1)")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFind(t *testing.T) {
	const states, actions = 600, 40
	rng := rand.New(rand.NewPCG(1, 3))
	want := map[[2]int]float64{}
	var rows [][]any
	for state := range states - 10 {
		chosen := rng.Perm(actions - 5)[:1+rng.IntN(actions-5)]
		for i, action := range chosen {
			want[[2]int{state, action}] = float64(2*i+1) / float64(len(chosen)*len(chosen))
			rows = append(rows, []any{state, action, want[[2]int{state, action}]})
		}
	}
	rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	types := []column.Type{column.Int64, column.Int64}
	finder := Finder{Policy: bind(t, types, rows)}
	columns := column.New(types...)
	for i := range uint64(states * actions) {
		columns[0].AppendWord(i / actions)
		columns[1].AppendWord(i % actions)
	}
	pairs, probabilities := finder.Find(columns, column.Sequence(nil, 0, states*actions))
	seen := map[Pair]bool{}
	for i, pair := range pairs {
		probability, isEntry := want[[2]int{i / actions, i % actions}]
		if i/actions >= states-10 {
			probability = UnknownState
		}
		key, lacked := finder.Policy.LackedState(pair)
		if !lacked {
			key = finder.Policy.states.Key(int32(pair.State()))
		}
		state := column.KeyWord(column.Int, key)
		if isEntry && !bytes.Equal(finder.Policy.AppendKey(nil, pair), column.AppendRowKey(nil, columns, i)) {
			t.Fatalf("%s is spelled otherwise by its pair", column.RowText(columns, i))
		}
		if probabilities[i] != probability || seen[pair] || isEntry != (pair.Entry() < len(rows)) || int(state) != i/actions {
			t.Fatalf("%s has the pair %x, state %d and probability %v, want %v", column.RowText(columns, i), pair, state, probabilities[i], probability)
		}
		seen[pair] = true
	}
}
