package compare

// Verdict is what became of a key since the baseline.
type Verdict string

// The verdicts. Control marks the rows of the segment with which the others are compared.
const (
	Rose        Verdict = "rose"
	Fell        Verdict = "fell"
	WithinNoise Verdict = "within noise"
	Unchanged   Verdict = "unchanged"
	NotTestable Verdict = "not testable"
	New         Verdict = "new"
	Gone        Verdict = "gone"
	Control     Verdict = "control"
)

// Counts counts keys by their verdicts.
type Counts struct {
	Rose        int64 `json:"rose"`
	Fell        int64 `json:"fell"`
	WithinNoise int64 `json:"within_noise"`
	Unchanged   int64 `json:"unchanged"`
	NotTestable int64 `json:"not_testable"`
	New         int64 `json:"new"`
	Gone        int64 `json:"gone"`
}

func (c *Counts) add(v Verdict) {
	switch v {
	case Rose:
		c.Rose++
	case Fell:
		c.Fell++
	case WithinNoise:
		c.WithinNoise++
	case Unchanged:
		c.Unchanged++
	case NotTestable:
		c.NotTestable++
	case New:
		c.New++
	case Gone:
		c.Gone++
	}
}

// Moved is the number of keys that moved by more than noise.
func (c Counts) Moved() int64 { return c.Rose + c.Fell }

// Tested is the number of keys that were tested.
func (c Counts) Tested() int64 { return c.Moved() + c.WithinNoise }

// Total is the number of keys.
func (c Counts) Total() int64 { return c.Tested() + c.Unchanged + c.NotTestable + c.New + c.Gone }
