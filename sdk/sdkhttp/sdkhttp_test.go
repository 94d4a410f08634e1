package sdkhttp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdkhttp"
	"foundry/sdk/sdktest"
)

func init() { sdk.Register(sdk.Net{Rule: "api.example.com"}) }

func newHost(t *testing.T) *sdktest.Host {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/echo", http.StatusTemporaryRedirect))
	mux.Handle("/away", http.RedirectHandler("https://other.example.com/", http.StatusFound))
	mux.HandleFunc("/sized", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "42") })
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Seen", r.Header.Get("Content-Type"))
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%s %s", r.Method, body)
	})
	h := sdktest.New(t)
	h.HTTP = mux
	return h
}

func TestClientPostsThroughARedirect(t *testing.T) {
	resp, err := sdkhttp.Client(newHost(t).Context()).Post("https://api.example.com/old", "text/csv", strings.NewReader("a,b"))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	got := fmt.Sprintf("%s|%s|%s|%s|%d", resp.Status, resp.Request.URL.Path, resp.Header.Get("X-Seen"), body, resp.ContentLength)
	if want := "201 Created|/echo|text/csv|POST a,b|8"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRefusedRedirectIsErrDenied(t *testing.T) {
	resp, err := sdkhttp.Client(newHost(t).Context()).Get("https://api.example.com/away")
	if err == nil {
		resp.Body.Close()
	}
	if !errors.Is(err, sdk.ErrDenied) {
		t.Errorf("got %v, want ErrDenied", err)
	}
}

func TestZeroTransportUsesTheRequestsContext(t *testing.T) {
	req, err := http.NewRequestWithContext(newHost(t).Context(), http.MethodHead, "https://api.example.com/sized", nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := sdkhttp.Transport{}.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.ContentLength != 42 {
		t.Errorf("the length of a HEAD response is %d, want 42", resp.ContentLength)
	}
}
