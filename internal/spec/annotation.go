package spec

import "github.com/mcbatch/mcbatch/internal/fault"

// For returns the settings that a command takes.
func (s Settings) For(command Command) Settings {
	for option, field := range Fields(&s) {
		if option.Commands&command == 0 {
			field.SetZero()
		}
	}
	return s
}

// CheckAnnotation refuses settings with which steps cannot be annotated.
func (s *Settings) CheckAnnotation() error {
	switch {
	case s.Lambda != nil && !(*s.Lambda >= 0 && *s.Lambda <= 1):
		return fault.Usage("--lambda is %v; it must be from 0 to 1", *s.Lambda)
	case s.Lambda != nil && !s.RecursiveReturns():
		return fault.Usage("--lambda builds a return from the next one, which --horizon and --return max do not allow")
	case s.Values == "" && s.IsLinear():
		return fault.Usage("annotate does not fit features; fit them with batch run --features, and give that result as --values")
	case s.Values == "" && s.Bootstraps():
		return fault.Usage("bootstrapped values rest on every episode, so none can be left out; compute them with batch run, and give that result as --values")
	}
	return nil
}
