package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"
)

const (
	sendTimeout = 15 * time.Second
	// maxRetryAfter bounds the wait that a receiver can ask for.
	maxRetryAfter = time.Hour
)

// DefaultPauses are the waits between the attempts at one delivery.
var DefaultPauses = []time.Duration{5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 16 * time.Hour}

// Sender posts to one address.
type Sender struct {
	URL string
	Key []byte
	// Forbidden reports Foundry's own listeners. It is asked about each address that is dialled.
	Forbidden func(netip.AddrPort) bool
}

// Outcome is what came of one attempt.
type Outcome struct {
	// Status is zero if there was no answer.
	Status int
	// Err is nil if the receiver took the delivery. It holds neither the URL's path nor the answer's body.
	Err        error
	retryAfter time.Duration
}

// Send makes one attempt. It follows no redirect, and uses no proxy.
func (s Sender) Send(ctx context.Context, id string, body []byte) Outcome {
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, fmt.Errorf("there was no answer in %s", sendTimeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return Outcome{Err: errors.New("the url is not valid")}
	}
	req.Header = Sign(s.Key, id, body, time.Now())
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Foundry")
	client := http.Client{
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Control: s.checkAddress}).DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return Outcome{Err: failure.Err}
	}
	defer resp.Body.Close()
	out := Outcome{Status: resp.StatusCode}
	switch resp.StatusCode / 100 {
	case 2:
	case 3:
		out.Err = fmt.Errorf("the receiver answered %d, and redirects are not followed; give the address that it leads to", resp.StatusCode)
	default:
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31)
		out.Err, out.retryAfter = fmt.Errorf("the receiver answered %d", resp.StatusCode), min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	return out
}

// checkAddress runs once a name is resolved, so no name can lead round it.
func (s Sender) checkAddress(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	addr := target.Addr().Unmap().WithZone("")
	switch {
	case err != nil || addr.IsUnspecified() || addr.IsLinkLocalUnicast():
		return errors.New("nothing is delivered to an unspecified or link-local address; give the receiver's own")
	case s.Forbidden(netip.AddrPortFrom(addr, target.Port())):
		return errors.New("that is Foundry's own port, to which nothing is delivered; give the receiver's address")
	}
	return nil
}

// Pause returns the wait before the next attempt, given how many have been made, or
// false if there is to be none. Up to a tenth is added, so that retries spread out.
func (o Outcome) Pause(pauses []time.Duration, made int) (time.Duration, bool) {
	if o.Err == nil || o.Status == http.StatusGone || made > len(pauses) {
		return 0, false
	}
	pause := pauses[made-1]
	return max(pause+rand.N(pause/10+1), o.retryAfter), true
}
