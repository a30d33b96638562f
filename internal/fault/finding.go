package fault

import (
	"strings"

	shell "al.essio.dev/pkg/shellescape"
)

// Finding is something in a log that has no right default.
type Finding struct {
	// What says what was found, and how often.
	What  string `json:"what"`
	Count int64  `json:"count"`
	// Example locates the first case, if there is one to point at.
	Example string `json:"example"`
	// Flag takes one of Choices to go on. Advice, if any, is a remedy to consider first.
	Flag    string   `json:"flag"`
	Choices []string `json:"choices"`
	Advice  string   `json:"advice,omitempty"`
}

func (f Finding) String() string {
	what := f.What
	if f.Example != "" {
		what += ", such as " + f.Example
	}
	lead := "use "
	if f.Advice != "" {
		lead = f.Advice + "; or else "
	}
	var choices []string
	for _, choice := range f.Choices {
		choices = append(choices, "--"+f.Flag+" "+shell.Quote(choice))
	}
	return what + "\n    " + lead + strings.Join(choices, ", or ")
}

// FindingsError lists all findings that stopped a job. It is an ErrData.
type FindingsError struct{ Findings []Finding }

// Found returns the error of one finding.
func Found(f Finding) error { return &FindingsError{[]Finding{f}} }

func (e *FindingsError) Error() string {
	var text strings.Builder
	text.WriteString("the log needs a choice before it can be counted:")
	for _, f := range e.Findings {
		text.WriteString("\n  " + f.String())
	}
	return text.String()
}

// Is makes it an ErrData.
func (*FindingsError) Is(target error) bool { return target == ErrData }
