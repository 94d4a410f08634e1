package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxTabs = 32

// Tab describes a tab.
type Tab struct {
	ID    string `json:"id"`
	URL   string `json:"url"`
	Title string `json:"title,omitempty"`
	// Opener is the tab whose page opened this one.
	Opener  string `json:"opener,omitempty"`
	Current bool   `json:"current,omitempty"`
}

type tab struct {
	s       *Session
	number  int
	target  string // also the id of its main frame
	session string
	opener  *tab

	// These two are guarded by the session's turn.
	pointer Point
	typed   bool // since the pointer last moved

	// The rest is guarded by the session's mu.
	worlds          map[string]*world // by frame, as are the next two
	frameSessions   map[string]string // of those that run in other processes
	frameCommits    map[string]int
	url             string
	unreachable     string // the URL that an error page stands for
	status          int
	starts          int  // navigations that have begun
	commits, moves  int  // and that have ended in a new document, or within one
	saving          bool // its page has asked for a download
	requested       bool
	loading, parsed bool
	opening         bool            // its page has asked for a new tab
	requests        map[string]bool // the fetches and frames that are loading
	chooser         *event
	dragged         json.RawMessage
	painting        *event // the latest frame of a live view
	stuck           bool   // it let an operation time out
	crashed, closed bool
}

func (t *tab) id() string { return "t" + strconv.Itoa(t.number) }

func (t *tab) send(method string, params object) *reply {
	return t.s.conn.send(t.session, method, params)
}

// adopt makes a tab of a new page, or returns nil for one that is not to be used.
func (s *Session) adopt(session string, info targetInfo) *tab {
	t := &tab{
		s: s, target: info.TargetID, session: session, url: info.URL,
		worlds: map[string]*world{}, frameSessions: map[string]string{}, frameCommits: map[string]int{}, requests: map[string]bool{},
	}
	if i := slices.IndexFunc(s.tabs, func(o *tab) bool { return o.target == info.OpenerID }); i >= 0 {
		t.opener = s.tabs[i]
	}
	asked := t.opener == nil && s.creating > 0
	switch {
	case asked:
		s.creating--
	case t.opener == nil && s.config.Remote != "":
		return nil // somebody else's
	case len(s.tabs) >= maxTabs:
		s.conn.post("", "Target.closeTarget", object{"targetId": t.target})
		return nil
	case s.lastTab > 0:
		t.loading = t.url != "about:blank"
		s.news.tabs = keep(s.news.tabs, t)
		for _, other := range s.tabs {
			other.opening = false
		}
	}
	s.lastTab++
	t.number = s.lastTab
	s.tabs = append(s.tabs, t)
	if s.current == nil {
		s.current = t
	}
	return t
}

// forget drops a tab that has closed. If it was current, its opener takes over.
func (s *Session) forget(t *tab) {
	t.closed = true
	s.tabs = slices.DeleteFunc(s.tabs, func(o *tab) bool { return o == t })
	if s.current != t {
		return
	}
	s.current = nil
	if t.opener != nil && !t.opener.closed {
		s.current = t.opener
	} else if len(s.tabs) > 0 {
		s.current = s.tabs[len(s.tabs)-1]
	}
	if s.current != nil {
		s.news.switched = s.current.id()
	}
}

func (s *Session) currentTab(ctx context.Context) (*tab, error) {
	if t := locked(s, func() *tab { return s.current }); t != nil {
		return t, nil
	}
	return s.createTab(ctx)
}

// createTab opens a blank tab, and makes it current.
func (s *Session) createTab(ctx context.Context) (t *tab, err error) {
	if locked(s, func() int { return len(s.tabs) }) >= maxTabs {
		return nil, fmt.Errorf("%d tabs are open, which is the most; close one", maxTabs)
	}
	s.update(func() { s.creating = 1 })
	defer s.update(func() { s.creating = 0 })
	var created struct{ TargetID string }
	if err := s.conn.send("", "Target.createTarget", object{"url": "about:blank"}).wait(ctx, &created); err != nil {
		return nil, fmt.Errorf("opening a tab: %w", err)
	}
	err = s.await(ctx, func() bool {
		if i := slices.IndexFunc(s.tabs, func(t *tab) bool { return t.target == created.TargetID }); i >= 0 {
			t = s.tabs[i]
			s.current = t
		}
		return t != nil
	})
	if err != nil {
		return nil, err
	}
	return t, t.ready(ctx)
}

