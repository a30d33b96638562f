package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
)

// parsed is a flag that a function parses. Unlike pflag's Func, it keeps its text for checkNotBlank.
type parsed struct {
	text string
	// kind names the value in the help, unless the usage does.
	kind string
	set  func(string) error
}

func (p *parsed) String() string { return p.text }
func (p *parsed) Type() string   { return p.kind }

func (p *parsed) Set(text string) error {
	p.text = text
	return p.set(text)
}

// repeatable is pflag's type of a flag that may be repeated.
const repeatable = "stringArray"

// joined may be repeated, and joins its values with commas.
func joined(into *string) *parsed {
	var values []string
	return &parsed{kind: repeatable, set: func(text string) error {
		if text == "" {
			return errors.New("it is empty")
		}
		values = append(values, text)
		*into = strings.Join(values, ",")
		return nil
	}}
}

func optionalNumber(into **float64) *parsed {
	return &parsed{set: func(text string) error {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return errors.New("it must be a number, such as 0.99")
		}
		*into = &number
		return nil
	}}
}

func duration(into *pipeline.Duration) *parsed {
	return &parsed{set: func(text string) error {
		if text == spec.None { // which removes a setting that update remembers
			*into = 0
			return nil
		}
		if into.UnmarshalText([]byte(text)) != nil || *into <= 0 {
			return errors.New("it must be a duration above zero, such as 90s, 30m, 12h or 7d, or none")
		}
		return nil
	}}
}

func shard(into *pipeline.Shard) *parsed {
	return &parsed{set: func(text string) error {
		index, count, _ := strings.Cut(text, "/")
		i, indexErr := strconv.Atoi(index)
		n, countErr := strconv.Atoi(count)
		if indexErr != nil || countErr != nil || n < 1 {
			return errors.New("it must be I/N, such as 0/8")
		}
		*into = pipeline.Shard{Index: i, Count: n}
		return nil
	}}
}

func size(into *int64) *parsed {
	return &parsed{set: func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes == 0 || bytes > math.MaxInt64 {
			return errors.New("it must be a size, such as 512MiB or 4GB")
		}
		*into = int64(bytes)
		return nil
	}}
}
