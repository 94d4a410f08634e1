package main_test

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// receiver takes OTLP over HTTP, as a collector that wants a key and gzip. The header Answer
// makes it refuse with that status, or for -1 never answer.
type receiver struct {
	mu    sync.Mutex
	spans []*trace.Span
	// bodies are the requests that it took, and arrived hears of each.
	bodies  string
	arrived chan struct{}
}

func (p *project) exportTraces() *receiver {
	r := &receiver{arrived: make(chan struct{}, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var data trace.TracesData
		var body []byte
		unpacked, err := gzip.NewReader(req.Body)
		if err == nil {
			body, err = io.ReadAll(unpacked)
		}
		if err != nil || proto.Unmarshal(body, &data) != nil || req.URL.Path != "/otlp/v1/traces" ||
			req.Header.Get("Content-Type") != "application/x-protobuf" || req.Header.Get("Authorization") != "Bearer otlp-key" {
			p.t.Errorf("a bad request to %s with %v: %v", req.URL, req.Header, err)
			return
		}
		switch status, _ := strconv.Atoi(req.Header.Get("Answer")); {
		case status < 0:
			<-req.Context().Done()
		case status > 0:
			w.WriteHeader(status)
		default:
			r.mu.Lock()
			defer r.mu.Unlock()
			r.spans, r.bodies = append(r.spans, data.ResourceSpans[0].ScopeSpans[0].Spans...), r.bodies+string(body)
			r.arrived <- struct{}{}
		}
	}))
	p.t.Cleanup(server.Close)
	p.env["OTEL_EXPORTER_OTLP_ENDPOINT"], p.env["OTEL_EXPORTER_OTLP_HEADERS"] = server.URL+"/otlp", "Authorization=Bearer%20otlp-key"
	p.env["OTEL_EXPORTER_OTLP_COMPRESSION"], p.env["OTEL_SERVICE_NAME"] = "gzip", "help-desk"
	return r
}

// take returns what has come since it was last called: each span as its path of names, and the bytes.
func (r *receiver) take() (spans map[string]string, paths []string, bodies string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	byID, spans := map[string]*trace.Span{}, map[string]string{}
	for _, s := range r.spans {
		byID[hex.EncodeToString(slices.Concat(s.TraceId, s.SpanId))] = s
	}
	for _, s := range r.spans {
		path := s.Name
		for up := s; up != nil && up.ParentSpanId != nil; {
			up = byID[hex.EncodeToString(slices.Concat(s.TraceId, up.ParentSpanId))]
			path = up.GetName() + " > " + path
		}
		paths, spans[path] = append(paths, path), fmt.Sprint(s.Kind, " ", s.GetStatus().GetCode(), " timed=", s.EndTimeUnixNano >= s.StartTimeUnixNano && s.StartTimeUnixNano > 1e18)
		for _, a := range s.Attributes {
			value := a.Value.GetStringValue()
			if value == "" {
				value = fmt.Sprint(a.Value.GetIntValue())
			}
			spans[path] += " " + a.Key + "=" + value
		}
	}
	slices.Sort(paths)
	bodies, r.spans, r.bodies = r.bodies, nil, ""
	return spans, paths, bodies
}

const patientDrain = "[limits]\ndrain_timeout = \"1m\"\n"

func TestARunAndItsSubagentAreOneTraceWithNoContentUnlessAsked(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure(patientDrain + "[plugins.kit]\nsource = \"kit.wasm\"\n[agents.lead]\nsubagents = [\"aide\"]\n[agents.aide]\nplugins = [\"kit\"]")
	collector := p.exportTraces()
	run := func() {
		p.script(calls(`aide {"message":"PRIVATE task"}`), calls(`echo {"text":"PRIVATE input"}`, `fail {"text":"PRIVATE error"}`, "PRIVATE_name"), says("PRIVATE answer"))
		p.run("run", "--agent", "lead", "-p", "PRIVATE message "+modelKey).exits(0).hides("traces")
	}

	run()
	spans, paths, bodies := collector.take()
	const lead, aide = "invoke_agent lead", "invoke_agent lead > execute_tool aide > invoke_agent aide"
	equal(t, "spans", paths, []string{
		lead, lead + " > chat fake", lead + " > chat fake", lead + " > execute_tool aide", aide, aide + " > chat fake", aide + " > chat fake",
		aide + " > execute_tool (unknown)", aide + " > execute_tool echo", aide + " > execute_tool fail",
	})
	contains(t, spans[lead], "SPAN_KIND_INTERNAL STATUS_CODE_UNSET timed=true", "gen_ai.operation.name=invoke_agent", "gen_ai.agent.name=lead", "gen_ai.conversation.id=conv_")
	contains(t, spans[lead+" > chat fake"], "SPAN_KIND_CLIENT", "gen_ai.provider.name=openai", "gen_ai.request.model=fake", "gen_ai.usage.input_tokens=10", "gen_ai.usage.output_tokens=5")
	contains(t, spans[aide+" > execute_tool fail"], "STATUS_CODE_ERROR timed=true", "error.type=error", "gen_ai.tool.name=fail", "gen_ai.tool.call.id=call_")
	contains(t, bodies, "help-desk")
	lacks(t, bodies, "PRIVATE", "foundry.cost")

	p.env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
	run()
	_, again, bodies := collector.take()
	equal(t, "the second run's spans", again, paths)
	contains(t, bodies, "PRIVATE message", `{"text":"PRIVATE input"}`, "PRIVATE error", `"content":"PRIVATE answer"`)
	lacks(t, bodies, modelKey)
}

func TestTracesOutlastAnOutageAndHoldUpNoRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	collector := p.exportTraces()
	p.script(says("Hello."))
	answer := func(status int) {
		p.env["OTEL_EXPORTER_OTLP_HEADERS"] = "Authorization=Bearer%20otlp-key,Answer=" + strconv.Itoa(status)
	}
	run := func(status int, limits string) result {
		answer(status)
		p.configure("%s[agents.plain]", limits)
		return p.run("run", "-p", "Hi.").answers("Hello.").hides("otlp-key")
	}
	sent := func() int {
		_, paths, _ := collector.take()
		return strings.Count(strings.Join(paths, "\n")+"\n", "invoke_agent plain\n")
	}

	run(http.StatusBadRequest, patientDrain).notes("not sent again")
	run(http.StatusServiceUnavailable, patientDrain).notes("503", "they are kept")
	run(-1, "[limits]\ndrain_timeout = \"100ms\"\n").notes("they are kept")

	answer(0)
	p.configure(patientDrain + "[agents.plain]")
	server := p.startServer("serve")
	<-collector.arrived
	equal(t, "runs that the server caught up on", sent(), 2)
	run(0, patientDrain)
	server.chat("c", "Hi.")
	server.interrupt().exits(0)
	equal(t, "runs of two processes", sent(), 2)

	p.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
	run(0, "").notes("no traces are sent", "http/protobuf")
}
