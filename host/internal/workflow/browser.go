package workflow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"foundry/host/internal/grant"
	"foundry/scripting/browser"
)

const (
	browsersKey = "browser"
	maxSessions = 8 // of one scope
)

// browsers are the sessions of one scope, in the order of their last use.
type browsers struct {
	mu   sync.Mutex
	open []*browserSession
}

type browserSession struct {
	*browser.Session
	id, profile string
}

// Close closes every session.
func (b *browsers) Close() error {
	var failures []error
	for _, s := range b.list() {
		failures = append(failures, b.close(s))
	}
	return errors.Join(failures...)
}

func (b *browsers) list() []*browserSession {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.open)
}

// use makes a session the latest.
func (b *browsers) use(s *browserSession) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open = append(slices.DeleteFunc(b.open, func(other *browserSession) bool { return other == s }), s)
}

func (b *browsers) close(s *browserSession) error {
	b.mu.Lock()
	b.open = slices.DeleteFunc(b.open, func(other *browserSession) bool { return other == s })
	b.mu.Unlock()
	return s.Close()
}

// browsers returns the scope's sessions, without those whose browser has gone.
func (c *call) browsers() *browsers {
	b, ok := running[*browsers](c.scope, browsersKey)
	if !ok {
		return &browsers{}
	}
	for _, s := range b.list() {
		if !s.Alive() {
			_ = b.close(s) // the next launch sweeps what is left
		}
	}
	return b
}

func (c *call) browserSession(id string) (*browserSession, error) {
	b := c.browsers()
	for _, s := range b.list() {
		if s.id == id {
			b.use(s)
			return s, nil
		}
	}
	return nil, fmt.Errorf("there is no session %q: it was closed, was idle for too long, or has crashed; see browser.sessions({}), or use browser.open({})", clip(id, 40))
}

// startBrowser opens a session. A profile has one at most, which is returned again.
func (c *call) startBrowser(ctx context.Context, profile string, headed bool) (*browserSession, error) {
	open := c.browsers().list()
	if i := slices.IndexFunc(open, func(s *browserSession) bool { return profile != "" && s.profile == profile }); i >= 0 {
		return open[i], nil
	}
	if len(open) >= maxSessions {
		return nil, fmt.Errorf("%d sessions are open, which is the most; use or close one of browser.sessions({})", maxSessions)
	}
	files, err := c.filesDir()
	if err != nil {
		return nil, err
	}
	g, network := c.Browser, browserNetwork{c.scope}
	config := browser.Config{
		Path: g.Path, Args: g.Args, Headed: headed, Proxy: g.Proxy, Remote: g.Remote, Unconfined: g.Remote != "",
		Check: network.check, Tunnel: network.tunnel, Dial: network.dial,
		Downloads: files, Upload: func(name string) (io.ReadCloser, error) { return openUpload(files, name) },
	}
	if profile != "" {
		if config.Profile, err = c.profileDir(profile); err != nil {
			return nil, err
		}
	}
	b, err := resource(ctx, c, browsersKey, func(context.Context) (*browsers, error) { return &browsers{}, nil })
	if err != nil {
		return nil, err
	}
	// An id is not a count, or one from before a restart would name another browser.
	s := &browserSession{id: "b" + strings.ToLower(rand.Text()[:5]), profile: profile}
	if s.Session, err = browser.Open(ctx, config); err != nil {
		return nil, err
	}
	b.use(s)
	return s, nil
}

// openUpload reads a file as a plugin would in a granted folder, so no link leads out and no .env is found.
func openUpload(dir, name string) (io.ReadCloser, error) {
	folder, err := grant.OpenFolder(grant.Mount{Dir: dir, Guest: "/"}, grant.Protection{})
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	file, err := folder.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("%q is not a file in the folder for downloads and uploads", clip(name, 200))
	}
	return file, nil
}

// browserNetwork holds a browser to its scope's grants, and lets it reach that scope's services.
type browserNetwork struct{ scope *scope }

// service returns the address of a sandbox's service, if HOST:PORT is one.
func (n browserNetwork) service(hostPort string) (netip.AddrPort, bool) {
	if port, ok := strings.CutPrefix(hostPort, "localhost:"); ok {
		hostPort = "127.0.0.1:" + port
	}
	addr, err := netip.ParseAddrPort(hostPort)
	return addr, err == nil && n.scope.serves(addr)
}

func (n browserNetwork) check(ctx context.Context, method, address string) error {
	if u, err := url.Parse(address); err == nil {
		if _, ok := n.service(u.Host); ok {
			return nil
		}
	}
	err := n.scope.Network.Check(ctx, method, address, grant.Gate{})
	if relay := n.relayOf(address); err != nil && relay != "" {
		// A grant would open the host's port of that number, which is not what is wanted.
		return fmt.Errorf("that port is inside the sandbox; its service is at http://%s", relay)
	}
	return n.scope.browserNet.note(err)
}

// relayOf returns where a service is reached, for a URL that names its port inside the sandbox.
func (n browserNetwork) relayOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || !slices.Contains([]string{"localhost", "127.0.0.1", "0.0.0.0"}, u.Hostname()) {
		return ""
	}
	n.scope.manager.mu.Lock()
	defer n.scope.manager.mu.Unlock()
	for _, h := range n.scope.resources {
		if b, ok := h.value.(*box); ok {
			for _, s := range b.all() {
				if s.isRunning() && s.port != 0 && strconv.Itoa(s.port) == u.Port() {
					return s.Addr()
				}
			}
		}
	}
	return ""
}

// tunnel notes no refusal, since each request inside is then checked by itself.
func (n browserNetwork) tunnel(ctx context.Context, hostPort string) error {
	if _, ok := n.service(hostPort); ok {
		return nil
	}
	return n.scope.Network.Tunnel(ctx, hostPort)
}

func (n browserNetwork) dial(ctx context.Context, hostPort string) (net.Conn, error) {
	if addr, ok := n.service(hostPort); ok {
		return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	}
	conn, err := n.scope.Network.Connect(ctx, hostPort)
	return conn, n.scope.browserNet.note(err)
}
