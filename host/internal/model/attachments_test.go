package model_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
	"foundry/sdk/api"
)

func TestImageFromAToolDoesNotEndAConversationWithATextModel(t *testing.T) {
	server := modeltest.Raw(t, refusal(500, "image input is not supported - hint: provide the mmproj"), done)
	a := newAgent(t, server.URL, model.Config{})
	a.send(roundWithImages)

	requests := server.Requests()
	equal(t, "requests", len(requests), 2)
	if body := string(requests[1].Body); strings.Contains(body, "image_url") || !strings.Contains(body, "cannot be shown") {
		t.Errorf("the second request is %s", body)
	}
	if warning := a.shown(loop.ProgressWarning); !strings.Contains(warning, "takes no images") {
		t.Errorf("the warning is %q", warning)
	}
}

func TestDocumentsGoAsTextOrAsAFile(t *testing.T) {
	req := loop.Request{Messages: []loop.Message{{Role: loop.RoleUser, Content: []api.Content{
		{Type: api.ContentDocument, Name: "notes.txt", Text: "Buy milk."},
		{Type: api.ContentDocument, Name: "bill.pdf", MIMEType: "application/pdf", Data: []byte("%PDF-")},
	}}}}
	for provider, pdf := range map[string]string{
		"openai":    `{"file":{"file_data":"data:application/pdf;base64,JVBERi0=","filename":"bill.pdf"},"type":"file"}`,
		"anthropic": `"source":{"data":"JVBERi0=","media_type":"application/pdf","type":"base64"},"type":"document"`,
	} {
		body := sentBody(t, provider, req)
		if !strings.Contains(body, pdf) || !strings.Contains(body, `name=\"notes.txt\"`) || !strings.Contains(body, "Buy milk.") {
			t.Errorf("%s is sent %s", provider, body)
		}
	}
}

// sentBody returns the request that a provider's client makes, and refuses it.
func sentBody(t *testing.T, provider string, req loop.Request) string {
	t.Helper()
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	if _, err := newAgent(t, server.URL, model.Config{Provider: provider}).Generate(t.Context(), req); err == nil {
		t.Error("a refused request succeeded")
	}
	return string(<-bodies)
}
