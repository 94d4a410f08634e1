package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	errAborted  = "net::ERR_ABORTED"
	maxURLBytes = 16 << 10
	// lateLoad is how long a page that has been parsed may take over its images
	// and frames, and lateFetch how long over the data that its scripts ask for.
	lateLoad  = 3 * time.Second
	lateFetch = time.Second
	// lateStart is how long the browser may take to begin what a page asked for.
	// It may also have refused, which it does not report.
	lateStart = 2 * time.Second
)

// Navigate loads an http or https URL in the current tab, and waits for it for
// up to timeoutMS, or 30 s for 0. A URL that leads to a file is downloaded. One
// that starts with a slash, as an [Element.Href] may, is on the current page's site.
func (s *Session) Navigate(ctx context.Context, url string, timeoutMS int) (Result, error) {
	timeout, err := timeoutOf(timeoutMS, navigationTimeout)
	if err != nil {
		return Result{}, err
	}
	return onTab(ctx, s, timeout+actionTimeout, func(ctx context.Context, t *tab) (Result, error) {
		url := t.absolute(url)
		if err := s.checkURL(ctx, url); err != nil {
			return Result{}, err
		}
		return t.navigate(ctx, url, timeout)
	})
}

// absolute puts the origin of the tab's page before a path.
func (t *tab) absolute(address string) string {
	page, err := url.Parse(locked(t.s, func() string { return t.url }))
	if err != nil || !strings.HasPrefix(page.Scheme, "http") || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") {
		return address
	}
	return page.Scheme + "://" + page.Host + address
}

// checkURL refuses what would not come through the proxy, such as file: and data:.
func (s *Session) checkURL(ctx context.Context, address string) error {
	if address == "about:blank" {
		return nil
	}
	if len(address) > maxURLBytes {
		return fmt.Errorf("the URL is over the limit of %d bytes", maxURLBytes)
	}
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	if scheme != "http" && scheme != "https" {
		return fmt.Errorf("%q is not allowed: a URL must start with http:// or https://", clip(address, maxNameShown))
	}
	if s.gateway != nil {
		return nil
	}
	if _, err := url.Parse(address); err != nil {
		return fmt.Errorf("the URL is not valid: %w", errors.Unwrap(err))
	}
	return s.config.Check(ctx, http.MethodGet, address)
}

// mark is the state of a tab before something is done to it.
type mark struct {
	at                     time.Time
	url                    string
	starts, commits, moves int
	downloads              int
}

// begin marks the state of the tab, and forgets what it was waiting for, so
// that a request that never ends delays only the operation that began it.
func (t *tab) begin() mark {
	return locked(t.s, func() mark {
		clear(t.requests)
		t.requested, t.opening, t.saving = false, false, false
		return mark{time.Now(), t.url, t.starts, t.commits, t.moves, len(t.s.downloads)}
	})
}

// unstick ends a script that would keep the page from being left.
func (t *tab) unstick(ctx context.Context) {
	var stuck bool
	t.s.update(func() { stuck, t.stuck, t.crashed = t.stuck && !t.crashed, false, false })
	if !stuck {
		return
	}
	// On a page that has come free, the order would end the next script in its place.
	probe, cancel := context.WithTimeout(ctx, lateFetch)
	defer cancel()
	if errors.Is(t.ready(probe), context.DeadlineExceeded) {
		t.send("Runtime.terminateExecution", nil)
	}
}

func (t *tab) navigate(ctx context.Context, url string, timeout time.Duration) (Result, error) {
	t.unstick(ctx)
	before := t.begin()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var nav struct {
		LoaderID, ErrorText string
		IsDownload          bool
	}
	err := t.send("Page.navigate", object{"url": url}).wait(limited, &nav)
	if err == nil && nav.LoaderID != "" && !nav.IsDownload && nav.ErrorText != errAborted {
		err = t.s.await(limited, func() bool { return t.commits > before.commits || t.closed || t.crashed })
	}
	if err != nil && limited.Err() != nil {
		t.s.update(func() { t.stuck = true })
		t.s.conn.post(t.session, "Page.stopLoading", nil)
		if ctx.Err() == nil {
			err = fmt.Errorf("no answer came within %s", timeout)
		}
	}
	aborted := nav.ErrorText == errAborted
	switch {
	case err != nil:
	case nav.IsDownload && t.s.process == nil:
		err = errors.New("it is a download, and a remote browser's files stay where it runs")
	case nav.IsDownload:
		err = t.s.await(limited, func() bool { return len(t.s.downloads) > before.downloads })
		t.s.awaitDownloads(limited, before.downloads)
		if err == nil {
			return Result{News: t.s.takeNews()}, nil
		}
	case aborted:
		err = errors.New("it was cancelled, or has no content")
	default:
		loaded := t.awaitLoad(limited, timeout)
		if err = t.loadFailure(before, nav.ErrorText); err == nil {
			t.awaitFetches(limited)
			return t.arrival(ctx, loaded), nil
		}
	}
	return Result{}, fmt.Errorf("loading %s: %w", clip(url, 200), err)
}

