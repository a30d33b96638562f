package catalog

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/mcbatch/mcbatch/internal/column"
)

// constant returns a dictionary that holds one value: nil, text that spells it, or what Avro decodes.
func constant(t column.Type, value any) (*column.Vector, error) {
	dict := column.New(t)[0]
	if err := appendValue(dict, value); err != nil {
		return nil, fmt.Errorf("%q is not of the type %v", fmt.Sprint(value), t)
	}
	dict.AppendNull()
	return dict, nil
}

// jsonConstant reads one of Iceberg's single values in JSON. It returns nil for any other, such as a list.
func jsonConstant(t column.Type, value jsontext.Value) *column.Vector {
	text := string(value)
	if value.Kind() == '"' && json.Unmarshal(value, &text) != nil {
		return nil
	}
	if t.Is(column.Binary) {
		data, err := hex.DecodeString(text)
		if err != nil {
			return nil
		}
		text = string(data)
	}
	dict, _ := constant(t, text)
	return dict
}

var errWrongType = errors.New("wrong type")

func appendValue(v *column.Vector, value any) error {
	switch value := value.(type) {
	case nil:
		v.AppendNull()
		return nil
	case string:
		return appendText(v, value)
	case []byte:
		if v.Type.Is(column.UUID) && len(value) == len(uuid.UUID{}) {
			return appendValue(v, [16]byte(value))
		}
		return appendText(v, string(value))
	case [16]byte:
		return appendText(v, uuid.UUID(value).String())
	case *big.Rat:
		return appendText(v, value.FloatString(int(v.Type.Scale)))
	case int32:
		return appendValue(v, int64(value))
	case int64: // Not every writer gives a time its logical type.
		if v.Type.Is(column.Date, column.Time, column.Timestamp) {
			v.AppendWord(uint64(value))
			return nil
		}
	case float32: // Its column may have been widened since.
		return appendValue(v, float64(value))
	case time.Duration:
		return appendTime(v, time.Unix(0, int64(value)))
	case time.Time:
		return appendTime(v, value)
	}
	return appendText(v, fmt.Sprint(value))
}

// decimalText bounds the exponent, which big.Rat would otherwise multiply out.
var decimalText = regexp.MustCompile(`^[-+]?[\d.]{1,80}([eE][-+]?\d{1,2})?$`)

func appendText(v *column.Vector, text string) error {
	t := v.Type
	switch {
	case t.Is(column.Text, column.Binary):
		v.AppendBytes([]byte(text))
		return nil
	case t.Is(column.UUID):
		id, err := uuid.Parse(text)
		v.AppendBytes(id[:])
		return err
	case t.Is(column.Bool):
		truth, err := strconv.ParseBool(text)
		v.AppendWord(column.Bit(truth))
		return err
	case t.Is(column.Int):
		n, err := strconv.ParseInt(text, 10, int(t.Bits))
		v.AppendWord(uint64(n))
		return err
	case t.Is(column.Float):
		f, err := strconv.ParseFloat(text, int(t.Bits))
		v.AppendWord(math.Float64bits(f))
		return err
	case t.Is(column.Decimal) && decimalText.MatchString(text):
		return appendDecimal(v, text)
	case t.Is(column.Time):
		text = "1970-01-01T" + text
	}
	// A timestamp without a zone is taken for UTC.
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", time.RFC3339} {
		if instant, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return appendTime(v, instant)
		}
	}
	return errWrongType
}

func appendDecimal(v *column.Vector, text string) error {
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return errWrongType
	}
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Type.Scale)), nil)
	number.Mul(number, new(big.Rat).SetInt(scale))
	unscaled := number.Num()
	if !number.IsInt() || unscaled.BitLen() >= 8*column.DecimalSize {
		return errWrongType
	}
	mask := new(big.Int).SetUint64(math.MaxUint64)
	high := new(big.Int).Rsh(unscaled, 64).Int64()
	v.AppendDecimalWords(uint64(high), mask.And(mask, unscaled).Uint64())
	return nil
}

func appendTime(v *column.Vector, instant time.Time) error {
	t := v.Type
	switch {
	case t.Is(column.Date):
		v.AppendWord(uint64(instant.Truncate(t.Unit).Unix() / int64(t.Unit/time.Second)))
	case !t.Is(column.Time, column.Timestamp):
		return errWrongType
	case t.Unit == time.Microsecond:
		v.AppendWord(uint64(instant.UnixMicro()))
	case time.Unix(0, instant.UnixNano()).Equal(instant):
		v.AppendWord(uint64(instant.UnixNano()))
	default:
		return errWrongType
	}
	return nil
}
