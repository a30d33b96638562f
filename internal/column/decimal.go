package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// DecimalSize is the length of a decimal in Data: its unscaled integer in
// big-endian two's complement with the sign bit flipped, so that bytes sort as numbers.
const DecimalSize = 16

// DecimalType returns the type that a decimal column is read as. One such as BigQuery's BIGNUMERIC,
// whose scale would leave no room for ordinary numbers in MaxDigits, is read as floats.
func DecimalType(precision, scale int) Type {
	if precision > MaxDigits && scale > MaxDigits/2 {
		return Float64
	}
	return Type{Kind: Decimal, Digits: uint8(min(max(precision, 1), MaxDigits)), Scale: uint8(scale)}
}

// AppendScaled adds a decimal of that scale to a vector of its DecimalType. The unscaled integer is in big-endian two's complement.
func (v *Vector) AppendScaled(unscaled []byte, scale int) error {
	if v.Type.Kind == Decimal {
		if !v.AppendDecimal(unscaled) {
			return fault.Data("a decimal has more than the limit of %d digits", MaxDigits)
		}
		return nil
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	exact := new(big.Rat).SetFrac(n, pow10(uint8(scale)))
	f, isExact := exact.Float64()
	if exact.IsInt() && !isExact { // it may be an id
		return fault.Data("a decimal of over %d digits is read as a float, which cannot hold %s; cast the column to a narrower decimal or to text", MaxDigits, exact.RatString())
	}
	v.AppendFloat(f)
	return nil
}

// AppendDecimal adds an unscaled integer given in big-endian two's complement.
// It reports false if that needs more than 128 bits.
func (v *Vector) AppendDecimal(unscaled []byte) bool {
	var high, low uint64
	if len(unscaled) > 0 {
		high = uint64(int64(int8(unscaled[0])) >> 7)
		low = high
	}
	for len(unscaled) > DecimalSize {
		if unscaled[0] != byte(high) || (unscaled[1]^byte(high)) >= 0x80 {
			return false
		}
		unscaled = unscaled[1:]
	}
	for ; len(unscaled)%8 != 0; unscaled = unscaled[1:] {
		low = low<<8 | uint64(unscaled[0])
	}
	for ; len(unscaled) > 0; unscaled = unscaled[8:] {
		high = low
		low = binary.BigEndian.Uint64(unscaled)
	}
	v.AppendDecimalWords(high, low)
	return true
}

// AppendDecimalWords adds an unscaled integer of 128 bits.
func (v *Vector) AppendDecimalWords(high, low uint64) {
	v.AppendWord(Span(len(v.Data), len(v.Data)+DecimalSize))
	v.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(v.Data, high^signBit), low)
}

// TwosComplement undoes AppendDecimal.
func (v *Vector) TwosComplement(i int) []byte {
	b := bytes.Clone(v.Bytes(i))
	b[0] ^= 0x80
	return b
}

var decimalBias = new(big.Int).Lsh(big.NewInt(1), 8*DecimalSize-1)

// Unscaled returns decimal i without its point.
func (v *Vector) Unscaled(i int) *big.Int {
	n := new(big.Int).SetBytes(v.Bytes(i))
	return n.Sub(n, decimalBias)
}

// smallUnscaled is Unscaled without an allocation, for the values that fit.
func (v *Vector) smallUnscaled(i int) (int64, bool) {
	b := v.Bytes(i)
	high := int64(binary.BigEndian.Uint64(b) ^ 1<<63)
	low := int64(binary.BigEndian.Uint64(b[8:]))
	return low, high == low>>63
}

func (v *Vector) appendUnscaled(n *big.Int) bool {
	if n.BitLen() >= 8*DecimalSize {
		return false
	}
	v.AppendBytes(new(big.Int).Add(n, decimalBias).FillBytes(make([]byte, DecimalSize)))
	return true
}

func pow10(n uint8) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func (v *Vector) decimalFloat(i int) float64 {
	n, ok := v.smallUnscaled(i)
	// Both operands are exact here, so the quotient is correctly rounded.
	if ok && max(n, -n) < 1<<53 && v.Type.Scale <= 22 {
		return float64(n) / math.Pow10(int(v.Type.Scale))
	}
	f, _ := strconv.ParseFloat(v.decimalText(i), 64) // 38 digits are always in range
	return f
}

func (v *Vector) decimalText(i int) string {
	digits, negative := strings.CutPrefix(v.Unscaled(i).String(), "-")
	scale := int(v.Type.Scale)
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
