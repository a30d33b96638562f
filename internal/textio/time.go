package textio

import (
	"bytes"
	"math"
	"time"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// dateOrder says how the numbers of a date are arranged. Dates that name their month count as yearFirst, as neither is ambiguous.
type dateOrder int

const (
	yearFirst dateOrder = iota
	dayFirst
	monthFirst
)

const secondsPerDay = 24 * 60 * 60

// parseTime returns a date, with or without a time of day and a zone, as a value of type t.
// time.Parse takes several times as long, and needs a layout for each mix of the parts.
func parseTime(b []byte, order dateOrder, t column.Type) (uint64, bool) {
	days, rest, ok := parseDate(b, order)
	if !ok || t.Kind == column.Date {
		return uint64(days), ok && len(rest) == 0
	}
	seconds := days * secondsPerDay
	var nanos int64
	if len(rest) > 0 {
		nanos, rest, ok = parseClock(rest)
		if !ok || (len(rest) > 0) != (t.Zone == column.ZoneUTC) {
			return 0, false
		}
	}
	if len(rest) > 0 {
		offset, ok := parseZone(rest)
		if !ok {
			return 0, false
		}
		seconds -= offset
	}
	if t.Unit == time.Microsecond {
		return uint64(seconds*1e6 + nanos/1e3), nanos%1e3 == 0
	}
	return uint64(seconds*1e9 + nanos), max(seconds, -seconds) < math.MaxInt64/int64(1e9)-secondsPerDay
}

// parseDate returns the days since 1970, and what follows the date.
func parseDate(b []byte, order dateOrder) (days int64, rest []byte, ok bool) {
	first, firstDigits := leadingDigits(0, b)
	rest = b[firstDigits:]
	if firstDigits == 0 || len(rest) < 4 || rest[0] != '-' && rest[0] != '/' && rest[0] != '.' || rest[1]-'0' > 9 {
		return parseNamedDate(b, order)
	}
	separator := rest[0]
	second, secondDigits := leadingDigits(0, rest[1:])
	rest = rest[1+secondDigits:]
	if secondDigits > 2 || len(rest) == 0 || rest[0] != separator {
		return 0, nil, false
	}
	third, thirdDigits := leadingDigits(0, rest[1:])
	rest = rest[1+thirdDigits:]
	if order == yearFirst {
		days, ok = daysSince1970(first, second, third)
		// With dots and single digits, 2024.1.2 is more likely a version.
		return days, rest, ok && firstDigits == 4 && thirdDigits <= 2 && (separator != '.' || secondDigits+thirdDigits == 4)
	}
	if thirdDigits == 2 && (separator == '/' || len(rest) > 0) {
		third += 1900 + 100*column.Bit(third < 69) // as POSIX has it
	} else if thirdDigits != 4 {
		return 0, nil, false
	}
	if order == monthFirst {
		days, ok = daysSince1970(third, first, second)
		return days, rest, ok && firstDigits <= 2 && separator != '.'
	}
	days, ok = daysSince1970(third, second, first)
	return days, rest, ok && firstDigits <= 2
}

var namedLayouts = []string{"2 Jan 2006", "2-Jan-2006", "2/Jan/2006", "Jan 2, 2006", "Jan 2 2006", "2 January 2006", "January 2, 2006", "Mon, 2 Jan 2006"}

// parseNamedDate reads a date that has the English name of its month, and ends in its year.
func parseNamedDate(b []byte, order dateOrder) (days int64, rest []byte, ok bool) {
	end := 0
	for digits := 0; digits != 4; end += max(digits, 1) {
		if end >= len(b) || order != yearFirst {
			return 0, nil, false
		}
		_, digits = leadingDigits(0, b[end:])
	}
	for _, layout := range namedLayouts {
		if day, err := time.Parse(layout, unsafecast.String(b[:end])); err == nil {
			return day.Unix() / secondsPerDay, b[end:], true
		}
	}
	return 0, nil, false
}

var daysBeforeMonth = [...]uint64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

func daysSince1970(year, month, day uint64) (int64, bool) {
	const daysBefore1970 = 719162
	if year == 0 || month-1 >= 12 {
		return 0, false
	}
	leap := column.Bit(year%4 == 0 && (year%100 != 0 || year%400 == 0))
	length := daysBeforeMonth[month] - daysBeforeMonth[month-1] + leap*column.Bit(month == 2)
	past := year - 1
	days := 365*past + past/4 - past/100 + past/400 + daysBeforeMonth[month-1] + leap*column.Bit(month > 2) + day - 1
	return int64(days) - daysBefore1970, day-1 < length
}

var nanosPerDigit = [...]uint64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// parseClock returns the nanoseconds since midnight of the time that follows a date, and what follows that.
func parseClock(b []byte) (nanos int64, rest []byte, ok bool) {
	if b[0] == ',' && len(b) > 1 {
		b = b[1:]
	}
	hour, digits := leadingDigits(0, b[1:])
	minute, rest, ok := sixtieths(b[1+digits:])
	if !ok || digits == 0 || digits > 2 || b[0] != 'T' && b[0] != ' ' && b[0] != ':' {
		return 0, nil, false
	}
	second, rest, hasSeconds := sixtieths(rest)
	var fraction uint64
	if hasSeconds && len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		fraction, digits = leadingDigits(0, rest[1:])
		if digits == 0 || digits > 9 {
			return 0, nil, false
		}
		fraction *= nanosPerDigit[digits]
		rest = rest[1+digits:]
	}
	if len(rest) > 1 && rest[0] == ' ' {
		rest = rest[1:]
	}
	if len(rest) > 1 && rest[1]|0x20 == 'm' && (rest[0]|0x20 == 'a' || rest[0]|0x20 == 'p') && hour-1 < 12 {
		hour = hour%12 + 12*column.Bit(rest[0]|0x20 == 'p')
		rest = bytes.TrimPrefix(rest[2:], []byte(" "))
	}
	return int64(((hour*60+minute)*60+second)*1e9 + fraction), rest, hour < 24
}

// sixtieths reads a colon and two digits, or returns b as it is.
func sixtieths(b []byte) (n uint64, rest []byte, ok bool) {
	if len(b) < 3 || b[0] != ':' || b[1]-'0' > 5 || b[2]-'0' > 9 {
		return 0, b, false
	}
	return uint64(b[1]-'0')*10 + uint64(b[2]-'0'), b[3:], true
}

// parseZone returns the seconds that a zone is ahead of UTC. Names such as CST mean several zones, and are refused.
func parseZone(b []byte) (offset int64, ok bool) {
	switch string(b) {
	case "Z", "UTC", "GMT", "+00:00":
		return 0, true
	}
	hours, digits := leadingDigits(0, b[1:])
	minutes, rest, hasColon := sixtieths(b[1+digits:])
	if digits == 4 && !hasColon {
		hours, minutes = hours/100, hours%100
	} else if digits != 2 {
		return 0, false
	}
	offset = int64(hours*60+minutes) * 60
	if b[0] == '-' {
		offset = -offset
	}
	return offset, len(rest) == 0 && hours < 24 && minutes < 60 && (b[0] == '+' || b[0] == '-')
}
