package wire

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// Endpoint is a model's configuration, checked and with its environment read.
type Endpoint struct {
	// Name is the key under [models] in foundry.toml, if there is one.
	Name            string
	Provider, Model string
	// Origin marks the [loop.Native] data that this endpoint makes and gets back.
	Origin string

	BaseURL *url.URL
	// CustomURL is set when BaseURL is not the provider's own.
	CustomURL bool
	// URLEnv is the variable that BaseURL came from, if any.
	URLEnv string
	// Key is empty when the server needs none. KeyEnv is where it is read from.
	Key, KeyEnv string
	// Start is the command that starts a self-hosted provider's server.
	Start string

	ContextWindow, MaxOutputTokens, ThinkingBudget int
	Temperature                                    *float64
	HeaderTimeout, IdleTimeout                     time.Duration
	MaxAttempts                                    int
	Headers                                        map[string]string
	ExtraBody                                      map[string]any
}

// Setting says where the user finds a key of this model's configuration.
func (e *Endpoint) Setting(key string) string {
	if e.Name == "" {
		return key + " in a [models.NAME] table of foundry.toml"
	}
	return fmt.Sprintf("%s under [models.%s] in foundry.toml", key, e.Name)
}

// URLSetting says where the base URL is set.
func (e *Endpoint) URLSetting() string {
	if e.URLEnv != "" {
		return e.URLEnv
	}
	return e.Setting("base_url")
}

// Loopback reports whether the server is on this machine.
func (e *Endpoint) Loopback() bool {
	host := e.BaseURL.Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (e *Endpoint) modelSetting() string {
	if e.Name == "" {
		return "--model or FOUNDRY_MODEL"
	}
	return e.Setting("model")
}

func (e *Endpoint) label() string { return e.Provider + "/" + e.Model }

// address leaves out the parts of a URL that can hold a credential.
func address(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }
