package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

var (
	errGone     = errors.New("the browser has closed or crashed; open a new session")
	errDetached = errors.New("the tab or frame has closed")
	errCrashed  = errors.New("the page has crashed; navigate to load it again")
)

type (
	transport = chromedp.Transport
	object    = map[string]any
)

// conn carries the commands and events of many DevTools sessions over one of
// chromedp's transports. chromedp's own router drops the messages of sessions
// that attach by themselves, as pop-ups and cross-site frames must, and cannot
// send a command before the last is answered.
type conn struct {
	link transport
	gone chan struct{}
	wake chan struct{}

	mu      sync.Mutex
	lastID  int64
	outbox  []*cdproto.Message
	waiting map[int64]*reply
}

// reply is the answer to a command, once it has come.
type reply struct {
	session string
	conn    *conn
	done    chan struct{}
	result  []byte
	err     error
}

// protocolError is the browser's refusal of a command.
type protocolError string

func (e protocolError) Error() string { return string(e) }

func newConn(link transport) *conn {
	c := &conn{link: link, gone: make(chan struct{}), wake: make(chan struct{}, 1), waiting: map[int64]*reply{}}
	go c.write()
	return c
}

func (c *conn) close() {
	_ = c.link.Close()
	<-c.gone
}

// read hands each event to handle, in order, before any later reply is
// delivered. So handle may send commands, and must not wait for them.
func (c *conn) read(handle func(session, method string, params []byte)) {
	defer close(c.gone)
	for {
		var m cdproto.Message
		if c.link.Read(context.Background(), &m) != nil {
			return
		}
		if m.ID == 0 {
			handle(string(m.SessionID), string(m.Method), m.Params)
			continue
		}
		c.mu.Lock()
		r := c.waiting[m.ID]
		delete(c.waiting, m.ID)
		c.mu.Unlock()
		if r == nil {
			continue
		}
		if r.result = m.Result; m.Error != nil {
			r.err = protocolError(m.Error.Message)
		}
		close(r.done)
	}
}

func (c *conn) write() {
	for {
		select {
		case <-c.wake:
		case <-c.gone:
			return
		}
		c.mu.Lock()
		batch := c.outbox
		c.outbox = nil
		c.mu.Unlock()
		for _, m := range batch {
			if c.link.Write(context.Background(), m) != nil {
				_ = c.link.Close()
				return
			}
		}
	}
}

// send queues a command and never blocks. Commands go out in order. The
// session "" is the browser itself.
func (c *conn) send(session, method string, params object) *reply {
	r := &reply{session: session, conn: c, done: make(chan struct{})}
	m := &cdproto.Message{SessionID: target.SessionID(session), Method: cdproto.MethodType(method)}
	if params != nil {
		if m.Params, r.err = json.Marshal(params); r.err != nil {
			close(r.done)
			return r
		}
	}
	c.mu.Lock()
	c.lastID++
	m.ID = c.lastID
	c.waiting[m.ID] = r
	c.outbox = append(c.outbox, m)
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return r
}

// post sends a command whose answer does not matter.
func (c *conn) post(session, method string, params object) { c.send(session, method, params) }

// abandon fails the commands of a session that will not answer them.
func (c *conn) abandon(session string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, r := range c.waiting {
		if r.session == session {
			delete(c.waiting, id)
			r.err = err
			close(r.done)
		}
	}
}

// wait decodes the answer into result, which may be nil.
func (r *reply) wait(ctx context.Context, result any) error {
	select {
	case <-r.done:
	case <-r.conn.gone:
		return errGone
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.err != nil || result == nil {
		return r.err
	}
	if err := json.Unmarshal(r.result, result); err != nil {
		return fmt.Errorf("reading the browser's answer: %w", err)
	}
	return nil
}

func waitAll(ctx context.Context, replies ...*reply) error {
	for _, r := range replies {
		if err := r.wait(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// vanished reports whether a command failed because its document or frame went away.
func vanished(err error) bool {
	_, refused := errors.AsType[protocolError](err)
	return refused || errors.Is(err, errDetached)
}
