package report

// account says what became of the rows, or of the episodes.
type account struct {
	Title   string
	Whole   int64
	Entries []entry
}

type entry struct {
	Name, Meaning string
	Count         int64
}

// Accounts accounts for every row and episode.
func (p *page) Accounts() []account {
	r := p.Header.Summary.Rows
	e := p.Header.Summary.Episodes
	return []account{
		{"Rows that came in", r.Read + r.CarriedIn, []entry{
			{"read", "from the log", r.Read},
			{"carried in", "from other results", r.CarriedIn},
		}},
		{"What became of them", r.Read + r.CarriedIn, []entry{
			{"counted", "in the table", r.Counted},
			{"carried out", "in episodes still open", r.CarriedOut},
			{"repeated", "copies of other rows", r.Repeated},
			{"filtered", "by --where or --where-episode", r.Filtered},
			{"dropped", "by your choice", r.Dropped},
		}},
		{"Episodes", e.Counted + e.Dropped + e.Filtered, []entry{
			{"counted", "in the table", e.Counted},
			{"dropped", "by your choice", e.Dropped},
			{"truncated", "among those", e.Truncated},
			{"unfinished", "among those", e.Unfinished},
			{"invalid", "among the dropped", e.Invalid},
			{"filtered", "by --where-episode", e.Filtered},
		}},
	}
}
