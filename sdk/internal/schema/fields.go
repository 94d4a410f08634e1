package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// field is a struct field as encoding/json sees it.
type field struct {
	reflect.StructField
	key      string
	optional bool
	quoted   bool
	// rank settles which of several fields with one key is used: the lowest.
	rank int
}

// fieldsOf returns the fields of a struct in the order of their declaration,
// with those of embedded structs in their place.
func fieldsOf(t reflect.Type) ([]field, error) {
	all, err := collect(t, nil, false)
	if err != nil {
		return nil, err
	}
	best := map[string]int{}
	for _, f := range all {
		if rank, seen := best[f.key]; !seen || f.rank < rank {
			best[f.key] = f.rank
		}
	}
	all = slices.DeleteFunc(all, func(f field) bool { return f.rank != best[f.key] })
	for i, f := range all {
		for _, other := range all[:i] {
			if other.key == f.key {
				// encoding/json would ignore both, silently.
				return nil, fmt.Errorf("fields %s and %s both have the JSON name %q", other.Name, f.Name, f.key)
			}
		}
	}
	return all, nil
}

// collect lists the fields of t, which is embedded in the structs in outer.
func collect(t reflect.Type, outer []reflect.Type, optional bool) ([]field, error) {
	if slices.Contains(outer, t) {
		return nil, fmt.Errorf("type %s embeds itself", t)
	}
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		base, pointer := f.Type, f.Type.Kind() == reflect.Pointer
		if pointer {
			base = base.Elem()
		}
		embedded := f.Anonymous && base.Kind() == reflect.Struct
		tag := f.Tag.Get("json")
		if tag == "-" || !f.IsExported() && !embedded {
			continue
		}
		if !f.IsExported() && pointer {
			return nil, fmt.Errorf("the embedded field *%s cannot be set, since its type is not exported; embed it by value", f.Name)
		}
		key, rest, _ := strings.Cut(tag, ",")
		if embedded && key == "" {
			inner, err := collect(base, append(outer, t), optional || pointer)
			if err != nil {
				return nil, err
			}
			fields = append(fields, inner...)
			continue
		}
		rank := 2 * len(outer)
		if key == "" {
			key, rank = f.Name, rank+1
		}
		options := strings.Split(rest, ",")
		fields = append(fields, field{
			StructField: f,
			key:         key,
			optional:    optional || pointer || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
			quoted:      slices.Contains(options, "string") && reflect.Bool <= base.Kind() && base.Kind() <= reflect.Float64,
			rank:        rank,
		})
	}
	return fields, nil
}
