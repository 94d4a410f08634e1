package wire

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func readEvents(r io.Reader, limit int) []string {
	var got []string
	for data, err := range newStream(&watchedBody{r: r, timer: time.NewTimer(time.Hour), idle: time.Hour, left: limit}).Events() {
		if err != nil {
			return append(got, "error")
		}
		got = append(got, string(data))
	}
	return got
}

func FuzzEventsDoNotDependOnHowTheBytesArrive(f *testing.F) {
	f.Add("\uFEFFdata: {\"a\":\r\ndata: \"é\"}\r\n\r\n: ping\r\rdata:[DONE]\n\n")
	f.Add("data: {}\ndata: {}\n\nevent: error\ndata: boom\n\n")
	f.Add(" \n{\"a\":1}\n[{\"error\":\"boom\"}]")
	f.Fuzz(func(t *testing.T, body string) {
		whole := readEvents(strings.NewReader(body), maxStreamBytes)
		if bytewise := readEvents(iotest.OneByteReader(strings.NewReader(body)), maxStreamBytes); !slices.Equal(whole, bytewise) {
			t.Errorf("read whole: %q\nread a byte at a time: %q", whole, bytewise)
		}
	})
}

func TestEndlessKeepAlivesReachTheStreamsLimit(t *testing.T) {
	body := strings.Repeat(": ping\n\n", 1<<14) + "data: [DONE]\n\n"
	if got := readEvents(strings.NewReader(body), 1<<16); !slices.Equal(got, []string{"error"}) {
		t.Errorf("got %q", got)
	}
}
