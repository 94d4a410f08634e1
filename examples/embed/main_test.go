package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestEachCustomerGetsTheirOwnOrders(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var events strings.Builder
	served, dataDir := make(chan error, 1), t.TempDir()
	go func() {
		defer listener.Close()
		served <- serve(ctx, listener, dataDir, "offline", &events)
	}()

	for key, want := range map[string]string{"key-1": "tent", "key-2": "lantern", "key-3": "send your key"} {
		const chat = `{"model": "default", "messages": [{"role": "user", "content": "list_orders"}]}`
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+listener.Addr().String()+"/v1/chat/completions", strings.NewReader(chat))
		req.Header = http.Header{"Content-Type": {"application/json"}, "X-Shop-Key": {key}}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			stop()
			t.Fatal(err, <-served)
		}
		body, err := io.ReadAll(res.Body)
		if res.Body.Close(); err != nil || !strings.Contains(string(body), want) {
			t.Errorf("%s: want %q, got %s, %v", key, want, body, err)
		}
	}
	stop()
	if err := <-served; err != nil || strings.Count(events.String(), "tool.completed") != 2 {
		t.Errorf("%v, with the events:\n%s", err, &events)
	}
}
