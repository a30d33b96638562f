package textio

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// form is a type with a way to spell its values. A column takes the first form that parses all of its values.
type form struct {
	// name is how results record the form. Its first word is the type that --type takes.
	name string
	typ  column.Type
	// parse returns the word of a value. Text has none.
	parse func([]byte) (uint64, bool)
}

// The indexes in forms of those that are not times.
const (
	nullForm = iota
	boolForm
	intForm
	uintForm
	floatForm
	commaForm
	// The lenient forms would change text such as 007, so a column takes one only if it is declared.
	lenientBool
	lenientInt
	lenientFloat
	lenientComma
	textForm
	firstTimeForm
)

var forms = append([]form{
	nullForm:     {"null", column.Nothing, func([]byte) (uint64, bool) { return 0, false }},
	boolForm:     {"bool", column.Boolean, parseBool},
	intForm:      {"int", column.Int64, parseInt},
	uintForm:     {"uint", column.Uint64, parseUint},
	floatForm:    {"float", column.Float64, func(b []byte) (uint64, bool) { return parseFloat(b, '.') }},
	commaForm:    {"decimal-comma", column.Float64, func(b []byte) (uint64, bool) { return parseFloat(b, ',') }},
	lenientBool:  {"bool", column.Boolean, parseAnyBool},
	lenientInt:   {"int", column.Int64, parseAnyInt},
	lenientFloat: {"float", column.Float64, func(b []byte) (uint64, bool) { return parseAnyFloat(b, '.', ",") }},
	lenientComma: {"decimal-comma", column.Float64, func(b []byte) (uint64, bool) { return parseAnyFloat(b, ',', ".") }},
	textForm:     {"text", column.String, nil},
}, timeForms()...)

func timeForms() (times []form) {
	for order, name := range []string{yearFirst: "timestamp", dayFirst: "dmy", monthFirst: "mdy"} {
		add := func(name string, t column.Type) {
			times = append(times, form{name, t, func(b []byte) (uint64, bool) { return parseTime(b, dateOrder(order), t) }})
		}
		add(strings.TrimPrefix(name+" date", "timestamp "), column.Days)
		add(name+" local", column.Instant(time.Microsecond, false))
		add(name+" utc", column.Instant(time.Microsecond, true))
		add(name+" local ns", column.Instant(time.Nanosecond, false))
		add(name+" utc ns", column.Instant(time.Nanosecond, true))
	}
	return times
}

// formSet has a bit for each index in forms.
type formSet uint32

var (
	timeSet     = formSet(1<<len(forms) - 1<<firstTimeForm)
	inferredSet = 1<<lenientBool - 1 | timeSet
)

func (s formSet) has(form int) bool { return s>>form&1 != 0 }

// first is text for an empty set, as text holds any value.
func (s formSet) first() int {
	if s == 0 {
		return textForm
	}
	return bits.TrailingZeros32(uint32(s))
}

func formsWhere(suits func(form) bool) (set formSet) {
	for i, f := range forms {
		set |= formSet(column.Bit(suits(f))) << i
	}
	return set
}

// family is the type that a user declares to get the form.
func (f form) family() string {
	family, _, _ := strings.Cut(f.name, " ")
	return family
}

// TypeNames lists the types that a column can be declared to have.
var TypeNames = []string{"text", "int", "uint", "float", "decimal-comma", "bool", "date", "timestamp", "dmy", "mdy"}

// declaredSet returns the forms of a declared type.
func declaredSet(name string) formSet {
	const strict = 1<<boolForm | 1<<intForm | 1<<floatForm | 1<<commaForm
	return formsWhere(func(f form) bool { return f.family() == name }) &^ strict
}

// widerSet returns the forms that give every value of the named form the same meaning.
func widerSet(name string) formSet {
	at := slices.IndexFunc(forms, func(f form) bool { return f.name == name })
	switch {
	case at <= nullForm:
		return math.MaxUint32
	case at == intForm:
		return 1<<intForm | 1<<uintForm | 1<<floatForm | 1<<commaForm
	case at < firstTimeForm:
		return 1 << at
	}
	narrow := forms[at]
	family := strings.Replace(narrow.family(), "date", "timestamp", 1)
	return 1<<at | formsWhere(func(f form) bool {
		return f.family() == family && f.typ.Unit < narrow.typ.Unit && (narrow.typ == column.Days || f.typ.Zone == narrow.typ.Zone)
	})
}

// Wider returns the one of two recorded forms that holds the values of both, if either does.
func Wider(a, b string) (string, bool) {
	named := func(name string) formSet { return formsWhere(func(f form) bool { return f.name == name }) }
	if widerSet(a)&named(b) != 0 {
		return b, true
	}
	return a, widerSet(b)&named(a) != 0
}

