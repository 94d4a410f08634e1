package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"foundry/sdk/api"
)

// calls counts the uses of the methods below, which stand for an author's code.
var calls int

type shout string

func (s shout) MarshalText() ([]byte, error) { calls++; return []byte(strings.ToUpper(string(s))), nil }

type counted int

func (c *counted) UnmarshalJSON(data []byte) error { calls++; *c = counted(len(data)); return nil }

type loudByte byte

func (*loudByte) MarshalJSON() ([]byte, error) { calls++; return []byte(" 7"), nil }

type neverZero struct{ N int }

func (*neverZero) IsZero() bool { calls++; return false }

type (
	label      string
	octet      byte
	rawPointer *json.RawMessage
	tree       struct {
		Name     string  `json:"name"`
		Children []*tree `json:"children,omitempty"`
	}
	inner struct {
		A int
		B string `json:"b"`
	}
	embeds struct {
		inner
		C      bool
		hidden int
	}
	hides struct {
		inner
		B int `json:"b"`
	}
	// Base is exported, so that encoding/json can make one.
	Base         struct{ A int }
	embedsOthers struct {
		*Base
		label
	}
	embedsByName struct {
		Base `json:"base"`
	}
)

var plainTypes = typesOf(false, 0, int8(0), int64(0), uint8(0), uint64(0), uintptr(0), float32(0), 0.0, "", label(""), []byte(nil), []octet(nil),
	json.RawMessage(nil), json.Number(""), time.Time{}, []any(nil), map[string]any(nil), map[label]int(nil), tree{}, embeds{hidden: 1})

var oddTypes = typesOf(shout(""), counted(0), []loudByte(nil), neverZero{}, rawPointer(nil), hides{}, embedsOthers{label: ""}, embedsByName{}, struct{ time.Time }{},
	[2]int{}, [0]int{}, map[int]string(nil), map[shout]int(nil), map[json.Number]int(nil), []fmt.Stringer(nil), make(chan int), 0i)

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

// maker makes types, values and JSON from a seed.
type maker struct{ *rand.Rand }

func pick[T any](m maker, from ...T) T { return from[m.IntN(len(from))] }

// usually picks among the first n nearly always.
func usually[T any](m maker, n int, from ...T) T {
	if m.IntN(12) > 0 {
		from = from[:n]
	}
	return pick(m, from...)
}

func (m maker) anyType(depth int) reflect.Type {
	switch choice := m.IntN(8); {
	case depth == 0 || choice < 2:
		return pick(m, usually(m, 1, plainTypes, oddTypes)...)
	case choice == 2:
		return reflect.PointerTo(m.anyType(depth - 1))
	case choice == 3:
		return reflect.SliceOf(m.anyType(depth - 1))
	case choice == 4:
		return reflect.MapOf(reflect.TypeFor[string](), m.anyType(depth-1))
	}
	fields := make([]reflect.StructField, m.IntN(4))
	for i := range fields {
		key := usually(m, 2, "", "key"+fmt.Sprint(i), "-", "a", "A", "F0", "k", "a b", "é", "<", "'")
		options := usually(m, 4, "", ",omitempty", ",omitzero", ",omitzero,omitempty", ",", ",string", ",other")
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: m.anyType(depth - 1), Tag: reflect.StructTag(fmt.Sprintf("json:%q", key+options))}
	}
	return reflect.StructOf(fields)
}

