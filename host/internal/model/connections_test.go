package model_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"foundry/host/internal/model"
)

func TestRunsAtOnceKeepTheirConnections(t *testing.T) {
	const atOnce = 8
	arrived, answer := make(chan string), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- r.RemoteAddr
		<-answer
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Hello."},"finish_reason":"stop"}]}`)
	}))
	defer server.Close()
	client, connections := newAgent(t, server.URL, model.Config{}).model, map[string]bool{}
	for range 2 {
		var requests sync.WaitGroup
		for range atOnce {
			requests.Go(func() {
				if _, err := client.Generate(t.Context(), hello); err != nil {
					t.Error(err)
				}
			})
			connections[<-arrived] = true
		}
		for range atOnce {
			answer <- struct{}{}
		}
		requests.Wait()
	}
	if len(connections) != atOnce {
		t.Errorf("two turns of %d runs took %d connections", atOnce, len(connections))
	}
}
