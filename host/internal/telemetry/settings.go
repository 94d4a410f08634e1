// Package telemetry turns the journal into OpenTelemetry traces and Prometheus metrics. Both
// only read what runs have committed, so neither can hold one up.
package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// settings are what the standard OTEL_* variables say.
type settings struct {
	endpoint *url.URL
	header   http.Header
	timeout  time.Duration
	gzip     bool
	tls      *tls.Config
	resource map[string]string
	content  bool
}

// readSettings returns nil if no traces are wanted. Its errors quote no value that may be a secret.
func readSettings(getenv func(string) string) (s *settings, err error) {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	otlp := func(key string) string {
		return cmp.Or(get("OTEL_EXPORTER_OTLP_TRACES_"+key), get("OTEL_EXPORTER_OTLP_"+key))
	}
	exporters := strings.Fields(strings.ReplaceAll(strings.ToLower(get("OTEL_TRACES_EXPORTER")), ",", " "))
	named := slices.Contains(exporters, "otlp")
	if strings.EqualFold(get("OTEL_SDK_DISABLED"), "true") || !named && (len(exporters) > 0 || otlp("ENDPOINT") == "") {
		return nil, nil
	}
	// Every receiver that takes JSON over HTTP takes protobuf there too.
	if protocol := otlp("PROTOCOL"); protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		return nil, fmt.Errorf("the OTLP protocol %.20q is not supported; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and give the collector's HTTP port, usually 4318", protocol)
	}
	s = &settings{header: http.Header{}, timeout: 10 * time.Second, gzip: otlp("COMPRESSION") == "gzip"}
	s.endpoint, err = url.Parse(cmp.Or(otlp("ENDPOINT"), "http://localhost:4318"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "http" && s.endpoint.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not a URL such as http://localhost:4318")
	}
	if get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		s.endpoint = s.endpoint.JoinPath("v1", "traces")
	}
	if compression := otlp("COMPRESSION"); !s.gzip && compression != "" && compression != "none" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_COMPRESSION is gzip or none")
	}
	if text := otlp("TIMEOUT"); text != "" {
		ms, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT is a number of milliseconds, such as 10000")
		}
		s.timeout = time.Duration(ms) * time.Millisecond
	}
	headers, ok := parsePairs(otlp("HEADERS"))
	for name, value := range headers {
		ok = ok && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
		s.header.Set(name, value)
	}
	if !ok {
		return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS is a list such as name=value,other=Bearer%20token")
	}
	if s.resource, ok = parsePairs(get("OTEL_RESOURCE_ATTRIBUTES")); !ok {
		return nil, errors.New("OTEL_RESOURCE_ATTRIBUTES is a list such as team=support,deployment.environment.name=prod")
	}
	s.resource["service.name"] = cmp.Or(get("OTEL_SERVICE_NAME"), s.resource["service.name"], "foundry")
	s.content = slices.Contains([]string{"true", "span_only", "span_and_event"}, strings.ToLower(get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")))
	s.tls, err = readTLS(otlp("CERTIFICATE"), otlp("CLIENT_CERTIFICATE"), otlp("CLIENT_KEY"))
	return s, err
}

// parsePairs reads key=value,key=value, where values are percent-encoded.
func parsePairs(list string) (pairs map[string]string, ok bool) {
	pairs = map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if key = strings.TrimSpace(key); !ok || key == "" || err != nil {
			return nil, false
		}
		pairs[key] = value
	}
	return pairs, true
}

func readTLS(authority, certificate, key string) (*tls.Config, error) {
	config := &tls.Config{}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE must be the path of a PEM file: %w", cmp.Or(err, errors.New("it holds no certificate")))
		}
	}
	if certificate+key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY must be the paths of a certificate and its key, in PEM")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
