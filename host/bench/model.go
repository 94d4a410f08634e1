package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A job is one run's work: so many calls of the tool add, each in a turn of its own.
// Its id makes its sums and its answer unlike those of any other.
type job struct{ id, calls int }

var jobs atomic.Int64

func newJob(calls int) job { return job{int(jobs.Add(1)), calls} }

const (
	jobFormat = "Job %d: add %d times."
	prompt    = "Use your tool for every sum."
)

func (j job) message() string { return fmt.Sprintf(jobFormat, j.id, j.calls) }

// sum is the total after so many calls. Call n adds n to it.
func (j job) sum(calls int) int { return j.id*1000 + calls*(calls+1)/2 }

func (j job) answer() string {
	return fmt.Sprintf("Job %d is done, and its total is %d.", j.id, j.sum(j.calls))
}

func (j job) check(answer string) error {
	if answer != j.answer() {
		return fmt.Errorf("the answer to %q is %.200q, not %q", j.message(), answer, j.answer())
	}
	return nil
}

// model is an OpenAI-compatible server that answers at once. It scans a request where
// a real one would parse it, so as to leave the processor to what is measured.
type model struct {
	url    string
	server *http.Server
	open   sync.Map // of nothing, by net.Conn
	// hold, if set, is called before a job's final answer is sent.
	hold atomic.Pointer[func()]
}

func startModel() (*model, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &model{url: "http://" + listener.Addr().String() + "/v1"}
	m.server = &http.Server{Handler: m, ConnState: m.track}
	go m.server.Serve(listener) //nolint:errcheck // its clients report its failure
	return m, nil
}

func (m *model) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		m.open.Store(conn, nil)
	case http.StateClosed:
		m.open.Delete(conn)
	}
}

// hangUp closes every connection, which empties its clients' pools.
func (m *model) hangUp() {
	for conn := range m.open.Range {
		conn.(net.Conn).Close()
	}
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	if _, err := buf.ReadFrom(r.Body); err != nil {
		return
	}
	j, done, err := progress(buf.Bytes())
	if err != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":{"type":"invalid_request_error","message":%q}}`, err.Error())
		return
	}
	if hold := m.hold.Load(); hold != nil && done == j.calls {
		(*hold)()
	}
	buf.Reset()
	reply(buf, j, done)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Content-Length", strconv.Itoa(buf.Len()))
	_, _ = buf.WriteTo(w) // a client that has gone fails its own run
}

// progress returns a request's job and how many of its calls are done. It refuses a
// request that does less than the others: one that does not stream, or leaves out the
// prompt, the tool, or the right result of any call so far.
func progress(request []byte) (j job, done int, err error) {
	for _, part := range []string{`"stream":true`, prompt, "the second number"} {
		if !bytes.Contains(request, []byte(part)) {
			return j, 0, fmt.Errorf("the request lacks %s", part)
		}
	}
	at := bytes.Index(request, []byte("Job "))
	if at < 0 {
		return j, 0, errors.New("the request lacks a job")
	}
	rest := request[at:]
	if _, err := fmt.Fscanf(bytes.NewReader(rest), jobFormat, &j.id, &j.calls); err != nil {
		return j, 0, fmt.Errorf("the request's job: %w", err)
	}
	done = bytes.Count(rest, []byte(`"tool_call_id"`))
	if done > j.calls {
		return j, 0, fmt.Errorf("job %d has %d results for %d calls", j.id, done, j.calls)
	}
	want := []byte("sum=")
	for call := 1; call <= done; call++ {
		want = append(strconv.AppendInt(want[:len("sum=")], int64(j.sum(call)), 10), ';')
		var found bool
		if _, rest, found = bytes.Cut(rest, want); !found {
			return j, 0, fmt.Errorf("the result of call %d of job %d is not %s", call, j.id, string(want))
		}
	}
	return j, done, nil
}

// reply writes the stream of a turn: a call with its arguments in two pieces, or the
// answer word by word.
func reply(buf *bytes.Buffer, j job, done int) {
	head := fmt.Sprintf(`data: {"id":"chatcmpl-%d-%d","object":"chat.completion.chunk","created":1,"model":"bench","choices":[`, j.id, done)
	chunk := func(delta, finish string) {
		for _, part := range [...]string{head, `{"index":0,"delta":`, delta, `,"finish_reason":`, finish, "}]}\n\n"} {
			buf.WriteString(part)
		}
	}
	if done < j.calls {
		chunk(fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{"index":0,"id":"call_%d_%d","type":"function","function":{"name":"add","arguments":""}}]}`, j.id, done), "null")
		chunk(fmt.Sprintf(`{"tool_calls":[{"index":0,"function":{"arguments":"{\"a\":%d,"}}]}`, j.sum(done)), "null")
		chunk(fmt.Sprintf(`{"tool_calls":[{"index":0,"function":{"arguments":"\"b\":%d}"}}]}`, done+1), "null")
		chunk("{}", `"tool_calls"`)
	} else {
		chunk(`{"role":"assistant","content":""}`, "null")
		for word := range strings.SplitAfterSeq(j.answer(), " ") {
			chunk(`{"content":"`+word+`"}`, "null")
		}
		chunk("{}", `"stop"`)
	}
	buf.WriteString(head)
	buf.WriteString(`],"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}}` + "\n\ndata: [DONE]\n\n")
}