// ready waits until a new tab's process has taken its settings. A navigation that
// overtakes them can crash it.
func (t *tab) ready(ctx context.Context) error {
	return t.send("Page.getFrameTree", nil).wait(ctx, nil)
}

// tabNamed returns an open tab, or the current one for "".
func (s *Session) tabNamed(id string) (*tab, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var open []string
	for _, t := range s.tabs {
		if t.id() == id || id == "" && t == s.current {
			return t, nil
		}
		open = append(open, t.id())
	}
	return nil, fmt.Errorf("there is no tab %q; the open ones are: %s", clip(id, 40), strings.Join(open, ", "))
}

// describe is called with mu held.
func (t *tab) describe() Tab {
	d := Tab{ID: t.id(), URL: t.address(), Current: t == t.s.current}
	if t.opener != nil {
		d.Opener = t.opener.id()
	}
	return d
}

// address is called with mu held.
func (t *tab) address() string {
	if t.unreachable != "" {
		return t.s.secrets.show(t.unreachable, maxURLShown)
	}
	return t.s.secrets.show(t.url, maxURLShown)
}

// Tabs lists the open tabs, in the order of their opening.
func (s *Session) Tabs(ctx context.Context) ([]Tab, error) {
	return operate(ctx, s, actionTimeout, func(ctx context.Context) ([]Tab, error) {
		var all struct{ TargetInfos []targetInfo }
		if err := s.conn.send("", "Target.getTargets", nil).wait(ctx, &all); err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		tabs := []Tab{}
		for _, t := range s.tabs {
			d := t.describe()
			if i := slices.IndexFunc(all.TargetInfos, func(info targetInfo) bool { return info.TargetID == t.target }); i >= 0 {
				d.Title = s.secrets.show(all.TargetInfos[i].Title, maxNameShown)
			}
			tabs = append(tabs, d)
		}
		return tabs, nil
	})
}

// NewTab opens a tab, makes it current, and loads a URL in it unless that is "".
func (s *Session) NewTab(ctx context.Context, url string) (Result, error) {
	return operate(ctx, s, navigationTimeout+actionTimeout, func(ctx context.Context) (r Result, err error) {
		if url == "" {
			url = "about:blank"
		}
		if from := locked(s, func() *tab { return s.current }); from != nil {
			url = from.absolute(url)
		}
		if err := s.checkURL(ctx, url); err != nil {
			return r, err
		}
		t, err := s.createTab(ctx)
		if err != nil {
			return r, err
		}
		r, err = t.navigate(ctx, url, navigationTimeout)
		r.Tab = t.id()
		return r, err
	})
}

// SwitchTab makes a tab the current one, on which all else acts.
func (s *Session) SwitchTab(ctx context.Context, id string) (Result, error) {
	return operate(ctx, s, navigationTimeout+actionTimeout, func(ctx context.Context) (Result, error) {
		t, err := s.tabNamed(id)
		if err != nil {
			return Result{}, err
		}
		s.update(func() { s.current = t })
		if err := t.send("Page.bringToFront", nil).wait(ctx, nil); err != nil {
			return Result{}, err
		}
		r := t.arrival(ctx, t.awaitLoad(ctx, navigationTimeout))
		r.Tab = t.id()
		return r, nil
	})
}

// CloseTab closes a tab, or the current one for "".
func (s *Session) CloseTab(ctx context.Context, id string) (Result, error) {
	return operate(ctx, s, actionTimeout, func(ctx context.Context) (Result, error) {
		t, err := s.tabNamed(id)
		if err != nil {
			return Result{}, err
		}
		if locked(s, func() int { return len(s.tabs) }) == 1 {
			// A browser may exit with its last tab.
			if _, err := s.createTab(ctx); err != nil {
				return Result{}, err
			}
		}
		s.conn.post("", "Target.closeTarget", object{"targetId": t.target})
		if err := s.await(ctx, func() bool { return t.closed }); err != nil {
			return Result{}, err
		}
		current, err := s.currentTab(ctx)
		if err != nil {
			return Result{}, err
		}
		r := Result{News: s.takeNews()}
		r.Tab = current.id()
		return r, nil
	})
}
