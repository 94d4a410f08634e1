package grant

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"foundry/sdk/api"
)

// readResponse returns the answer to r as the plugin may see it.
func (n *Network) readResponse(r request, resp *http.Response) (api.HTTPResponse, error) {
	body, err := n.readBody(resp)
	if err != nil {
		return api.HTTPResponse{}, fmt.Errorf("reading from %s: %w", r.hostPort(), err)
	}
	if len(body) > 0 && resp.Header.Get("Content-Length") != "" {
		resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	out := api.HTTPResponse{
		Status:  resp.StatusCode,
		URL:     n.scrubber.String(r.url().String()),
		Headers: make(map[string][]string, len(resp.Header)),
		Body:    body,
	}
	for name, values := range resp.Header {
		if n.scrubber.inName(name) {
			continue
		}
		for _, value := range values {
			out.Headers[name] = append(out.Headers[name], n.scrubber.String(value))
		}
	}
	return out, nil
}

func (n *Network) readBody(resp *http.Response) ([]byte, error) {
	// The body of such a response is the bare connection, which no context ends.
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return nil, errors.New("the server switched to a protocol other than HTTP")
	}
	wire := bufio.NewReader(http.MaxBytesReader(nil, resp.Body, maxResponseBytes))
	if _, err := wire.Peek(1); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var content io.Reader = wire
	switch strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
	case "gzip", "x-gzip":
		if resp.StatusCode == http.StatusPartialContent && len(n.Secrets) == 0 {
			break // part of a gzip stream cannot be decoded
		}
		unzipped, err := gzip.NewReader(wire)
		if err != nil {
			return nil, err
		}
		content = http.MaxBytesReader(nil, unzipped, maxResponseBytes)
		resp.Header.Del("Content-Encoding")
	default:
		if len(n.Secrets) > 0 {
			return nil, errors.New("the response has a Content-Encoding that was not asked for, and cannot be checked for secrets")
		}
	}
	body, err := io.ReadAll(content)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge("the response", maxResponseBytes)
	} else if err != nil {
		return nil, err
	}
	if body = n.scrubber.Bytes(body); len(body) > maxResponseBytes {
		return nil, tooLarge("the response", maxResponseBytes)
	}
	return body, nil
}

// scrubError returns err if its text holds no secret, and otherwise an error
// that does not wrap it.
func (n *Network) scrubError(err error) error {
	s := n.scrubber
	if r, ok := errors.AsType[*Refusal](err); ok {
		clean := &Refusal{Kind: r.Kind, Target: s.String(r.Target), Reason: s.String(r.Reason)}
		if s.String(r.Allow) == r.Allow {
			clean.Allow = r.Allow
		}
		return clean
	}
	if clean := s.String(err.Error()); clean != err.Error() {
		return &scrubbedError{text: clean, cause: err}
	}
	return err
}

// scrubbedError answers errors.Is for its cause without handing the cause out.
type scrubbedError struct {
	text  string
	cause error
}

func (e *scrubbedError) Error() string        { return e.text }
func (e *scrubbedError) Is(target error) bool { return errors.Is(e.cause, target) }
