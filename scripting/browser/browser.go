// Package browser drives Chromium for scripts and agents. It knows no script
// engine and no grant: its user hands it a request check, a dialler and a
// secret lookup, and it holds every page to them through a proxy of its own.
//
// It imports nothing from host.
package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	launchTimeout     = time.Minute
	actionTimeout     = 10 * time.Second
	navigationTimeout = 30 * time.Second
	maxTimeout        = 5 * time.Minute

	viewportWidth, viewportHeight = 1280, 800
)

// Config says which browser to use, and what it may reach.
type Config struct {
	// Path is the browser's program. If it is empty, Chromium, Chrome or Edge is looked for.
	Path string
	// Args are more flags for the program.
	Args []string
	// Headed shows a window.
	Headed bool
	// Profile is a folder that keeps cookies and storage between sessions. If it
	// is empty, the session starts with none and leaves none.
	Profile string
	// Proxy is an http, https or socks5 URL through which all but loopback is reached.
	Proxy string

	// Remote is the DevTools address of a browser that runs elsewhere. Only the
	// URLs given to it are checked, so Unconfined must be set too.
	Remote     string
	Unconfined bool

	// Check decides each request that the proxy can read. A websocket is asked
	// about as a GET and as a POST. If it is nil, nothing is allowed.
	Check func(ctx context.Context, method, url string) error
	// Tunnel returns nil if all requests to HOST:PORT are allowed, so that TLS
	// can pass unread. For any other host, and if it is nil, the proxy ends the
	// browser's TLS and checks each request.
	Tunnel func(ctx context.Context, hostPort string) error
	// Dial connects to a HOST:PORT that was allowed. If it is nil, the system does.
	Dial func(ctx context.Context, hostPort string) (net.Conn, error)

	// Downloads is the folder for what is downloaded. If it is empty, nothing is.
	Downloads string
	// Upload opens a file to be given to a page. If it is nil, none is.
	Upload func(name string) (io.ReadCloser, error)
}

func (c Config) withDefaults() Config {
	refusal := errors.New("the browser may reach nothing")
	if c.Check == nil {
		c.Check = func(context.Context, string, string) error { return refusal }
	}
	if c.Tunnel == nil {
		c.Tunnel = func(context.Context, string) error { return refusal }
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, hostPort string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		}
	}
	return c
}

// Session is one browser. It is safe for concurrent use: operations take turns.
// The context of an operation bounds that operation, and never ends the browser.
type Session struct {
	config  Config
	conn    *conn
	process *process // nil for a remote browser, as is gateway
	gateway *gateway

	secrets    secrets
	delivering sync.WaitGroup // downloads on their way to their folder
	close      func() error

	// turn is held during an operation, and guards the fields below it.
	turn chan struct{}
	refs refTable
	held string // the button that a person holds down, or "none"

	// mu guards what events change, here and in each tab.
	mu        sync.Mutex
	changed   chan struct{} // closed and replaced after each change
	tabs      []*tab
	current   *tab
	lastTab   int
	targets   map[string]*tab // by DevTools session, of a tab or of a frame in it
	creating  int             // tabs that this session has asked for, and not yet seen
	downloads []*download
	news      pendingNews
	answer    *Answer
	attended  bool
}

// Open starts a browser with one blank tab, or opens a tab in a remote one.
func Open(ctx context.Context, config Config) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	s := &Session{config: config.withDefaults(), held: "none", turn: make(chan struct{}, 1), changed: make(chan struct{}), targets: map[string]*tab{}}
	s.close = sync.OnceValue(s.shutDown)
	if err := s.start(ctx); err != nil {
		_ = s.close()
		if errors.Is(err, errGone) && s.process != nil {
			return nil, s.process.failure()
		}
		return nil, err
	}
	return s, nil
}

