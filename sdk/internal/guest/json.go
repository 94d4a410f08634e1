package guest

import (
	"bytes"
	"encoding/json"
)

// Marshal is [json.Marshal] without the escaping of <, > and &, which a model
// would have to read through.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

// Unmarshal is [json.Unmarshal], except that a number in an interface becomes a
// [json.Number], since a float64 rounds integers above 2^53.
func Unmarshal(data []byte, v any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(v)
}
