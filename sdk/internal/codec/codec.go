// Package codec reads and writes JSON as encoding/json does, at a fraction of what
// that costs in wasm, where its call for each byte is dear.
//
// It takes plain data by a short way, which runs none of the author's code and so can
// be abandoned at any point. Whatever is not plain goes to encoding/json from the
// start: a type that encodes itself, a key in another case, and every error.
//
// It imports only the standard library.
package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"sync"
)

// maxDepth is where the short way leaves a value, which may be a cycle, to encoding/json.
const maxDepth = 100

// maxKeptBytes bounds a buffer that is kept for the next value.
const maxKeptBytes = 64 << 10

var encoders = sync.Pool{New: func() any { return &encoder{out: make([]byte, 0, 4<<10)} }}

// Marshal is [json.Marshal] without the escaping of <, > and &, which a model
// would have to read through.
func Marshal(v any) ([]byte, error) {
	e := encoders.Get().(*encoder)
	if e.out = e.out[:0]; !e.dynamic(reflect.ValueOf(v), 0) {
		buf := bytes.NewBuffer(e.out[:0])
		enc := json.NewEncoder(buf)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(v); err != nil {
			return nil, err
		}
		e.out = bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	}
	if cap(e.out) > maxKeptBytes {
		return e.out, nil
	}
	data := bytes.Clone(e.out)
	encoders.Put(e)
	return data, nil
}

// Unmarshal is [json.Unmarshal].
func Unmarshal(data []byte, v any) error {
	if d := (decoder{data: data}); d.fill(v) {
		return nil
	}
	return json.Unmarshal(data, v)
}

// UnmarshalExact is [Unmarshal], except that a number in an interface becomes a
// [json.Number], since a float64 rounds integers above 2^53.
func UnmarshalExact(data []byte, v any) error {
	if d := (decoder{data: data, exact: true}); d.fill(v) {
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(v)
}

// Prepare does the work that the first use of a T would. It calls no method of T.
func Prepare[T any]() {
	planOf(reflect.TypeFor[T]())
	// encoding/json studies a type, for both directions, before it sees that there is no value.
	_, _ = json.Marshal((*T)(nil))
}
