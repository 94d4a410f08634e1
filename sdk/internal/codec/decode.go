package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// fill reads all the data into what v points to, or leaves that as it was. It takes only
// a zero value, which it can put back, and which has nothing to merge the data with.
func (d *decoder) fill(v any) bool {
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() || !pointer.Elem().IsZero() {
		return false
	}
	target := pointer.Elem()
	if d.value(planOf(target.Type()), target) && d.ended() {
		return true
	}
	target.SetZero()
	return false
}

// value reads into v, which is zero.
func (d *decoder) value(p *plan, v reflect.Value) bool {
	if d.peek() == 'n' && p.form != foreign && p.form != asRaw {
		return d.word("null")
	}
	switch p.form {
	case asBool:
		v.SetBool(d.word("true"))
		return v.Bool() || d.word("false")
	case asInt:
		number, ok := d.number()
		n, err := strconv.ParseInt(string(number), 10, 64)
		v.SetInt(n)
		return ok && err == nil && v.Int() == n
	case asUint:
		number, ok := d.number()
		n, err := strconv.ParseUint(string(number), 10, 64)
		v.SetUint(n)
		return ok && err == nil && v.Uint() == n
	case asFloat:
		number, ok := d.number()
		f, err := strconv.ParseFloat(string(number), v.Type().Bits())
		v.SetFloat(f)
		return ok && err == nil
	case asNumber:
		number, ok := d.number()
		v.SetString(string(number))
		return ok
	case asString:
		text, ok := d.text()
		v.SetString(string(text))
		return ok
	case asBase64:
		text, ok := d.text()
		data, err := base64.StdEncoding.AppendDecode([]byte{}, text)
		v.SetBytes(data)
		return ok && err == nil
	case asRaw:
		raw, ok := d.raw()
		v.SetBytes(bytes.Clone(raw))
		return ok
	case asTime:
		raw, ok := d.raw()
		return ok && v.Addr().Interface().(*time.Time).UnmarshalJSON(raw) == nil
	case asAny:
		return d.anything(v)
	case asPointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(p.elem, v.Elem())
	case asSlice:
		return d.slice(p, v)
	case asMap:
		return d.table(p, v)
	case asStruct:
		return d.list('{', '}', func() bool { return d.member(p, v) })
	}
	return false
}

func (d *decoder) anything(v reflect.Value) bool {
	var t reflect.Type
	switch next := d.peek(); {
	case next == '"':
		t = reflect.TypeFor[string]()
	case next == '{':
		t = reflect.TypeFor[map[string]any]()
	case next == '[':
		t = reflect.TypeFor[[]any]()
	case next == 't' || next == 'f':
		t = reflect.TypeFor[bool]()
	case d.exact:
		t = reflect.TypeFor[json.Number]()
	default:
		t = reflect.TypeFor[float64]()
	}
	held := reflect.New(t).Elem()
	ok := d.value(planOf(t), held)
	v.Set(held)
	return ok
}

func (d *decoder) slice(p *plan, v reflect.Value) bool {
	v.Grow(2) // so that even an empty list is not nil
	return d.list('[', ']', func() bool {
		n := v.Len()
		v.Grow(1)
		v.SetLen(n + 1)
		return d.value(p.elem, v.Index(n))
	})
}

func (d *decoder) table(p *plan, v reflect.Value) bool {
	t := v.Type()
	v.Set(reflect.MakeMap(t))
	key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	return d.list('{', '}', func() bool {
		name, ok := d.key()
		if item.SetZero(); !ok || !d.value(p.elem, item) {
			return false
		}
		key.SetString(string(name))
		v.SetMapIndex(key, item)
		return true
	})
}

// member reads one member of an object into a struct.
func (d *decoder) member(p *plan, v reflect.Value) bool {
	key, ok := d.key()
	if !ok {
		return false
	}
	for i := range p.fields {
		if f := &p.fields[i]; f.key == string(key) {
			// A key that comes again is merged with what it gave before.
			target := v.FieldByIndex(f.index)
			return target.IsZero() && d.value(f.plan, target)
		}
	}
	for i := range p.fields {
		if strings.EqualFold(p.fields[i].key, string(key)) {
			return false
		}
	}
	return d.skip()
}
