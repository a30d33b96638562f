package spec

import "reflect"

// Set gives the setting of that flag a value, in place of any that it has. The setting must be text, or a list of text.
func (s *Settings) Set(flag, value string) {
	for option, field := range Fields(s) {
		switch {
		case option.Name != flag:
		case field.Kind() == reflect.Slice:
			field.Set(reflect.ValueOf([]string{value}))
		default:
			field.SetString(value)
		}
	}
}
