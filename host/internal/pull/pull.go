package pull

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/host/internal/cache"
)

// Limits on the time that a download takes.
const (
	headerTimeout = 30 * time.Second
	totalTimeout  = 10 * time.Minute
	maxRedirects  = 10
)

// The kinds of entry in the cache: files by their hash, and what each reference last meant.
const (
	filesKind      = "downloads"
	referencesKind = "references"
)

// Client downloads through a cache.
type Client struct {
	// Cache may be nil.
	Cache *cache.Cache
	// DockerConfig is the path of the file in which docker login keeps credentials, or "".
	DockerConfig string
	// Refresh looks again at what a reference with no pin means. Otherwise it goes on
	// meaning what it did when it was last looked at.
	Refresh bool
	// Progress hears of each download.
	Progress func(message string)
	// Transport, if set, takes the place of the usual one.
	Transport http.RoundTripper
}

// File is what a reference means.
type File struct {
	Body []byte `json:"-"`
	// Hash is the body's sha256.
	Hash string `json:"hash"`
	// Source is the reference, pinned so that it means this file for ever.
	Source string `json:"source"`
}

// Get returns a file of at most limit bytes. The hash that the caller wants, if it knows
// one, spares the download of a file that is cached; the caller still checks it.
func (c *Client) Get(ctx context.Context, r Reference, want string, limit int64) (File, error) {
	known, isKnown := c.recall(r)
	want = strings.ToLower(want)
	// The caller's hash does not speak for a reference that is pinned to something else.
	if !r.IsPinned() && want != "" && want != known.Hash {
		if body, ok := c.read(filesKind, want); ok && hashOf(body) == want {
			return File{Body: body, Hash: want, Source: r.String()}, nil
		}
		isKnown = false
	}
	if isKnown && (r.IsPinned() || want != "" || !c.Refresh) {
		return known, nil
	}
	file, err := c.download(ctx, r, limit)
	if _, unreachable := errors.AsType[*unreachableError](err); unreachable && isKnown && ctx.Err() == nil {
		c.progress("Using the cached copy of %s, since %v", r, err)
		return known, nil
	}
	if err != nil {
		return File{}, err
	}
	if err := c.keep(r, file); err != nil {
		c.progress("Cannot cache %s: %v", r, err)
	}
	return file, nil
}

func (c *Client) download(ctx context.Context, r Reference, limit int64) (file File, err error) {
	c.progress("Downloading %s", r.Unpinned())
	ctx, cancel := context.WithTimeoutCause(ctx, totalTimeout, fmt.Errorf("the download took longer than %s; try again, or download the file yourself", totalTimeout))
	defer cancel()
	client := c.httpClient(r)
	defer client.CloseIdleConnections()
	var pin string
	if r.url == nil {
		file.Body, pin, err = c.pullImage(ctx, client, r, limit)
	} else if file.Body, err = get(ctx, client, r.url, limit); err == nil {
		pin = hashOf(file.Body)
	}
	switch failed, ok := errors.AsType[*url.Error](err); {
	case err != nil && ctx.Err() != nil:
		return File{}, context.Cause(ctx)
	case ok && errors.Is(err, errRedirect):
		return File{}, failed.Err
	case ok:
		return File{}, &unreachableError{failed.Err}
	case err != nil:
		return File{}, err
	case r.IsPinned() && pin != r.pin:
		return File{}, fmt.Errorf("its sha256 is %s, not the pinned %s; what is published there has changed, so review it with foundry inspect before you change the pin", pin, r.pin)
	}
	file.Hash, file.Source = hashOf(file.Body), r.pinnedTo(pin)
	return file, nil
}

type unreachableError struct{ cause error }

func (e *unreachableError) Error() string {
	return fmt.Sprintf("its server cannot be reached (%v); check the address and your connection", e.cause)
}

var errRedirect = errors.New("a redirect was refused")

func (c *Client) httpClient(r Reference) *http.Client {
	transport := c.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DialContext: (&net.Dialer{Timeout: headerTimeout}).DialContext,
			TLSHandshakeTimeout: headerTimeout, ResponseHeaderTimeout: headerTimeout,
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		switch {
		case len(via) > maxRedirects:
			return fmt.Errorf("%w: there were more than %d", errRedirect, maxRedirects)
		case !r.IsLocal() && isLoopback(req.URL.Hostname()):
			return fmt.Errorf("%w: it leads to this machine", errRedirect)
		}
		if err := checkAddress(req.URL); err != nil {
			return fmt.Errorf("%w: %w", errRedirect, err)
		}
		return nil
	}}
}

func get(ctx context.Context, client *http.Client, u *url.URL, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	switch {
	case res.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("its server answered %d %s; check the address, and that the file is public", res.StatusCode, http.StatusText(res.StatusCode))
	case res.ContentLength > limit:
		return nil, tooLarge(limit)
	}
	body, err := readAtMost(res.Body, limit)
	if err == nil && strings.HasPrefix(http.DetectContentType(body), "text/html") {
		err = errors.New("it is a web page; give the address of the file itself, such as a release's asset or a raw link")
	}
	return body, err
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, limit+1))
	switch {
	case int64(len(body)) > limit:
		return nil, tooLarge(limit)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the download was cut short; try again")
	}
	return body, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than %d MiB; check that it is a plugin", limit>>20)
}

func hashOf(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// recall returns what a reference meant, if that is still in the cache and undamaged.
func (c *Client) recall(r Reference) (File, bool) {
	file := File{Hash: r.pin, Source: r.String()}
	if r.url == nil || !r.IsPinned() {
		if note, ok := c.read(referencesKind, hashOf([]byte(r.String()))); !ok || json.Unmarshal(note, &file) != nil {
			return File{}, false
		}
	}
	var ok bool
	if file.Body, ok = c.read(filesKind, file.Hash); !ok || hashOf(file.Body) != file.Hash {
		return File{}, false
	}
	return file, true
}

func (c *Client) keep(r Reference, file File) error {
	if c.Cache == nil {
		return nil
	}
	note, _ := json.Marshal(file)
	err := c.write(filesKind, file.Hash, file.Body)
	if err == nil && r.url == nil {
		err = c.write(referencesKind, hashOf([]byte(file.Source)), note)
	}
	if err == nil && !r.IsPinned() {
		err = c.write(referencesKind, hashOf([]byte(r.String())), note)
	}
	return err
}

// read makes no entry for a key that has none, since that would evict another.
func (c *Client) read(kind, key string) ([]byte, bool) {
	if c.Cache == nil || !hashPattern.MatchString(key) {
		return nil, false
	}
	body, err := os.ReadFile(filepath.Join(c.Cache.Dir(), kind, key, "body"))
	if err == nil {
		_, _ = c.Cache.Entry(kind, key) // to mark it as used
	}
	return body, err == nil
}

func (c *Client) write(kind, key string, body []byte) error {
	dir, err := c.Cache.Entry(kind, key)
	if err != nil {
		return err
	}
	return cache.WriteFile(filepath.Join(dir, "body"), body)
}

func (c *Client) progress(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(fmt.Sprintf(format, args...))
	}
}
