package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
)

const maxEventBytes = 32 << 20

// Done is the data with which OpenAI-compatible servers end a stream.
const Done = "[DONE]"

// Stream is a successful response's body: server-sent events or plain JSON,
// whatever its Content-Type says.
type Stream struct {
	body *watchedBody
	r    *bufio.Reader
	// afterCR is set when a line feed would belong to the last line's ending.
	afterCR  bool
	finished bool
	plain    bool
}

func newStream(body *watchedBody) *Stream {
	return &Stream{body: body, r: bufio.NewReader(body)}
}

// Finished says that the reply is whole. What follows gets only a short wait,
// and the stream may end in any way.
func (s *Stream) Finished() {
	s.finished = true
	s.body.endWithin(lingerTimeout)
}

// IsPlainJSON reports whether the body has turned out to be JSON, and not server-sent events.
func (s *Stream) IsPlainJSON() bool { return s.plain }

// Events yields each JSON object, or [Done], and leaves out keep-alives. It ends
// with an error if the server reports one, or stops before [Stream.Finished].
func (s *Stream) Events() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		next, err := s.sniff()
		for err == nil {
			var ev event
			if ev, err = next(); err != nil {
				break
			}
			data := bytes.TrimSpace(ev.data)
			isObject := bytes.HasPrefix(data, []byte("{"))
			switch {
			case ev.name == "error" || carriesError(data):
				yield(nil, StreamError(data))
				return
			case isObject && !json.Valid(data):
				err = Malformed(data)
			case isObject || string(data) == Done:
				if !yield(data, nil) {
					return
				}
			}
		}
		if f, ok := errors.AsType[*failure](err); s.finished && (!ok || f.transient) {
			return
		}
		if errors.Is(err, io.EOF) {
			err = Interrupted("the stream ended before the reply was complete")
		}
		yield(nil, err)
	}
}

type event struct {
	name string
	data []byte
}

// sniff chooses a reader of events by the body's first bytes.
func (s *Stream) sniff() (func() (event, error), error) {
	for {
		r, _, err := s.r.ReadRune()
		if err != nil {
			return nil, err
		}
		if r == '\uFEFF' || r == ' ' || r == '\t' || r == '\r' || r == '\n' {
			continue
		}
		_ = s.r.UnreadRune() // cannot fail after ReadRune
		switch r {
		case '<':
			s.body.endWithin(drainTimeout)
			page, _ := io.ReadAll(io.LimitReader(s.r, maxErrorBytes)) // its start will do
			return nil, parseFailure(page)
		case '{', '[':
			s.plain = true
			return s.jsonValues(), nil
		}
		return s.serverSentEvents(), nil
	}
}

func (s *Stream) jsonValues() func() (event, error) {
	limited := &io.LimitedReader{R: s.r}
	decoder := json.NewDecoder(limited)
	var listed []json.RawMessage
	return func() (event, error) {
		if len(listed) > 0 {
			defer func() { listed = listed[1:] }()
			return event{data: listed[0]}, nil
		}
		limited.N = maxEventBytes
		var value json.RawMessage
		err := decoder.Decode(&value)
		if err != nil && limited.N == 0 {
			err = tooLarge("an event", maxEventBytes)
		}
		if bytes.HasPrefix(value, []byte("[")) && json.Unmarshal(value, &listed) == nil {
			value = nil // its items follow, as events of their own
		}
		return event{data: value}, err
	}
}

// serverSentEvents follows the SSE grammar, and also takes what real servers get
// wrong: no blank line between events or after the last, and errors that are not in a data field.
func (s *Stream) serverSentEvents() func() (event, error) {
	var (
		pending event
		lines   int
		end     error
	)
	take := func() event {
		ev := pending
		pending, lines = event{}, 0
		return ev
	}
	return func() (event, error) {
		for end == nil {
			var line []byte
			line, end = s.line()
			field, value, _ := bytes.Cut(line, []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			name := ""
			switch {
			case len(line) == 0:
				if ev := take(); len(ev.data) > 0 {
					return ev, nil
				}
				continue
			case line[0] == '{':
				value = line
			case string(field) == "error":
				name = "error"
			case string(field) == "event":
				pending.name = string(value)
				continue
			case string(field) != "data":
				continue
			}
			if lines == 1 && json.Valid(pending.data) {
				ev := take()
				pending, lines = event{name, append(value, '\n')}, 1
				return ev, nil
			}
			if len(pending.data)+len(value) > maxEventBytes {
				return event{}, tooLarge("an event", maxEventBytes)
			}
			pending.name = cmp.Or(name, pending.name)
			pending.data = append(append(pending.data, value...), '\n')
			lines++
		}
		if ev := take(); len(ev.data) > 0 {
			return ev, nil
		}
		return event{}, end
	}
}

// line returns the next line, which ends in LF, CRLF or CR. With an error, it
// returns what there was of the line.
func (s *Stream) line() ([]byte, error) {
	var line []byte
	for {
		if _, err := s.r.Peek(1); err != nil {
			return line, err
		}
		buffered, _ := s.r.Peek(s.r.Buffered())
		if s.afterCR && buffered[0] == '\n' {
			s.afterCR = false
			_, _ = s.r.Discard(1)
			continue
		}
		end := bytes.IndexAny(buffered, "\r\n")
		s.afterCR = end >= 0 && buffered[end] == '\r'
		if end >= 0 {
			line = append(line, buffered[:end]...)
			_, _ = s.r.Discard(end + 1)
			return line, nil
		}
		if line = append(line, buffered...); len(line) > maxEventBytes {
			return nil, tooLarge("an event", maxEventBytes)
		}
		_, _ = s.r.Discard(len(buffered))
	}
}
