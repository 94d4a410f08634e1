package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// testHost is a [run.Host] that keeps all that it is given.
type testHost struct {
	readOnly  bool
	intendErr error
	approve   func(ctx context.Context, request json.RawMessage) error
	onServe   func()

	state   map[string]api.Entry
	served  []api.HostCall
	intents []string
	events  []event.Draft
	blobs   map[string][]byte
	calls   [][]byte
}

func newTestHost() *testHost {
	return &testHost{state: map[string]api.Entry{}, blobs: map[string][]byte{}}
}

func (h *testHost) ReadOnly() bool     { return h.readOnly }
func (h *testHost) Note(e event.Draft) { h.events = append(h.events, e) }

func (h *testHost) Intend(_ context.Context, effect string) error {
	h.intents = append(h.intents, effect)
	return h.intendErr
}

func (h *testHost) Approve(ctx context.Context, request json.RawMessage) error {
	return h.approve(ctx, request)
}

func (h *testHost) Serve(_ context.Context, call api.HostCall) (any, error) {
	if h.served = append(h.served, call); h.onServe != nil {
		h.onServe()
	}
	switch call.Op {
	case api.OpEmit:
		return nil, nil
	case api.OpStateSet:
		h.state[call.Key] = api.Entry{Key: call.Key, Value: call.Value, Version: h.state[call.Key].Version + 1}
		return h.state[call.Key], nil
	case api.OpStateGet:
		return h.state[call.Key], nil
	}
	return nil, &api.Error{Code: api.CodeInvalid, Message: "no such operation"}
}

func (h *testHost) Record(kind string, body []byte) string {
	hash := run.Hash(body)
	if kind == RecordCall {
		h.calls = append(h.calls, body)
	} else {
		h.blobs[hash] = body
	}
	return hash
}

func (h *testHost) blob(hash string) ([]byte, error) {
	if body, ok := h.blobs[hash]; ok {
		return body, nil
	}
	return nil, fmt.Errorf("no blob %s", hash)
}

// noted returns the data of the events of a type.
func (h *testHost) noted(eventType string) []string {
	var data []string
	for _, e := range h.events {
		if e.Type == eventType {
			data = append(data, string(e.Data))
		}
	}
	return data
}

func (h *testHost) log() string { return strings.Join(h.noted(event.LogWritten), "\n") }

// everything is all that the host was given, as one text.
func (h *testHost) everything() string {
	return fmt.Sprintf("%s\n%s\n%s\n%s\n%s", event.Marshal(h.served), h.intents, event.Marshal(h.events), h.blobs, h.calls)
}

// dataFolder grants a new folder as /data. It holds a file "note" with the text "kept".
func dataFolder(t testing.TB, write bool) (dir string, grants *Grants) {
	t.Helper()
	dir = t.TempDir()
	testenv.WriteFile(t, dir, "note", "kept")
	folder, err := grant.OpenFolder(grant.Mount{Guest: "/data", Dir: dir, Write: write}, grant.Protection{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	return dir, &Grants{Folders: []Folder{{Guest: "/data", Write: write, Folder: folder}}}
}

// serve starts a server on loopback, and returns a network that may reach it alone.
func serve(t testing.TB, handler http.HandlerFunc) (*httptest.Server, *grant.Network) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	rule, err := grant.ParseRule(server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	network := &grant.Network{Rules: []grant.Rule{rule}}
	t.Cleanup(network.Close)
	return server, network
}
