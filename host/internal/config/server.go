package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// DefaultAddr is where a server listens unless it is told otherwise.
const DefaultAddr = "127.0.0.1:4141"

// Server is the table [server].
type Server struct {
	Addr string `toml:"addr"`
	// AllowRemote permits an address that is not loopback.
	AllowRemote bool `toml:"allow_remote"`
	// NoAuth lets every request in as an admin's. It is refused beyond loopback.
	NoAuth         bool     `toml:"no_auth"`
	PublicURL      string   `toml:"public_url"`
	BasePath       string   `toml:"base_path"`
	AllowedHosts   []string `toml:"allowed_hosts"`
	AllowedOrigins []string `toml:"allowed_origins"`

	// Role and Advertise are for one node of several. An empty role is RoleAll.
	Role      string `toml:"role"`
	Advertise string `toml:"advertise"`

	Concurrency     int           `toml:"concurrency"`
	MaxQueued       int           `toml:"max_queued"`
	ShutdownTimeout time.Duration `toml:"shutdown_timeout"`
	ShowThinking    bool          `toml:"show_thinking"`
}

// The roles of a node.
const (
	RoleAll    = "all"
	RoleAPI    = "api"
	RoleWorker = "worker"
)

// CheckNode returns the key of a node's that is wrong, if one is, and why.
func (s Server) CheckNode() (key string, err error) {
	if !slices.Contains([]string{"", RoleAll, RoleAPI, RoleWorker}, s.Role) {
		return "role", fmt.Errorf("role is all, api or worker, not %.40q", s.Role)
	}
	if u := webAddress(s.Advertise); s.Advertise != "" && (u == nil || strings.Trim(u.Path, "/") != "") {
		return "advertise", errors.New(`advertise is where the other nodes reach this one, with no path, such as "http://10.0.0.5:8080"`)
	}
	return "", nil
}

// Redact is the table [redact]: what is taken out of every event.
type Redact struct {
	Patterns []string `toml:"patterns"`
	Fields   []string `toml:"fields"`
}

// Retention is the table [retention]: when a server deletes idle conversations.
type Retention struct {
	MaxAge     time.Duration `toml:"max_age"`
	MaxSizeMiB int           `toml:"max_size_mib"`
}

var basePath = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*$`)

func (f *File) checkServer() error {
	s := f.Server
	at := func(key string) []string { return []string{"server", key} }
	if _, _, err := net.SplitHostPort(s.Addr); s.Addr != "" && err != nil {
		return f.Errorf(at("addr"), "addr is HOST:PORT, such as %q", DefaultAddr)
	}
	if s.PublicURL != "" && webAddress(s.PublicURL) == nil {
		return f.Errorf(at("public_url"), `public_url is where browsers reach Foundry, such as "https://agents.example.com"`)
	}
	if key, err := s.CheckNode(); err != nil {
		return f.Errorf(at(key), "%w", err)
	}
	if !basePath.MatchString(s.BasePath) {
		return f.Errorf(at("base_path"), `base_path begins with a slash and does not end with one, such as "/foundry"`)
	}
	for _, origin := range s.AllowedOrigins {
		if u := webAddress(origin); u == nil || u.Path != "" {
			return f.Errorf(at("allowed_origins"), `%.80q is not an origin; give each exactly, with no path or wildcard, such as "https://app.example.com"`, origin)
		}
	}
	for _, pattern := range f.Redact.Patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return f.Errorf([]string{"redact", "patterns"}, "%w; patterns have Go's syntax, and are best written in single quotes", err)
		}
		if re.MatchString("") {
			return f.Errorf([]string{"redact", "patterns"}, "the pattern %.80q matches empty text; use + in place of *", pattern)
		}
	}
	return nil
}

var hostPort = regexp.MustCompile(`^[A-Za-z0-9_.:\[\]-]+$`)

func webAddress(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !hostPort.MatchString(u.Host) || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil
	}
	return u
}