func (m maker) text() string {
	var s string
	for range m.IntN(5) {
		s += usually(m, 12, "a", "some plain words", "<&>/!#[]", `"`, `\`, "\n\t\r\b\f", "\x00\x1f", "\x7f ", "é", "日本", "😀", "\ufffd", "\u2028", "\u2029", "\xff", "\xe2\x80", "\xed\xa0\x80")
	}
	return s
}

func (m maker) number() string {
	return usually(m, 6, "0", "7", "-12", "127", "1.5", "300", "-0", "1e3", "2E-2", "1e39", "1e999", "9007199254740993", "18446744073709551615", "-9223372036854775809", "", "01", "1.", "-", "1e", "+1", " 1")
}

// snippet returns a short JSON value, or something like one.
func (m maker) snippet() string {
	return usually(m, 10, m.number(), "null", "true", "false", "[]", "{}", `"aGk="`, `[1,{"a":null}]`, `"\u00e9\ud83d\ude00\/"`, `"2026-01-02T03:04:05+01:00"`,
		` [ 1 ]`, `"\ud83d"`, `"\ude00\ud83d\u0041"`, `"\ud83d\n"`, `"\u+123"`, `"\u1_23"`, `"\x"`, `"aG\nk="`, "\"\u2028\"", `[1,]`, `{"a":1,}`, `{,}`, "nul", "1 2", "1\x00")
}

func (m maker) fill(v reflect.Value, depth int) {
	if !v.CanSet() && v.Kind() != reflect.Struct || depth == 0 || m.IntN(6) == 0 {
		return
	}
	switch t, kind := v.Type(), v.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(m.snippet()))
	case t == reflect.TypeFor[json.Number]():
		v.SetString(m.number())
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(usually(m, 1, 2026, 10000), 1, 2, 3, 4, 5, m.IntN(1e9), time.UTC)))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(m.Uint64()) >> m.IntN(64))
	case v.CanUint():
		v.SetUint(m.Uint64() >> m.IntN(64))
	case v.CanFloat():
		v.SetFloat(usually(m, 3, 3, m.NormFloat64(), m.NormFloat64()*math.Pow10(m.IntN(34)-10), math.Copysign(0, -1), 1e-6, 1e21, math.NaN(), math.Inf(1)))
	case kind == reflect.String:
		v.SetString(m.text())
	case kind == reflect.Interface && t.NumMethod() == 0:
		v.Set(m.value(m.anyType(1), depth-1))
	case kind == reflect.Pointer:
		v.Set(m.value(t.Elem(), depth-1).Addr())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 0, 0))
		for range m.IntN(4) {
			v.Set(reflect.Append(v, m.value(t.Elem(), depth-1)))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range m.IntN(4) {
			v.SetMapIndex(m.value(t.Key(), depth), m.value(t.Elem(), depth-1))
		}
	case kind == reflect.Struct:
		for i := range t.NumField() {
			m.fill(v.Field(i), depth-1)
		}
	}
}

func (m maker) value(t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	m.fill(v, depth)
	return v
}

// document returns JSON for a type, which is often not quite right.
func (m maker) document(t reflect.Type) []byte {
	encoded := func() []byte { data, _ := json.Marshal(m.value(t, 5).Interface()); return data }
	data := encoded()
	switch at := m.IntN(len(data) + 1); m.IntN(12) {
	case 0:
		return []byte(m.snippet())
	case 1:
		return data[:at]
	case 2:
		return fmt.Appendf(nil, "%s%s%s", data[:at], pick(m, " ", "\n", ",", ":", `"`, `\`, "0", "e", "}", "]", "\x01", "\xff"), data[min(at+m.IntN(2), len(data)):])
	case 3:
		return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte(`"F`), []byte(`"f`)), []byte(`"k`), []byte(pick(m, `"K`, "\"\u212a", `"\u006b`)))
	case 4: // each key twice
		return fmt.Appendf(nil, "%s,%s", bytes.TrimSuffix(data, []byte("}")), bytes.TrimPrefix(encoded(), []byte("{")))
	case 5:
		return bytes.Replace(data, []byte("{"), fmt.Appendf(nil, `{%q:%s,`, pick(m, "other", "F0", "key1", "hidden"), m.snippet()), 1)
	case 6:
		var spaced bytes.Buffer
		_ = json.Indent(&spaced, data, "\r", " \t") // what is not JSON gives nothing, which is a case too
		return spaced.Bytes()
	}
	return data
}

const rounds = 15_000

// outcome runs f, and returns its error and how often it called an author's code.
func outcome(f func() error) string {
	calls = 0
	err := f()
	return fmt.Sprintf("error %v after %d calls", err, calls)
}

func TestMarshalAgreesWithEncodingJSON(t *testing.T) {
	short := 0
	for seed := range uint64(rounds) {
		m := maker{rand.New(rand.NewPCG(seed, 1))}
		value := m.value(m.anyType(3), 5)
		v := pick(m, value, value.Addr()).Interface()
		var got []byte
		var want bytes.Buffer
		enc := json.NewEncoder(&want)
		enc.SetEscapeHTML(false)
		gotEnd := outcome(func() (err error) { got, err = Marshal(v); return err })
		wantEnd := outcome(func() error { return enc.Encode(v) })
		if string(got) != strings.TrimSuffix(want.String(), "\n") || gotEnd != wantEnd {
			t.Fatalf("seed %d: %#v\ngot  %s, %s\nwant %s, %s", seed, v, got, gotEnd, &want, wantEnd)
		}
		if new(encoder).dynamic(reflect.ValueOf(v), 0) {
			short++
		}
	}
	wantBothWays(t, short)
}

