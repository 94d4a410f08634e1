package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// everything has a field of each plain form.
type everything struct {
	inner
	K     int8
	U     uint16           `json:"u,omitempty"`
	F     float32          `json:"f,omitzero"`
	S     string           `json:"-,"` //nolint:staticcheck // encoding/json names this field "-", and so must the codec
	Bytes []byte           `json:"y"`
	Raw   json.RawMessage  `json:"r,omitempty"`
	Held  *json.RawMessage `json:"h"`
	N     json.Number      `json:"n,omitempty"`
	T     time.Time        `json:"t"`
	Any   any              `json:"x"`
	P     **bool           `json:"p"`
	L     []struct{}       `json:"l"`
	M     map[label]*inner `json:"m"`
	Self  *everything      `json:"e,omitempty"`
	Größe float64
}

// FuzzAgreesWithEncodingJSON changes documents byte by byte, which the generated ones are not.
func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"A":1,"b":"x","K":-128,"u":65535,"f":1e-6,"-":"\ud83d\ude00\ud83d\u0041\udc00\/","y":"AA\r\n==","r":{"a":[1, 2]},"h":null}`,
		`{"n":-0.0e+0,"t":"2020-01-02T03:04:05.6+07:00","x":{"":[null,1E400]},"p":false,"l":[{},null],"m":{"a":{"A":1},"a":{"b":""}}}`,
		`{"e":{"A":1},"e":{"b":"merged"},"l":[{}],"l":[],"p":true,"p":null,"x":0,"x":null,"f":-0,"f":null}`,
		`{"\u212a":1}`, `{"\u004b":1,"GRÖSSE":2,"größe":1e21}`, `{"Größe":123456789012345678901,"f":3.4028236e38}`,
		`{"y":[1,2],"n":"12","t":"\u0032020-01-02T03:04:05Z"}`, `{"y":"","r":null,"t":null,"u":-0}`,
		"{\"b\":\"\xff\xe2\x80\xa8\x7f\",\"r\":\"\xed\xa0\x80\"}", "\ufeff{}", "{}\x00", `{"A":01}`, `{"A":1,}`, `[,]`, ` null `,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, typ := range []reflect.Type{reflect.TypeFor[everything](), reflect.TypeFor[any](), reflect.TypeFor[json.RawMessage]()} {
			got, want := reflect.New(typ).Interface(), reflect.New(typ).Interface()
			gotEnd := outcome(func() error { return Unmarshal(data, got) })
			wantEnd := outcome(func() error { return json.Unmarshal(data, want) })
			if !reflect.DeepEqual(got, want) || gotEnd != wantEnd {
				t.Fatalf("into %s\ngot  %+v, %s\nwant %+v, %s", typ, got, gotEnd, want, wantEnd)
			}
			wantSameEncoding(t, want)
		}
		for _, v := range []any{string(data), json.RawMessage(data), json.Number(data), map[string][]byte{string(data): data}} {
			wantSameEncoding(t, v)
		}
	})
}

func wantSameEncoding(t *testing.T, v any) {
	t.Helper()
	var got []byte
	var want bytes.Buffer
	enc := json.NewEncoder(&want)
	enc.SetEscapeHTML(false)
	gotEnd := outcome(func() (err error) { got, err = Marshal(v); return err })
	wantEnd := outcome(func() error { return enc.Encode(v) })
	if !bytes.Equal(got, bytes.TrimSuffix(want.Bytes(), []byte("\n"))) || gotEnd != wantEnd {
		t.Fatalf("%#v\ngot  %s, %s\nwant %s, %s", v, got, gotEnd, &want, wantEnd)
	}
}
