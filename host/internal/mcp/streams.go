package mcp

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// lingerTime is how long the requests under way get once the input has ended.
const lingerTime = 5 * time.Second

// ServeStreams serves one client until its input or the context ends.
func (o Offer) ServeStreams(ctx context.Context, in io.Reader, out io.Writer) error {
	streams := &sdk.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}, MaxLineLength: maxMessageBytes}
	err := o.server(ctx).Run(ctx, &lingering{streams: streams, answered: make(chan struct{}, 1)})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// lingering holds the end of the input back until each request has its answer, so
// that requests can be piped in. The SDK would drop them.
type lingering struct {
	sdk.Connection
	streams  sdk.Transport
	open     atomic.Int64
	answered chan struct{}
}

func (l *lingering) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	l.Connection, err = l.streams.Connect(ctx)
	return l, err
}

func (l *lingering) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := l.Connection.Read(ctx)
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		l.open.Add(1)
	}
	if !errors.Is(err, io.EOF) {
		return message, err
	}
	for deadline := time.After(lingerTime); l.open.Load() > 0; {
		select {
		case <-l.answered:
		case <-deadline:
			return nil, err
		}
	}
	return nil, err
}

func (l *lingering) Write(ctx context.Context, message jsonrpc.Message) error {
	err := l.Connection.Write(ctx, message)
	if _, ok := message.(*jsonrpc.Response); ok {
		l.open.Add(-1)
		select {
		case l.answered <- struct{}{}:
		default:
		}
	}
	return err
}