// loadFailure returns why the tab has come to an error page, if it has.
func (t *tab) loadFailure(before mark, reason string) error {
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	if t.crashed {
		return errCrashed
	}
	if t.unreachable == "" || t.commits == before.commits {
		return nil
	}
	if err := t.s.gateway.explain(t.unreachable, before.at); err != nil {
		return err
	}
	if reason == "net::ERR_HTTP_RESPONSE_CODE_FAILURE" {
		return fmt.Errorf("the server answered with status %d and no content", t.status)
	}
	if reason == "net::ERR_INVALID_AUTH_CREDENTIALS" {
		return errors.New("the server asks for HTTP authentication; put the name and password in the URL, as in https://NAME:PASSWORD@HOST/")
	}
	if reason == "" {
		reason = clip(t.unreachable, 200) + " could not be loaded"
	}
	return errors.New(reason)
}

// awaitLoad waits for a navigation that is under way, and reports whether the page can be read.
func (t *tab) awaitLoad(ctx context.Context, timeout time.Duration) bool {
	s := t.s
	for {
		s.allow(ctx, lateStart, func() bool { return !t.requested || t.closed })
		if !s.allow(ctx, timeout, func() bool { return !t.loading || t.parsed || t.closed }) {
			return false
		}
		s.allow(ctx, lateLoad, func() bool { return !t.loading || !t.parsed || t.closed })
		// The page may have gone straight on to another.
		if locked(s, func() bool { return !t.loading || t.parsed || t.closed }) {
			return true
		}
	}
}

// awaitFetches gives the page a moment to draw, and to get what it is fetching.
func (t *tab) awaitFetches(ctx context.Context) {
	idle := func() bool { return len(t.requests) == 0 || t.closed }
	if !locked(t.s, idle) && t.s.allow(ctx, lateFetch, idle) {
		t.flush(ctx)
	}
}

// flush returns once the page has run what is due, and its events so far have been handled.
func (t *tab) flush(ctx context.Context) {
	if w, err := t.mainWorld(ctx); err == nil {
		w.flush(ctx)
	}
}

func (w *world) flush(ctx context.Context) {
	var saving bool
	if w.call(ctx, &saving, "flush") == nil && saving {
		w.tab.s.update(func() { w.tab.saving = true })
	}
}

// arrival describes the page that the tab has come to.
func (t *tab) arrival(ctx context.Context, loaded bool) Result {
	r := Result{Loading: !loaded}
	var title string
	if loaded {
		// The browser's own copy of the title lags behind the page's.
		if w, err := t.mainWorld(ctx); err == nil {
			_ = w.call(ctx, &title, "title")
		}
	}
	r.Title, r.News = t.s.secrets.show(title, maxNameShown), t.s.takeNews()
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	if r.URL = t.address(); t.status >= http.StatusBadRequest {
		r.Status = t.status
	}
	return r
}

// Go moves through the current tab's history: back for -1 and forward for 1. For 0 it reloads.
func (s *Session) Go(ctx context.Context, steps int) (Result, error) {
	return onTab(ctx, s, navigationTimeout+actionTimeout, func(ctx context.Context, t *tab) (Result, error) {
		var history struct {
			CurrentIndex int
			Entries      []struct{ ID int }
		}
		if err := t.send("Page.getNavigationHistory", nil).wait(ctx, &history); err != nil {
			return Result{}, err
		}
		to := history.CurrentIndex + steps
		if to < 0 || to >= len(history.Entries) {
			return Result{}, errors.New("the tab's history has no page in that direction")
		}
		t.unstick(ctx)
		before := t.begin()
		method, params := "Page.navigateToHistoryEntry", object{"entryId": history.Entries[to].ID}
		if steps == 0 {
			method, params = "Page.reload", nil
		}
		if err := t.send(method, params).wait(ctx, nil); err != nil {
			return Result{}, err
		}
		loaded := s.allow(ctx, navigationTimeout, func() bool { return t.commits > before.commits || t.moves > before.moves }) &&
			t.awaitLoad(ctx, navigationTimeout)
		if err := t.loadFailure(before, ""); err != nil {
			return Result{}, err
		}
		t.awaitFetches(ctx)
		return t.arrival(ctx, loaded), nil
	})
}
