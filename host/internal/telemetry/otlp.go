package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// maxRequestBytes is well below the 4 MiB that the strictest receivers take.
const maxRequestBytes = 1 << 20

// client speaks OTLP over HTTP.
type client struct {
	*settings
	http    *http.Client
	version string
}

func newClient(s *settings, version string) *client {
	return &client{settings: s, version: version, http: &http.Client{
		Timeout:   s.timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		// The headers may hold a key, which is for this endpoint alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// rejection means that the receiver will never take these spans.
type rejection string

func (r rejection) Error() string { return string(r) }

// refusal is an answer that may change, no sooner than after.
type refusal struct {
	status int
	after  time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("it answered %d %s", r.status, http.StatusText(r.status))
}

// encode returns an ExportTraceServiceRequest. TracesData has the same fields, and its
// package does not import gRPC.
func (c *client) encode(spans []*trace.Span) ([]byte, error) {
	about := &resource.Resource{}
	for _, key := range slices.Sorted(maps.Keys(c.resource)) {
		about.Attributes = append(about.Attributes, textAttribute(key, c.resource[key]))
	}
	body, err := proto.Marshal(&trace.TracesData{ResourceSpans: []*trace.ResourceSpans{{
		Resource:   about,
		ScopeSpans: []*trace.ScopeSpans{{Scope: &common.InstrumentationScope{Name: "foundry", Version: c.version}, SchemaUrl: schemaURL, Spans: spans}},
	}}})
	if err != nil || !c.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func (c *client) send(ctx context.Context, spans []*trace.Span) error {
	body, err := c.encode(spans)
	if err != nil {
		return rejection(err.Error())
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "foundry/"+c.version)
	maps.Copy(req.Header, c.header)
	if req.Header.Set("Content-Type", "application/x-protobuf"); c.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	res, err := c.http.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the address, which may hold a key
	} else if err != nil {
		return err
	}
	defer res.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(res.Body, 64<<10)) // the status has said what matters
	switch status := res.StatusCode; {
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
		return rejection(fmt.Sprintf("it answered %d %s to %d spans", status, http.StatusText(status), len(spans)))
	case status/100 != 2:
		seconds, _ := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 16)
		return &refusal{status, time.Duration(seconds) * time.Second}
	}
	if n := rejectedSpans(answer); n > 0 {
		return rejection(fmt.Sprintf("it rejected %d of %d spans", n, len(spans)))
	}
	return nil
}

// rejectedSpans reads partial_success.rejected_spans of an ExportTraceServiceResponse.
func rejectedSpans(answer []byte) uint64 {
	partial, _ := protowire.ConsumeBytes(firstField(answer, protowire.BytesType))
	n, _ := protowire.ConsumeVarint(firstField(partial, protowire.VarintType))
	return n
}

// firstField returns the message from the value of its field number 1 on, or nil.
func firstField(message []byte, want protowire.Type) []byte {
	for {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == 1 && kind == want {
			return message[protowire.SizeTag(number):]
		}
		message = message[size:]
	}
}