func TestUnmarshalAgreesWithEncodingJSON(t *testing.T) {
	short := 0
	for seed := range uint64(rounds) {
		m := maker{rand.New(rand.NewPCG(seed, 2))}
		typ, exact := m.anyType(3), seed%2 == 0
		data := m.document(usually(m, 1, typ, m.anyType(2)))
		ours, theirs := Unmarshal, json.Unmarshal
		if exact {
			ours, theirs = UnmarshalExact, func(data []byte, v any) error {
				dec := json.NewDecoder(bytes.NewReader(data))
				dec.UseNumber()
				return dec.Decode(v)
			}
		}
		got, want := reflect.New(typ).Interface(), reflect.New(typ).Interface()
		if m.IntN(10) == 0 { // something to merge with
			earlier := m.document(typ)
			_, _ = json.Unmarshal(earlier, got), json.Unmarshal(earlier, want)
		}
		lent := bytes.Clone(data)
		gotEnd := outcome(func() error { return ours(lent, got) })
		clear(lent)
		wantEnd := outcome(func() error { return theirs(data, want) })
		if !reflect.DeepEqual(got, want) || gotEnd != wantEnd {
			t.Fatalf("seed %d: %q into %s\ngot  %+v, %s\nwant %+v, %s", seed, data, typ, got, gotEnd, want, wantEnd)
		}
		if d := (decoder{data: data, exact: exact}); d.fill(reflect.New(typ).Interface()) {
			short++
		}
	}
	wantBothWays(t, short)
}

// wantBothWays keeps a property from holding only because encoding/json did all the work.
func wantBothWays(t *testing.T, short int) {
	t.Helper()
	if short < rounds/2 || short > rounds*9/10 {
		t.Errorf("%d of %d cases took the short way; want most, but not nearly all", short, rounds)
	}
}

func TestTheMessagesOfEveryCallTakeTheShortWay(t *testing.T) {
	raw := json.RawMessage(`{"a":[1,"b"]}`)
	for _, message := range []any{
		api.Call{Kind: api.KindTool, Input: raw, Run: api.Run{Owner: "é", Context: raw}},
		api.Result{Content: []api.Content{{Text: "a\nb"}, {JSON: raw}, {Data: raw}}},
		api.HostCall{Value: raw, IfVersion: new(int64(1)), Request: &api.HTTPRequest{Headers: map[string][]string{"A": {"b"}}, Body: raw}},
		api.HTTPResponse{Status: 200, Body: raw},
		api.EntryPage{Entries: []api.Entry{{Value: raw}}},
		api.Event{Data: raw},
	} {
		var e encoder
		back := reflect.New(reflect.TypeOf(message))
		if !e.dynamic(reflect.ValueOf(message), 0) || !(&decoder{data: e.out}).fill(back.Interface()) || !reflect.DeepEqual(back.Elem().Interface(), message) {
			t.Errorf("%T was written as %s, and read as %+v", message, e.out, back.Elem())
		}
	}
}

func TestCyclesAndDepthAreLeftToEncodingJSON(t *testing.T) {
	cycle := &tree{}
	cycle.Children = []*tree{cycle}
	if _, err := Marshal(cycle); err == nil || !strings.Contains(err.Error(), "cycle") {
		t.Errorf("a cycle gave %v", err)
	}
	for depth, fails := range map[int]bool{maxDepth + 1: false, 20_000: true} {
		var v any
		if err := Unmarshal([]byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)), &v); (err != nil) != fails {
			t.Errorf("a depth of %d gave %v", depth, err)
		}
	}
}

func TestPrepareCallsNoMethod(t *testing.T) {
	calls = 0
	Prepare[shout]()
	Prepare[loudByte]()
	Prepare[struct {
		A shout
		B neverZero `json:",omitzero"`
	}]()
	if calls > 0 {
		t.Errorf("it made %d calls", calls)
	}
}