// isNull reports whether a value stands for a missing one in a column that is not text. A JSON string does only if it is empty.
func isNull(value []byte, isString bool) bool {
	switch string(value) {
	case "NA", "N/A", "n/a", "#N/A", "<NA>", "NaT", "null", "NULL", "None":
		return !isString
	}
	return len(value) == 0
}

func parseBool(b []byte) (uint64, bool) {
	switch string(b) {
	case "true", "True", "TRUE":
		return 1, true
	case "false", "False", "FALSE":
		return 0, true
	}
	return 0, false
}

func parseAnyBool(b []byte) (uint64, bool) {
	switch strings.ToLower(string(b)) {
	case "true", "t", "yes", "y", "1":
		return 1, true
	case "false", "f", "no", "n", "0":
		return 0, true
	}
	return 0, false
}

// leadingDigits adds the digits at the start of b to n, which wraps past 19 of them, and counts them.
func leadingDigits(n uint64, b []byte) (uint64, int) {
	for i, c := range b {
		if c-'0' > 9 {
			return n, i
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(b)
}

// parseUint takes only the spelling that prints the same again, so that 007 and +44 stay text.
func parseUint(b []byte) (uint64, bool) {
	n, digits := leadingDigits(0, b)
	if digits == 0 || digits < len(b) || b[0] == '0' && digits > 1 {
		return 0, false
	}
	if digits < 20 {
		return n, true
	}
	n, err := strconv.ParseUint(unsafecast.String(b), 10, 64)
	return n, err == nil
}

func parseInt(b []byte) (uint64, bool) {
	if len(b) > 0 && b[0] == '-' {
		n, ok := parseUint(b[1:])
		return -n, ok && n != 0 && n <= 1<<63
	}
	n, ok := parseUint(b)
	return n, ok && n < 1<<63
}

// parseAnyInt also takes 007, +7, and the 7.0 that pandas writes for a column with nulls.
func parseAnyInt(b []byte) (uint64, bool) {
	whole, fraction, _ := bytes.Cut(b, []byte("."))
	n, err := strconv.ParseInt(unsafecast.String(whole), 10, 64)
	return uint64(n), err == nil && len(bytes.Trim(fraction, "0")) == 0
}

// parseFloat refuses leading zeros, and an integer that a float would round.
func parseFloat(b []byte, mark byte) (uint64, bool) {
	var sign uint64
	unsigned := b
	if len(b) > 0 && b[0] == '-' {
		sign = 1 << 63
		unsigned = b[1:]
	}
	n, whole := leadingDigits(0, unsigned)
	if whole > 1 && unsigned[0] == '0' {
		return 0, false
	}
	rest := unsigned[whole:]
	if len(rest) == 0 {
		return math.Float64bits(float64(n)) | sign, whole > 0 && whole < 19 && uint64(float64(n)) == n
	}
	fraction := 0
	if rest[0] == mark {
		n, fraction = leadingDigits(n, rest[1:])
		rest = rest[1+fraction:]
	}
	digits := whole + fraction
	switch {
	case digits == 0:
		if !isNonFinite(unsigned) {
			return 0, false
		}
	case len(rest) == 0 && digits <= 15: // both operands are exact, so the quotient is correctly rounded
		return math.Float64bits(float64(n)/math.Pow10(fraction)) | sign, true
	case len(rest) > 0 && rest[0]|0x20 != 'e':
		return 0, false
	}
	return parseAnyFloat(b, mark, "")
}

func isNonFinite(b []byte) bool {
	switch string(b) {
	case "nan", "NaN", "inf", "Inf", "Infinity":
		return true
	}
	return false
}

// parseAnyFloat also takes a separator of thousands, where it stands before three digits.
func parseAnyFloat(b []byte, mark byte, thousands string) (uint64, bool) {
	text := unsafecast.String(b)
	for thousands != "" && strings.Contains(text, thousands) {
		before, after, _ := strings.Cut(text, thousands)
		_, digits := leadingDigits(0, []byte(after))
		if digits != 3 || strings.IndexByte(before, mark) >= 0 || strings.Trim(before, "+-0") == "" {
			return 0, false
		}
		text = before + after
	}
	if mark != '.' {
		text = strings.Replace(text, string(mark), ".", 1)
	}
	f, err := strconv.ParseFloat(text, 64)
	return math.Float64bits(f), err == nil && strings.IndexByte(text, '_') < 0
}

// mayBeThousands reports whether a number such as 1.234 or 1,234 could be an integer with a separator.
func mayBeThousands(b []byte) bool {
	b = bytes.TrimPrefix(b, []byte("-"))
	_, whole := leadingDigits(0, b)
	if whole < 1 || whole > 3 || len(b) != whole+4 || b[0] == '0' {
		return false
	}
	_, fraction := leadingDigits(0, b[whole+1:])
	return fraction == 3 && b[whole]|0x20 != 'e'
}
