package spec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/returns"
)

// The kinds of return.
const (
	SumReturn = "sum"
	MaxReturn = "max"
)

// horizon parses Horizon. Both results are zero if there is none.
func (s *Settings) horizon() (steps int64, span Duration, err error) {
	if s.Horizon == "" {
		return 0, 0, nil
	}
	steps, err = strconv.ParseInt(s.Horizon, 10, 64)
	if err == nil && steps > 0 {
		return steps, 0, nil
	}
	if span.UnmarshalText([]byte(s.Horizon)) != nil || span <= 0 || span > MaxDuration {
		return 0, 0, fault.Usage("--horizon is %q; it must be a number of steps, such as 10, or a duration, such as 30m", s.Horizon)
	}
	return 0, span, nil
}

// Timed reports whether returns need the time of each step.
func (s *Settings) Timed() bool {
	_, span, _ := s.horizon()
	return s.Per != 0 || span != 0
}

// StepwiseDiscounts reports whether the discount varies from step to step.
func (s *Settings) StepwiseDiscounts() bool { return s.Per != 0 || s.Sign != "" && s.Sign != None }

// PlainReturns reports whether every return is the usual discounted sum.
func (s *Settings) PlainReturns() bool { return s.RecursiveReturns() && !s.StepwiseDiscounts() }

// RecursiveReturns reports whether each return is its step's reward plus a multiple of the next return.
func (s *Settings) RecursiveReturns() bool {
	return s.Horizon == "" && !slices.ContainsFunc(s.returnKinds(), func(kind string) bool { return strings.HasSuffix(kind, MaxReturn) })
}

func (s *Settings) returnKinds() []string {
	return strings.FieldsFunc(strings.Join(s.Return, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Discounts defines the return of each of the metrics with those names.
func (s *Settings) Discounts(metrics []string) ([]returns.Discount, error) {
	steps, span, err := s.horizon()
	if err != nil {
		return nil, err
	}
	kinds := map[string]string{}
	for _, given := range s.returnKinds() {
		metric, kind, named := strings.Cut(given, "=")
		if !named {
			metric, kind = "", given
		}
		switch {
		case kind != SumReturn && kind != MaxReturn:
			return nil, fault.Usage("--return is %q; it must be sum, max, NAME=sum or NAME=max", given)
		case metric != "" && !slices.Contains(metrics, metric):
			return nil, fault.Usage("--return %s names no reward; name one with --reward %s=EXPR", given, metric)
		}
		kinds[metric] = kind
	}
	var discounts []returns.Discount
	for _, metric := range metrics {
		isMax := cmp.Or(kinds[metric], kinds[""]) == MaxReturn
		discounts = append(discounts, returns.Discount{Gamma: *s.Gamma, Per: int64(s.Per), Steps: steps, Span: int64(span), Max: isMax})
	}
	return discounts, nil
}

// checkReturns checks the definition of the return.
func (s *Settings) checkReturns() error {
	_, _, err := s.horizon()
	switch {
	case err != nil:
		return err
	case s.Per < 0 || s.Per > MaxDuration:
		return fault.Usage("--per must be above zero and at most ten years")
	case s.Per != 0 && *s.Gamma == 1:
		return fault.Usage("--per says over what time --gamma applies, so it needs a --gamma below 1")
	case s.Bootstraps() && !s.RecursiveReturns():
		return fault.Usage("--method td and bootstrap build a return from the next one, which --horizon and --return max do not allow")
	}
	return nil
}

// describeReturns says how returns differ from the usual sum, in words that follow gamma.
func (s *Settings) describeReturns() (words string) {
	if s.Per != 0 {
		words += " per " + time.Duration(s.Per).String()
	}
	if s.Horizon != "" {
		words += ", horizon " + s.Horizon
	}
	if kinds := s.returnKinds(); len(kinds) > 0 {
		words += ", return " + strings.Join(kinds, " ")
	}
	return words
}
