package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"foundry/host/internal/suggest"
)

// maxBrackets bounds the open brackets of a file. The parser recurses on them.
const maxBrackets = 200

// decode fills the file in from its text. The library parses; the assignment is
// done here, since the library's own matches keys in any case, takes a bare
// number for nanoseconds, and gives no line for an unknown key.
func (f *File) decode() error {
	depth := 0
	for i, r := range f.text {
		if depth = max(0, depth+strings.Count("[{", string(r))-strings.Count("]}", string(r))); depth > maxBrackets {
			return fmt.Errorf("%s:%d: brackets are nested more than %d deep", f.Path, 1+strings.Count(f.text[:i], "\n"), maxBrackets)
		}
	}
	var root map[string]any
	if _, err := toml.Decode(f.text, &root); err != nil {
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			line := 1 + strings.Count(f.text[:max(0, min(syntax.Position.Start, len(f.text)))], "\n")
			return fmt.Errorf("%s:%d: this is not valid TOML: %s", f.Path, line, syntax.Message)
		}
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	quoteTimes(root)
	return f.assign(nil, root, reflect.ValueOf(f).Elem())
}

// Errorf returns a complaint about the key at a path, with its file and line.
func (f *File) Errorf(key []string, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.Path, f.line(key), fmt.Errorf(format, args...))
}

// lineProbe makes the library report a key's position, which it tells only in errors.
type lineProbe struct{}

func (lineProbe) UnmarshalTOML(any) error { return errors.New("probe") }

// line returns the line of a key, or of the nearest table that has one.
func (f *File) line(key []string) int {
	var table map[string]toml.Primitive
	meta, err := toml.Decode(f.text, &table)
	line := 1
	for i := 0; err == nil && len(table) > 0; i++ {
		// A table that is only implied has no line, so its first key stands for it.
		name := slices.Min(slices.Collect(maps.Keys(table)))
		if i < len(key) {
			name = key[i]
		}
		value, ok := table[name]
		if !ok {
			break
		}
		if at, _ := errors.AsType[toml.ParseError](meta.PrimitiveDecode(value, &lineProbe{})); at.Position.Line > 0 {
			if line = 1 + strings.Count(f.text[:min(at.Position.Start, len(f.text))], "\n"); i >= len(key)-1 {
				break
			}
		}
		table = nil
		err = meta.PrimitiveDecode(value, &table)
	}
	return line
}

func (f *File) assign(key []string, from any, to reflect.Value) error {
	wrong := func(want string) error {
		return f.Errorf(key, "%s must be %s, not %s", toml.Key(key), want, describe(from))
	}
	text, isText := from.(string)
	number, isInt := from.(int64)
	switch kind := to.Kind(); {
	case to.Type() == reflect.TypeFor[time.Duration]():
		d, err := ParseDuration(text)
		if err != nil {
			return wrong(`a time with its unit, such as "30s", "5m" or "7d"`)
		}
		to.SetInt(int64(d))
	case kind == reflect.String:
		if !isText {
			return wrong("a string in quotes")
		}
		to.SetString(text)
	case kind == reflect.Int:
		if !isInt || number < 1 || number > math.MaxInt32 {
			return wrong("a whole number from 1 to 2147483647")
		}
		to.SetInt(number)
	case kind == reflect.Bool:
		value, ok := from.(bool)
		if !ok {
			return wrong("true or false")
		}
		to.SetBool(value)
	case kind == reflect.Pointer: // to a float64
		value, ok := from.(float64)
		if isInt {
			value, ok = float64(number), true
		}
		if !ok || math.IsNaN(value) || math.IsInf(value, 0) {
			return wrong("a number")
		}
		to.Set(reflect.ValueOf(&value))
	case kind == reflect.Interface:
		to.Set(reflect.ValueOf(from))
	case kind == reflect.Slice: // of strings
		items, ok := from.([]any)
		for _, item := range items {
			text, isText := item.(string)
			if !isText {
				return f.Errorf(key, "%s must be a list of strings, but holds %s", toml.Key(key), describe(item))
			}
			to.Set(reflect.Append(to, reflect.ValueOf(text)))
		}
		if !ok {
			return wrong(`a list, such as ["a", "b"]`)
		}
	default:
		table, ok := from.(map[string]any)
		if !ok {
			return wrong("a table")
		}
		return f.assignTable(key, table, to)
	}
	return nil
}

func (f *File) assignTable(key []string, table map[string]any, to reflect.Value) error {
	var fields map[string][]int
	if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
	} else {
		fields = fieldsByKey(to.Type())
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		at := append(slices.Clip(key), name)
		var target reflect.Value
		if to.Kind() == reflect.Map {
			target = reflect.New(to.Type().Elem()).Elem()
		} else if index, ok := fields[name]; ok {
			target = to.FieldByIndex(index)
		} else {
			return f.unknownKey(at, slices.Sorted(maps.Keys(fields)))
		}
		if err := f.assign(at, table[name], target); err != nil {
			return err
		}
		if to.Kind() == reflect.Map {
			to.SetMapIndex(reflect.ValueOf(name), target)
		}
	}
	return nil
}

func (f *File) unknownKey(key, valid []string) error {
	name, where := key[len(key)-1], ""
	if len(key) > 1 {
		where = fmt.Sprintf(" in [%s]", toml.Key(key[:len(key)-1]))
	}
	nearest, likely := suggest.Nearest(name, valid)
	if likely {
		return f.Errorf(key, "unknown key %.80q%s; did you mean %q?", name, where, nearest)
	}
	return f.Errorf(key, "unknown key %.80q%s; the nearest is %q, and the valid keys are %s", name, where, nearest, strings.Join(valid, ", "))
}

func fieldsByKey(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if key := field.Tag.Get("toml"); key != "" && key != "-" {
			fields[key] = field.Index
		}
	}
	return fields
}

// describe names a value's type. It shows no string, which might be a secret in the wrong place.
func describe(value any) string {
	switch value.(type) {
	case string:
		return "this string"
	case int64, float64, bool:
		return fmt.Sprint(value)
	case []any:
		return "a list"
	case []map[string]any:
		return "a list of tables (write [name], not [[name]])"
	case map[string]any:
		return "a table"
	default:
		return "a date"
	}
}

// ParseDuration reads a positive duration as Go writes it, or in days, as "7d".
func ParseDuration(text string) (time.Duration, error) {
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && !strings.ContainsAny(days, "hms") {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 || d > math.MaxInt64/scale {
		return 0, errors.New("give a time above zero with its unit, such as 30s, 5m or 7d")
	}
	return d * scale, nil
}
