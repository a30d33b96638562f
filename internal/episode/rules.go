package episode

// The choices for a finding.
const (
	End       = "end"
	Drop      = "drop"
	Bootstrap = "bootstrap"
	Keep      = "keep"
	Join      = "join"
	Before    = "before"
	Last      = "last"
)

// Choices says what to do about each finding. An empty one stops the run if that is found.
type Choices struct {
	OnTruncated  string `json:"on-truncated,omitempty"`
	OnUnfinished string `json:"on-unfinished,omitempty"`
	OnInvalid    string `json:"on-invalid,omitempty"`
	OnRepeat     string `json:"on-repeat,omitempty"`
	OnRestart    string `json:"on-restart,omitempty"`
	// FinalFlag says which row has the end flag in a stream with final rows and no steps. Empty is read as Last.
	FinalFlag string `json:"final-flag,omitempty"`
}

// Shape says how a log spells its episodes.
type Shape struct {
	HasStep bool `json:"step,omitempty"`
	// HasOrder says that the order places rows. Without it, an Order column only tells the time.
	HasOrder bool `json:"order,omitempty"`
	HasEnd   bool `json:"end,omitempty"`
	// Stream says that an id runs on from one episode to the next.
	Stream bool `json:"stream,omitempty"`
	// Lists says that each episode came whole, in one row.
	Lists bool `json:"lists,omitempty"`
}

// Mode says what the end of the input means.
type Mode int

const (
	// Finish ends every episode.
	Finish Mode = iota
	// Partial counts an episode that has every step up to an end flag, and carries the others.
	Partial
	// Nightly also trusts an end flag without steps, and the log's clock.
	Nightly
)

// Rules is all that decides what the rows of an id amount to.
type Rules struct {
	Shape
	Choices
	Doubts          Doubts
	Mode            Mode
	FinalRow        bool
	RewardOnArrival bool
	FirstStep       int64
	// Filters says that rows may have the flag Filtered.
	Filters bool
	// KeepRefs asks for Episode.Refs and Episode.Steps.
	KeepRefs bool
	// ExtraRewards is how many of the first extra columns hold rewards, which RewardOnArrival shifts too.
	ExtraRewards int
	// CarryAll has a partial result count no episode.
	CarryAll bool
	// Idle is the longest pause within an episode in nanoseconds, or zero for no limit.
	Idle int64
	// Timed says that the order is a time. Clock is then that of the log's Calendar, and otherwise NoClock.
	Timed bool
	Clock int64
	// Window, unless zero, is how many of the log's last days count.
	Window Day
	// Horizon, if not nil, is a time before which rows may not have been read.
	Horizon *int64
	// EventID, unless zero, is one more than the extra column that holds the hashes of event ids.
	EventID int
	// AwaitFinalRow keeps an episode open while its end flag is on its last row.
	AwaitFinalRow bool
	// New says, by object number, whether an update reads the object now.
	New []bool
	// Sequenced says that the books must be told when each episode ended.
	Sequenced bool
}

// Cuts reports whether one id can hold several episodes.
func (r *Rules) Cuts() bool { return r.Stream || r.Idle > 0 }

// InWindow reports whether the episodes count whose last rows lie on that day.
func (r *Rules) InWindow(day Day) bool {
	last := DayOf(r.Clock)
	return day <= last && day > last-r.Window
}

// CarriesAll reports whether no episode can be told to be whole. With event ids, any other part of the log may hold a retry.
func (r *Rules) CarriesAll() bool {
	return r.Mode == Partial && (r.CarryAll || r.Window > 0 || r.EventID > 0 || !r.Lists && (r.Cuts() || !r.HasStep || !r.HasEnd))
}

// Foldable reports whether a mapper can tell a whole episode from adjacent rows alone.
func (r *Rules) Foldable() bool {
	return r.Idle == 0 && r.Window == 0 && (!r.Stream || !r.HasOrder && !r.HasStep && r.FinalFlag != Before)
}
