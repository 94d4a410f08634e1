package schema

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

// withField returns a struct whose one field, X, has this type and tag.
func withField[T any](tag string) reflect.Type {
	return reflect.StructOf([]reflect.StructField{{Name: "X", Type: reflect.TypeFor[T](), Tag: reflect.StructTag(tag)}})
}

func TestFieldTypes(t *testing.T) {
	for input, want := range map[reflect.Type]string{
		withField[bool](`jsonschema:"a <b>, c"`):     `{"type":"boolean","description":"a <b>, c"}`,
		withField[int64](``):                         `{"type":"integer"}`,
		withField[uint8](``):                         `{"type":"integer","minimum":0}`,
		withField[**float32](``):                     `{"type":"number"}`,
		withField[json.Number](``):                   `{"type":"number"}`,
		withField[*time.Time](``):                    `{"type":"string","format":"date-time"}`,
		withField[[]byte](``):                        `{"type":"string","contentEncoding":"base64"}`,
		withField[json.RawMessage](``):               `{}`,
		withField[any](``):                           `{}`,
		withField[netip.Addr](``):                    `{"type":"string"}`,
		withField[int](`json:",string" enum:"1,2"`):  `{"type":"string","enum":["1","2"]}`,
		withField[[]int](`json:",string"`):           `{"type":"array","items":{"type":"integer"}}`,
		withField[[2]bool](``):                       `{"type":"array","items":{"type":"boolean"},"minItems":2,"maxItems":2}`,
		withField[map[int]any](``):                   `{"type":"object","additionalProperties":{}}`,
		withField[struct{}](``):                      `{"type":"object","properties":{},"additionalProperties":false}`,
		withField[[]string](`enum:"a, b"`):           `{"type":"array","items":{"type":"string","enum":["a","b"]}}`,
		withField[int64](`enum:"9007199254740993"`):  `{"type":"integer","enum":[9007199254740993]}`,
		withField[*float64](`enum:"-0.5,2"`):         `{"type":"number","enum":[-0.5,2]}`,
		withField[map[netip.Addr]bool](`json:"X,a"`): `{"type":"object","additionalProperties":{"type":"boolean"}}`,
	} {
		data, err := For(input)
		var got struct{ Properties struct{ X json.RawMessage } }
		if err == nil {
			err = json.Unmarshal(data, &got)
		}
		if err != nil || string(got.Properties.X) != want {
			t.Errorf("%s gave %s, %v; want %s", input, got.Properties.X, err, want)
		}
	}
}

type (
	paging struct {
		Page int `json:"page"`
		Z    int `json:"z"`
	}
	Extra struct {
		Note string `json:"note"`
	}
	tree struct {
		Children []struct{ Next *tree }
	}
	Loop     struct{ *Loop }
	nested   []nested
	twoPages struct {
		ThisPage
		NextPage
	}
	ThisPage struct{ Page int }
	NextPage struct{ Page int }
)

func TestStructsFollowEncodingJSON(t *testing.T) {
	type input struct {
		Z string `json:"z"`
		paging
		*Extra
		Skipped chan int `json:"-"`
		_       func()
		Plain   bool
		Empty   bool  `json:"empty,omitempty"`
		Zero    bool  `json:"zero,omitzero"`
		Pointer *bool `json:"pointer"`
	}
	const want = `{"type":"object","properties":{"z":{"type":"string"},"page":{"type":"integer"},"note":{"type":"string"},` +
		`"Plain":{"type":"boolean"},"empty":{"type":"boolean"},"zero":{"type":"boolean"},"pointer":{"type":"boolean"}},` +
		`"required":["z","page","Plain"],"additionalProperties":false}`
	if got, err := For(reflect.TypeFor[*input]()); err != nil || string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestATypeMayAppearTwiceWithoutBeingRecursive(t *testing.T) {
	if _, err := For(reflect.TypeFor[struct{ From, To paging }]()); err != nil {
		t.Error(err)
	}
}

func TestUnusableTypesNameTheField(t *testing.T) {
	for input, want := range map[reflect.Type]string{
		reflect.TypeFor[string]():            "use a struct",
		reflect.TypeFor[tree]():              "field Children.Next: type schema.tree contains itself",
		reflect.TypeFor[Loop]():              "embeds itself",
		reflect.TypeFor[twoPages]():          `both have the JSON name "Page"`,
		reflect.TypeFor[struct{ *paging }](): "embed it by value",
		withField[nested](``):                "field X: type schema.nested contains itself",
		withField[[]chan int](``):            "field X: type chan int cannot be read",
		withField[error](``):                 "field X: type error cannot be read",
		withField[map[bool]int](``):          "field X: type map[bool]int cannot be read",
		withField[int](`enum:"1,1.5"`):       `field X: the enum value "1.5" is not of type integer`,
		withField[bool](`enum:"yes"`):        `field X: the enum value "yes"`,
		withField[paging](`enum:"a"`):        "field X: an enum tag needs",
	} {
		if _, err := For(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", input, err, want)
		}
	}
}

func TestDecodeKeepsNumbersExact(t *testing.T) {
	type input struct {
		N int64
		U []uint64
		F float64
		S string
		A any
	}
	for text, want := range map[string]string{
		`{"N": 9007199254740993, "A": 9007199254740993}`:             "{9007199254740993 [] 0  9007199254740993}",
		`{"S": "\"3.0\\", "N": -9007199254740993.00, "F": 2.5e-1}`:   `{-9007199254740993 [] 0.25 "3.0\ <nil>}`,
		`{"U": [3.0, 1E3, 1200e-2, -0.0, 1.8446744073709551615e19]}`: "{0 [3 1000 12 0 18446744073709551615] 0  <nil>}",
		`{"N": 3.5}`:         `invalid input: "N" takes a value of type int64, not number 3.5`,
		`{"N": 1e999999999}`: `invalid input: "N" takes a value of type int64, not number 1e999999999`,
		`{"N": "3"}`:         `invalid input: "N" takes a value of type int64, not string`,
	} {
		v, err := Decode[input]([]byte(text))
		got := fmt.Sprint(v)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}
