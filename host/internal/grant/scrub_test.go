package grant

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// token needs escaping in a URL, in JSON and in HTML.
const token = `sk-9f/Qz+7 "p&ss"\é<0123456789>`

var held = Placeholder("TOKEN")

func drawValue(t *rapid.T) string {
	return "K" + rapid.StringOfN(rapid.RuneFrom([]rune("abXY019-_+/=% \"\\&<'\né😀")), 8, 40, -1).Draw(t, "value") + "Z"
}

func drawEncoding(t *rapid.T, value string) string {
	filler := func() string { return strings.Repeat("#", rapid.IntRange(0, 5).Draw(t, "filler")) }
	std := base64.StdEncoding.EncodeToString([]byte(filler() + value + filler()))
	return pick(t,
		value, url.QueryEscape(value), url.PathEscape(value), url.QueryEscape(url.PathEscape(value)),
		regexp.MustCompile(`%..`).ReplaceAllStringFunc(url.QueryEscape(value), strings.ToLower),
		escapeJSON(value), strings.ReplaceAll(escapeJSON(value), "/", `\/`), escapeJSON(escapeJSON(value)), html.EscapeString(value),
		std, url.QueryEscape(std), regexp.MustCompile(`.{8}`).ReplaceAllString(std, "$0\r\n"),
		base64.RawURLEncoding.EncodeToString([]byte(filler()+value+filler())),
		base64.StdEncoding.EncodeToString([]byte(filler()+escapeJSON(value)+filler())),
	)
}

func TestPlaceholdersAreWordsAndNoneIsAPrefixOfAnother(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("AX_1-é")), 0, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		a := name.Draw(t, "a")
		for _, b := range []string{name.Draw(t, "b"), a + name.Draw(t, "more")} {
			if !isWord(Placeholder(a)) || a != b && strings.HasPrefix(Placeholder(b), Placeholder(a)) {
				t.Fatalf("%s and %s", Placeholder(a), Placeholder(b))
			}
		}
	})
}

func TestEveryFormOfAValueIsScrubbed(t *testing.T) {
	// Only the base64 of the filler, and one shared character, may be left at each side.
	want := regexp.MustCompile(`^\((?s:.{0,12})` + held + `(?s:.{0,18})\)$`)
	rapid.Check(t, func(t *rapid.T) {
		value := drawValue(t)
		s := NewScrubber(map[string]string{"TOKEN": value})
		in := "(" + drawEncoding(t, value) + ")"
		got := s.String(in)
		if !want.MatchString(got) || string(s.Bytes([]byte(in))) != got {
			t.Fatalf("%q became %q", in, got)
		}
	})
}

func TestAStreamAddsUpToTheWholeText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := drawValue(t)
		s := NewScrubber(map[string]string{"TOKEN": value, "LONGER": value + "tail", "OVERLAP": "Ztail text"})
		var whole, got string
		for range 4 {
			whole += pick(t, drawEncoding(t, value), value[:5], value+"ta", value+"tail", " text ")
		}
		stream := s.Stream()
		for rest := whole; rest != ""; {
			n := rapid.IntRange(1, min(9, len(rest))).Draw(t, "size")
			got, rest = got+stream.Write(rest[:n]), rest[n:]
		}
		if got += stream.Flush(); got != s.String(whole) {
			t.Fatalf("got %q, want %q", got, s.String(whole))
		}
	})
}

func TestOneValueCannotHideTheStartOfAnother(t *testing.T) {
	s := NewScrubber(map[string]string{"KNOWN": "known-to-sk", "TOKEN": token})
	equal(t, s.String("known-to-"+token+"."), Placeholder("KNOWN")+held+".")
}

func TestAStreamHoldsBackOnlyAPossibleSecret(t *testing.T) {
	stream := NewScrubber(map[string]string{"TOKEN": token}).Stream()
	equal(t, stream.Write("Hello."), "Hello.")
	equal(t, stream.Write(" a sk-9"), " a ")
	equal(t, stream.Write("! "), "sk-9! ")
	equal(t, stream.Write(token), held)
	equal(t, stream.Write("sk-"), "")
	equal(t, stream.Flush(), "sk-")
}

func TestScrubbedJSONDecodesToTheScrubbedStrings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := drawValue(t)
		s := NewScrubber(map[string]string{"TOKEN": value})
		text := rapid.String().Draw(t, "before") + drawEncoding(t, value) + pick(t, "", `\`, `"`)
		const shape = `{"%s": [12345678901234567890.10, "%[1]s", null]}`
		got, want := s.JSON(fmt.Appendf(nil, shape, escapeJSON(text))), fmt.Sprintf(shape, escapeJSON(s.String(text)))
		if string(got) != want || !json.Valid(got) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestJSONEdges(t *testing.T) {
	s := NewScrubber(map[string]string{"TOKEN": "n1234567😀", "PIN": "20240229"})
	for doc, want := range map[string]string{
		`"\u006E1234567\uD83d\uDe00"`: `"` + held + `"`,
		`"\n1234567😀"`:                `"\n1234567😀"`,
		`[20240229, 1]`:               `["` + Placeholder("PIN") + `", 1]`,
		`"n1234567😀\`:                 `"` + held + `\\"`,
	} {
		equal(t, string(s.JSON([]byte(doc))), want)
	}
}

func TestCleanInputIsReturnedItself(t *testing.T) {
	doc := []byte(`{"text":"sk-9f\n\u00e9","n":1e400}`)
	for _, s := range []*Scrubber{nil, NewScrubber(nil), NewScrubber(map[string]string{"TOKEN": token})} {
		equal(t, &s.JSON(doc)[0], &doc[0])
		equal(t, &s.Bytes(doc)[0], &doc[0])
		equal(t, s.Stream().Write(string(doc)), string(doc))
	}
}

func TestShortValuesAreLeftAlone(t *testing.T) {
	s := NewScrubber(map[string]string{"A": "", "B": "ollama", "TOKEN": "12345678\n"})
	equal(t, s.String("ollama 12345678"), "ollama "+held)
}

func BenchmarkJSONWithNothingToScrub(b *testing.B) {
	values := map[string]string{}
	for i := range 8 {
		values[fmt.Sprint("KEY", i)] = fmt.Sprintf("%c%ck-proj-8d1f0c2b7a9e4f6d8c3b5a7e9f1d2c4b", 'a'+i, 'r'+i)
	}
	s := NewScrubber(values)
	for name, text := range map[string]string{"prose": `The order was refunded, as asked.\n`, "escapes": `\u4e2d%20`} {
		doc := fmt.Appendf(nil, `{"type":"model.delta","data":{"text":"%s"}}`, bytes.Repeat([]byte(text), 100))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(doc)))
			for b.Loop() {
				s.JSON(doc)
			}
		})
	}
}
