package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// doc is a JSON text.
type doc struct {
	t    *testing.T
	text string
}

// sub returns what is at a path of keys and indexes joined by dots. It is empty if nothing is.
func (d doc) sub(path string) doc {
	for key := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		if i, err := strconv.Atoi(key); err != nil {
			_ = json.Unmarshal([]byte(d.text), &fields)
			d.text = string(fields[key])
		} else if items := d.items(); i < len(items) {
			d = items[i]
		} else {
			d.text = ""
		}
	}
	return d
}

func (d doc) items() (items []doc) {
	var raw []json.RawMessage
	_ = json.Unmarshal([]byte(d.text), &raw)
	for _, item := range raw {
		items = append(items, doc{d.t, string(item)})
	}
	return items
}

// at returns a string as it is, and any other value as JSON.
func (d doc) at(path string) string {
	text := d.sub(path).text
	_ = json.Unmarshal([]byte(text), &text)
	return text
}

// each returns one field of every item of a list, which must be there.
func (d doc) each(list, field string) []string {
	d.t.Helper()
	if !strings.HasPrefix(d.sub(list).text, "[") {
		d.t.Fatalf("want the list %q in %.2000s", list, d.text)
	}
	return fields(d.sub(list).items(), field)
}

func fields(docs []doc, path string) (values []string) {
	for _, d := range docs {
		values = append(values, d.at(path))
	}
	return values
}

// has checks pairs of a path and its value.
func (d doc) has(pairs ...string) doc {
	d.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := d.at(pair[0]); got != pair[1] {
			d.t.Errorf("%s: got %q, want %q in %.2000s", pair[0], got, pair[1], d.text)
		}
	}
	return d
}

type reply struct {
	doc
	line   string
	status int
	header http.Header
}

func (r reply) String() string { return fmt.Sprintf("%.200s: %d %.2000s", r.line, r.status, r.text) }

// is checks the status, and that an error has the one shape.
func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want %d from %s", status, r)
	}
	if status >= 400 {
		var body struct {
			Error struct{ Code, Message string }
		}
		dec := json.NewDecoder(strings.NewReader(r.text))
		dec.DisallowUnknownFields()
		if dec.Decode(&body) != nil || body.Error.Code == "" || body.Error.Message == "" || r.header.Get("Content-Type") != "application/json" || len(r.text) > 2000 {
			r.t.Errorf("want a short error in the one shape from %s (%s)", r, r.header.Get("Content-Type"))
		}
	}
	return r
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.3000q", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("want no %q, but got it in %.400q", part, text[max(0, at-200):])
		}
	}
}
