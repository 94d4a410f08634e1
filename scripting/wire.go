package scripting

import (
	"bufio"
	"encoding/json"
	"io"
	"time"
)

// order is a line of JSON from the parent: a script to run, or the answer to a call.
type order struct {
	Source    string                     `json:"source,omitempty"`
	Functions []string                   `json:"functions,omitempty"`
	Globals   map[string]json.RawMessage `json:"globals,omitempty"`

	Value json.RawMessage `json:"value,omitempty"`
	Error *string         `json:"error,omitempty"`

	// Compute is the time that the script has left.
	Compute time.Duration `json:"compute"`
}

// The kinds of report.
const (
	reportCall    = "call"
	reportLog     = "log"
	reportDone    = "done"
	reportFailed  = "failed"
	reportTooLong = "too long"
)

// report is a line of JSON from the child.
type report struct {
	Kind string `json:"kind"`
	// Text is the function's name, the log's line or the failure's message.
	Text  string          `json:"text,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Line  int             `json:"line,omitempty"`
}

// The functions that the parent answers itself. No name in a table is like them.
const (
	callSleep    = "#sleep"
	callList     = "#fns"
	callDescribe = "#describe"
)

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// readLines sends each line's value, until the input ends or has a line that is too
// long or not JSON, or stop is closed.
func readLines[T any](r io.Reader, values chan<- T, stop <-chan struct{}) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 2*maxValueBytes)
	for lines.Scan() {
		var value T
		if json.Unmarshal(lines.Bytes(), &value) != nil {
			return
		}
		select {
		case values <- value:
		case <-stop:
			return
		}
	}
}
