package telemetry

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	trace "go.opentelemetry.io/proto/otlp/trace/v1"

	"foundry/host/internal/testenv"
)

// read takes variables as NAME=VALUE, where ~ stands for OTEL_EXPORTER_OTLP_.
func read(variables ...string) (*settings, error) {
	env := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env[strings.Replace(name, "~", "OTEL_EXPORTER_OTLP_", 1)] = value
	}
	return readSettings(func(name string) string { return env[name] })
}

func TestTheStandardVariables(t *testing.T) {
	const on = "~ENDPOINT=http://c:4318 "
	for variables, want := range map[string]string{
		"":                               "off",
		on + "OTEL_SDK_DISABLED=TRUE":    "off",
		on + "OTEL_TRACES_EXPORTER=none": "off",
		on:                               "http://c:4318/v1/traces 10s map[] map[service.name:foundry]",
		"OTEL_TRACES_EXPORTER=otlp":      "http://localhost:4318/v1/traces",
		"~ENDPOINT=https://c/base/":      "https://c/base/v1/traces",

		on + "~TRACES_ENDPOINT=http://t/in ~TIMEOUT=1 ~TRACES_TIMEOUT=250": "http://t/in 250ms",
		on + "~HEADERS=a=b%20c+d,k=x==":                                    "map[A:[b c+d] K:[x==]]",
		on + "OTEL_RESOURCE_ATTRIBUTES=service.name=s,team=t":              "map[service.name:s team:t]",
		on + "~PROTOCOL=grpc ~TRACES_PROTOCOL=http/protobuf":               "http://c:4318/v1/traces",

		"~ENDPOINT=c:4318":           "is not a URL",
		on + "~HEADERS=SECRET":       "HEADERS is a list",
		on + "~HEADERS=a=SECRET%0Ab": "HEADERS is a list",
		on + "~TIMEOUT=10s":          "milliseconds",
		on + "~COMPRESSION=zstd":     "gzip or none",
		on + "~CERTIFICATE=absent":   "PEM",
		on + "~CLIENT_KEY=SECRET":    "PEM",
	} {
		got := "off"
		if s, err := read(strings.Fields(variables)...); err != nil {
			got = err.Error()
		} else if s != nil {
			got = fmt.Sprint(s.endpoint, s.timeout, s.header, s.resource)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestAReceiversAnswersOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/partial":
			_, _ = w.Write([]byte("\x0a\x06\x12\x02no\x08\x01")) // partial_success, with its fields out of order
		case "/busy":
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	authority := testenv.WriteFile(t, t.TempDir(), "ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for path, want := range map[string]string{
		"/": "<nil>", "/partial": `"it rejected 1 of 1 spans"`,
		"/busy": "&telemetry.refusal{status:429, after:7000000000}", "/moved": "&telemetry.refusal{status:307, after:0}",
	} {
		s, err := read("~TRACES_ENDPOINT="+server.URL+path, "~CERTIFICATE="+authority, "~TIMEOUT=0")
		if err == nil {
			err = newClient(s, "test").send(t.Context(), []*trace.Span{{Name: "span"}})
		}
		if got := fmt.Sprintf("%#v", err); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestLabelsAreBoundedAndEscaped(t *testing.T) {
	f := newFamily("calls_total", "counter", "Calls.", "tool")
	f.add(1, "a\"b\\c\nd\xff")
	for i := range 1000 {
		f.add(1, fmt.Sprint("tool", i))
	}
	f.add(1, "tool0")
	var out bytes.Buffer
	f.write(&out)
	for _, want := range []string{`{tool="a\"b\\c\nd"} 1`, `{tool="tool0"} 2`, `{tool="(other)"} 901`} {
		if !strings.Contains(out.String(), want+"\n") || len(f.series) != maxNames+1 {
			t.Errorf("want %s among %d series in\n%s", want, maxNames+1, &out)
		}
	}
}
