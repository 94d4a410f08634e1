package server

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"time"
	"unicode/utf8"
)

// Limits on the shape of a body, and on the time that it may take to arrive.
const (
	maxDepth    = 64
	maxValues   = 200_000
	bodyTimeout = time.Minute
)

// checkBody reads a request's body into memory, and refuses one that would be costly to parse.
func checkBody(w http.ResponseWriter, r *http.Request, limit int64) error {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case r.ContentLength == 0:
		return nil
	case r.ContentLength <= limit && mediaType != "application/json":
		return fail(http.StatusUnsupportedMediaType, "send the body as JSON, with Content-Type: application/json")
	}
	body, err := readBody(w, r, limit)
	if err != nil {
		return err
	}
	if !utf8.Valid(body) {
		return fail(http.StatusBadRequest, "the body is not UTF-8")
	}
	r.Header.Set("Content-Type", mediaType)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return checkShape(body)
}

// readBody reads a request's body, bounded in size and in time.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := fail(http.StatusRequestEntityTooLarge, "the body is larger than %d KiB", limit>>10)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fail(http.StatusRequestTimeout, "the body took longer than %s to arrive", bodyTimeout)
	case err != nil:
		return nil, fail(http.StatusBadRequest, "the body is cut short")
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

func checkShape(body []byte) error {
	depth, values, inString := 0, 0, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			depth, values = depth+1, values+1
		case c == ']' || c == '}':
			depth--
		case c == ',':
			values++
		}
		if depth > maxDepth || values > maxValues {
			return fail(http.StatusBadRequest, "the body is nested more than %d deep, or holds more than %d values", maxDepth, maxValues)
		}
	}
	return nil
}