func (s *Session) start(ctx context.Context) (err error) {
	var link transport
	if s.config.Remote != "" {
		link, err = dialRemote(ctx, s.config)
	} else if s.gateway, err = startGateway(s.config); err == nil {
		s.process, link, err = launch(s.config, s.gateway.flags())
	}
	if err != nil {
		return err
	}
	s.conn = newConn(link)
	go s.conn.read(s.handle)

	setup := []*reply{s.conn.send("", "Target.setAutoAttach", autoAttach("page"))}
	if s.process != nil {
		setup = append(setup, s.conn.send("", "Browser.setDownloadBehavior", s.downloadBehaviour()))
	}
	if err := waitAll(ctx, setup...); err != nil {
		return fmt.Errorf("starting the browser: %w", err)
	}
	if s.process == nil {
		_, err = s.createTab(ctx)
		return err
	}
	if err = s.await(ctx, func() bool { return s.current != nil }); err == nil {
		err = locked(s, func() *tab { return s.current }).ready(ctx)
	}
	if err != nil {
		return fmt.Errorf("starting the browser: %w", err)
	}
	return nil
}

// Alive reports whether the browser is still there.
func (s *Session) Alive() bool {
	select {
	case <-s.conn.gone:
		return false
	default:
		return true
	}
}

// Close ends the browser and removes its temporary files. Of a remote browser,
// it closes only the session's tabs.
func (s *Session) Close() error { return s.close() }

func (s *Session) shutDown() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), actionTimeout)
	defer cancel()
	switch {
	case s.conn == nil:
	case s.process == nil:
		var closing []*reply
		s.mu.Lock()
		for _, t := range s.tabs {
			closing = append(closing, s.conn.send("", "Target.closeTarget", object{"targetId": t.target}))
		}
		s.mu.Unlock()
		_ = waitAll(ctx, closing...)
	case s.config.Profile != "":
		// Cookies reach the disk only at intervals, and on an orderly exit.
		s.conn.post("", "Browser.close", nil)
		select {
		case <-s.process.exited:
		case <-ctx.Done():
		}
	}
	if s.conn != nil {
		s.conn.close()
	}
	s.delivering.Wait()
	if s.process != nil {
		err = s.process.stop()
	}
	if s.gateway != nil {
		s.gateway.close()
	}
	return err
}

// operate runs f in its turn and under a deadline. What f fails with shows no secret.
func operate[T any](ctx context.Context, s *Session, timeout time.Duration, f func(context.Context) (T, error)) (result T, err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	if !s.Alive() {
		return result, errGone
	}
	caller := ctx
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err = f(ctx)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		s.update(func() {
			if s.current != nil {
				s.current.stuck = true
			}
		})
		if caller.Err() == nil {
			err = errors.New("the page does not answer; try again, or navigate to leave it")
		}
	}
	return result, s.secrets.scrubError(err)
}

// onTab is operate for what is done on the current tab.
func onTab[T any](ctx context.Context, s *Session, timeout time.Duration, f func(context.Context, *tab) (T, error)) (T, error) {
	return operate(ctx, s, timeout, func(ctx context.Context) (result T, err error) {
		t, err := s.currentTab(ctx)
		if err != nil {
			return result, err
		}
		return f(ctx, t)
	})
}

// timeoutOf returns a limit that was given in milliseconds, or else the usual one.
func timeoutOf(ms int, usual time.Duration) (time.Duration, error) {
	if ms < 0 || int64(ms) > maxTimeout.Milliseconds() {
		return 0, fmt.Errorf("a wait of %d ms is out of range; the most is %d", ms, maxTimeout.Milliseconds())
	}
	if ms == 0 {
		return usual, nil
	}
	return time.Duration(ms) * time.Millisecond, nil
}

// update changes what mu guards, and wakes whoever awaits it.
func (s *Session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// locked returns what read finds with mu held.
func locked[T any](s *Session, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

// await returns once holds, which is called with mu held, is true.
func (s *Session) await(ctx context.Context, holds func() bool) error {
	for {
		s.mu.Lock()
		done, changed := holds(), s.changed
		s.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-s.conn.gone:
			return errGone
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// allow gives something that may never happen a limited time to.
func (s *Session) allow(ctx context.Context, limit time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return s.await(ctx, holds) == nil
}
