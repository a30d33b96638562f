package naming_test

import (
	"testing"

	"github.com/mcbatch/mcbatch/internal/naming"
)

func TestSimilarNames(t *testing.T) {
	for other, want := range map[string]bool{
		"order_value_usd": true, "orderValue": true, "ordervalue": true, "cart.order_value": true, "order_valeu": true, "order_values": true,
		"order_id": false, "order_date": false, "": false,
	} {
		if naming.AreSimilar("order_value", other) != want || naming.AreSimilar(other, "order_value") != want {
			t.Errorf("%q: want %v", other, want)
		}
	}
	if naming.AreSimilar("reward_1", "reward_2") || naming.AreSimilar("x", "y") {
		t.Error("numbered and short names count as similar")
	}
}

func TestSpellings(t *testing.T) {
	s := naming.NewSpellings()
	s.Add([]string{"Obs.X", "id"})
	s.Add([]string{"obs.x", "obs.Y", "id", "ID"})
	for name, want := range map[string]string{"obs.x": "Obs.X", "obs.Y": "Obs.Y", "id": "id", "ID": "ID"} {
		if got := s.Unify(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
