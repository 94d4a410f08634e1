package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"foundry/sdk/internal/codec"
)

// Decode reads a model's arguments. JSON Schema counts 3.0 and 1e3 as integers
// and encoding/json does not, so those are rewritten if they are in the way.
func Decode[T any](input []byte) (T, error) {
	var v T
	err := codec.UnmarshalExact(input, &v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasPrefix(mismatch.Value, "number ") {
		v = *new(T)
		err = codec.UnmarshalExact(rewriteIntegers(input), &v)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return v, fmt.Errorf("invalid input: %q takes a value of type %s, not %s", mismatch.Field, mismatch.Type, mismatch.Value)
	}
	if err != nil {
		return v, fmt.Errorf("invalid input: %w", err)
	}
	return v, nil
}

// rewriteIntegers writes each whole number in valid JSON as plain digits.
func rewriteIntegers(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for i := 0; i < len(data); {
		start := i
		i++
		switch c := data[start]; {
		case c == '"':
			for ; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			i = min(i+1, len(data))
		case c == '-' || '0' <= c && c <= '9':
			for i < len(data) && strings.IndexByte("0123456789+-.eE", data[i]) >= 0 {
				i++
			}
			if digits, ok := integer(string(data[start:i])); ok {
				out = append(out, digits...)
				continue
			}
		}
		out = append(out, data[start:i]...)
	}
	return out
}

// integer returns a JSON number as plain digits, if it is whole and has no more
// digits than a uint64. It works on the text, so nothing is rounded.
func integer(number string) (string, bool) {
	const maxDigits = 20
	number, negative := strings.CutPrefix(strings.ToLower(number), "-")
	mantissa, exponent, scaled := strings.Cut(number, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	significant := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(significant, "0")
	if digits == "" {
		return "0", true
	}
	zeros := len(significant) - len(digits) - len(fraction)
	if scaled {
		shift, err := strconv.ParseInt(exponent, 10, 16)
		if err != nil {
			return "", false
		}
		zeros += int(shift)
	}
	if zeros < 0 || len(digits)+zeros > maxDigits {
		return "", false
	}
	if negative {
		digits = "-" + digits
	}
	return digits + strings.Repeat("0", zeros), true
}
