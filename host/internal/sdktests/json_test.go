package sdktests

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

// testJSON holds each SDK's parser to Go's, on texts such as an HTTP response may hold.
func testJSON(t *testing.T, s *stage) {
	texts := []string{
		``, ` `, `0`, `-`, `01`, `1.`, `.5`, `1e`, `1e+`, `+1`, `1 2`, `tru`, `nulll`, `"`, `"\`, `"\u12`, `"\x"`, "\"\t\"", "1\x00",
		`[`, `[]`, `[ ]`, `[,]`, `[1,]`, `[1 2]`, `[}`, `{}`, `{ }`, `{,}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{1:1}`, `{"a":1,"a":2}`,
		strings.Repeat("[", 100) + strings.Repeat("]", 100),
	}
	const sample, alphabet = ` {"a" : [1.5, -21, 3E+1, true, false, null, {}, []], "b\n": {"c": "d\"\u00e9\\"}} `, `{}[]",:\ 019.-+eu`
	random := rand.New(rand.NewPCG(1, 2))
	for cut := range sample {
		texts = append(texts, sample[:cut], sample[:cut]+sample[cut+1:])
		for range 5 {
			texts = append(texts, sample[:cut]+string(alphabet[random.IntN(len(alphabet))])+sample[cut+1:])
		}
	}
	// Past its limit on depth a parser must refuse, and not run out of stack.
	texts = append(texts, strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000))

	values := decode[[][]json.RawMessage](t, s.do(t, call("reparse", object{"texts": texts}))[0])
	if len(values) != len(texts) {
		t.Fatalf("got %d answers to %d texts", len(values), len(texts))
	}
	for i, text := range texts {
		if valid := json.Valid([]byte(text)); valid != (len(values[i]) == 1) {
			t.Errorf("%.100q was read as %s", text, values[i])
		} else if valid {
			sameJSON(t, string(values[i][0]), text)
		}
	}
}
