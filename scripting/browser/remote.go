package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/chromedp/chromedp/remote"
)

// dialRemote connects to a browser that runs elsewhere. Its errors name only the
// host, since providers put keys in the rest of the address.
func dialRemote(ctx context.Context, config Config) (transport, error) {
	switch {
	case !config.Unconfined:
		return nil, errors.New("a remote browser cannot be held to the network grants, so its use must be allowed explicitly")
	case config.Profile != "" || config.Proxy != "" || config.Headed:
		return nil, errors.New("a remote browser's profile, proxy and window are set where it runs; leave them out here")
	}
	address, err := url.Parse(config.Remote)
	if err != nil || address.Host == "" {
		return nil, errors.New("the remote browser's address is not a URL; write one such as ws://HOST:9222/... or http://HOST:9222")
	}
	host := address.Host
	switch address.Scheme {
	case "ws", "wss":
	case "http", "https":
		err = findSocket(ctx, address)
	default:
		err = errors.New("its address must start with ws, wss, http or https")
	}
	var link transport
	if err == nil {
		link, err = remote.DialContext(ctx, address.String())
	}
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return nil, fmt.Errorf("connecting to the remote browser at %s: %w", host, err)
	}
	return link, nil
}

// findSocket changes a browser's HTTP address into that of its websocket. The
// host stays, since a browser behind a forwarded port knows only its inner one.
func findSocket(ctx context.Context, address *url.URL) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.JoinPath("json", "version").String(), nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&version)
	socket, err := url.Parse(version.WebSocketDebuggerURL)
	if err != nil || socket.Host == "" {
		return fmt.Errorf("/json/version answered %s, and named no websocket", resp.Status)
	}
	address.Scheme, address.Path = "ws"+address.Scheme[len("http"):], socket.Path
	if socket.RawQuery != "" {
		address.RawQuery = socket.RawQuery
	}
	return nil
}
