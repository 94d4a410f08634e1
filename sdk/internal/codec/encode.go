package codec

import (
	"bytes"
	"encoding/base64"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// encoder writes JSON. A method that reports false has met a value that is not plain.
type encoder struct{ out []byte }

// dynamic writes what an interface holds.
func (e *encoder) dynamic(v reflect.Value, depth int) bool {
	if !v.IsValid() {
		return e.write("null")
	}
	return e.value(planOf(v.Type()), v, depth)
}

func (e *encoder) write(text string) bool {
	e.out = append(e.out, text...)
	return true
}

func (e *encoder) value(p *plan, v reflect.Value, depth int) bool {
	switch p.form {
	case asBase64, asRaw, asPointer, asSlice, asMap:
		if v.IsNil() {
			return e.write("null")
		}
	}
	if depth++; depth > maxDepth {
		return false
	}
	switch p.form {
	case asBool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case asInt:
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case asUint:
		e.out = strconv.AppendUint(e.out, v.Uint(), 10)
	case asBase64:
		e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), v.Bytes()), '"')
	case asFloat:
		return e.float(v.Float(), v.Type().Bits())
	case asString:
		return e.text(v.String())
	case asNumber:
		d := decoder{data: []byte(v.String())}
		_, ok := d.number()
		return ok && d.at == len(d.data) && e.write(v.String())
	case asRaw:
		d := decoder{data: v.Bytes()}
		e.out = append(e.out, d.data...)
		return d.skip() && d.ended() && !d.spaced
	case asTime:
		quoted, err := v.Interface().(time.Time).MarshalJSON()
		e.out = append(e.out, quoted...)
		return err == nil
	case asAny:
		return e.dynamic(v.Elem(), depth)
	case asPointer:
		return e.value(p.elem, v.Elem(), depth)
	case asSlice:
		return e.slice(p, v, depth)
	case asMap:
		return e.table(p, v, depth)
	case asStruct:
		return e.fields(p, v, depth)
	default:
		return false
	}
	return true
}

// closeList puts a bracket in place of the comma after the last item, if there is one.
func (e *encoder) closeList(bracket byte) bool {
	e.out = append(bytes.TrimSuffix(e.out, []byte(",")), bracket)
	return true
}

func (e *encoder) slice(p *plan, v reflect.Value, depth int) bool {
	e.write("[")
	for i := range v.Len() {
		if !e.value(p.elem, v.Index(i), depth) {
			return false
		}
		e.write(",")
	}
	return e.closeList(']')
}

func (e *encoder) table(p *plan, v reflect.Value, depth int) bool {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	e.write("{")
	for _, key := range keys {
		if !e.text(key.String()) || !e.write(":") || !e.value(p.elem, v.MapIndex(key), depth) {
			return false
		}
		e.write(",")
	}
	return e.closeList('}')
}

func (e *encoder) fields(p *plan, v reflect.Value, depth int) bool {
	e.write("{")
	for i := range p.fields {
		f := &p.fields[i]
		item := v.FieldByIndex(f.index)
		if f.omitEmpty && isEmpty(item) || f.omitZero && item.IsZero() {
			continue
		}
		e.out = append(append(append(e.out, '"'), f.key...), '"', ':')
		if !e.value(f.plan, item, depth) {
			return false
		}
		e.write(",")
	}
	return e.closeList('}')
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	case reflect.Struct, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return false
	}
	return v.IsZero()
}

// float takes the numbers that are written with no exponent, with a margin for rounding.
func (e *encoder) float(f float64, bits int) bool {
	e.out = strconv.AppendFloat(e.out, f, 'f', -1, bits)
	return f == 0 || 2e-6 < math.Abs(f) && math.Abs(f) < 1e20
}

func (e *encoder) text(s string) bool {
	const hex = "0123456789abcdef"
	e.write(`"`)
	for rest := []byte(s); ; rest = rest[1:] {
		i := plain(rest, 0)
		if e.out, rest = append(e.out, rest[:i]...), rest[i:]; len(rest) == 0 {
			return e.write(`"`)
		}
		switch letter := strings.IndexByte(escapedBytes, rest[0]); {
		case letter >= 0:
			e.out = append(e.out, '\\', escapeLetters[letter])
		case rest[0] < ' ':
			e.out = append(e.out, '\\', 'u', '0', '0', hex[rest[0]>>4], hex[rest[0]&15])
		default:
			return false
		}
	}
}
