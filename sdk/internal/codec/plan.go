package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// form says how the values of a type are read and written.
type form uint8

const (
	foreign form = iota // by encoding/json alone
	asBool
	asInt
	asUint
	asFloat
	asString
	asBase64
	asRaw
	asNumber
	asTime
	asAny
	asPointer
	asSlice
	asMap
	asStruct
)

// plan is what has to be known of a type.
type plan struct {
	form   form
	elem   *plan
	fields []field
}

type field struct {
	*plan
	key                 string
	index               []int
	omitEmpty, omitZero bool
}

var (
	planning sync.Mutex
	plans    = map[reflect.Type]*plan{}
)

func planOf(t reflect.Type) *plan {
	planning.Lock()
	p := study(t)
	planning.Unlock()
	return p
}

func study(t reflect.Type) *plan {
	p := plans[t]
	if p != nil {
		return p
	}
	p = &plan{form: formOf(t)}
	plans[t] = p // before its parts, which may lead back to it
	switch p.form {
	case asPointer, asSlice, asMap:
		p.elem = study(t.Elem())
	case asStruct:
		if !p.addFields(t, nil) {
			p.form = foreign
		}
	}
	return p
}

func formOf(t reflect.Type) form {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		return asRaw
	case t == reflect.TypeFor[json.Number]():
		return asNumber
	case t == reflect.TypeFor[time.Time]():
		return asTime
	case kind == reflect.Pointer && t.Name() == "":
		return asPointer
	case has[json.Marshaler](t), has[json.Unmarshaler](t), has[encoding.TextMarshaler](t), has[encoding.TextUnmarshaler](t):
		return foreign
	case kind == reflect.Bool:
		return asBool
	case reflect.Int <= kind && kind <= reflect.Int64:
		return asInt
	case reflect.Uint <= kind && kind <= reflect.Uintptr:
		return asUint
	case kind == reflect.Float32, kind == reflect.Float64:
		return asFloat
	case kind == reflect.String:
		return asString
	case kind == reflect.Interface && t.NumMethod() == 0:
		return asAny
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return asSlice
	case kind == reflect.Slice && formOf(t.Elem()) == asUint:
		return asBase64
	case kind == reflect.Map && formOf(t.Key()) == asString:
		return asMap
	case kind == reflect.Struct:
		return asStruct
	}
	return foreign
}

// has reports whether a type, or a pointer to it, has the methods of I.
func has[I any](t reflect.Type) bool {
	methods := reflect.TypeFor[I]()
	return t.Implements(methods) || (t.PkgPath() != "" || t.Kind() == reflect.Struct) && reflect.PointerTo(t).Implements(methods)
}

// addFields adds the fields of a struct that is embedded at an index, and reports
// whether they are plain. They are not if one hides another.
func (p *plan) addFields(t reflect.Type, at []int) bool {
	for i := range t.NumField() {
		declared := t.Field(i)
		tag := declared.Tag.Get("json")
		if tag == "-" || !declared.IsExported() && !declared.Anonymous {
			continue
		}
		key, options, _ := strings.Cut(tag, ",")
		f := field{key: key, index: append(slices.Clip(at), i)}
		if declared.Anonymous {
			if tag != "" || declared.Type.Kind() != reflect.Struct || !p.addFields(declared.Type, f.index) {
				return false
			}
			continue
		}
		for option := range strings.SplitSeq(options, ",") {
			switch {
			case option == "omitempty":
				f.omitEmpty = true
			case option == "omitzero" && !has[interface{ IsZero() bool }](declared.Type):
				f.omitZero = true
			case option != "":
				return false
			}
		}
		if key == "" {
			f.key = declared.Name
		}
		if strings.ContainsFunc(key, unusualInKey) || slices.ContainsFunc(p.fields, func(other field) bool { return other.key == f.key }) {
			return false
		}
		f.plan = study(declared.Type)
		p.fields = append(p.fields, f)
	}
	return true
}

func unusualInKey(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.$@", r)
}
