// Package host embeds Foundry in a Go program: its agents, its journal and its
// HTTP API, with the program's own tools, authoriser and event listener.
package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/server"
	"foundry/sdk/api"
)

// Config says what a [Host] runs. The zero value reads foundry.toml and .env from
// the working folder, as the command line does.
type Config struct {
	// File is the path of a foundry.toml.
	File string
	// DataDir holds the journal. By default it is .foundry beside the config, or
	// without a config the user's data folder, which the command line shares.
	DataDir string
	// Plugins are .wasm files, source folders or keys in the config. Without any,
	// the agents are those of the config.
	Plugins []string
	// Model is "PROVIDER/NAME" or a key in the config, and overrides every other choice.
	Model string
	// Tools are given to every agent.
	Tools []Tool
	// Authorize says who an HTTP request is from, if it bears no token of Foundry's.
	// Its error is sent to the client with the status 401.
	Authorize func(*http.Request) (Caller, error)
	// OnEvent hears of every event that is committed while the host is open, in
	// order, on one goroutine. A slow one holds up no run, but Close waits for it, so
	// it must not call Close.
	OnEvent func(api.Event)
	// Log is [slog.Default] if nil.
	Log *slog.Logger
}

// Role is something that a [Caller] may do. Every role includes RoleRead.
type Role string

// The roles.
const (
	RoleRead    Role = "read"
	RoleRun     Role = "run"
	RoleApprove Role = "approve"
	RoleAdmin   Role = "admin"
)

// Caller is who an HTTP request is from.
type Caller struct {
	// Name is recorded with the caller's decisions.
	Name  string
	Roles []Role
	// Owner, if set, confines the caller to that end user's conversations. Such a
	// caller can at most read and run. Without it the caller sees every owner's data.
	Owner string
	// Context is the context of the runs that an owner starts.
	Context map[string]any
}

// Host is a running Foundry. It is safe for concurrent use.
type Host struct {
	service *app.Service
	server  *server.Server
	close   func() error

	// calls counts those of Run and Decide. None begins once closing is set, and
	// none waits once stopped has ended.
	mu      sync.Mutex
	closing bool
	calls   sync.WaitGroup
	stopped context.Context
}

// Open loads the plugins, opens the journal, and starts to work on runs, among them
// those that an earlier process left. The context bounds only the opening.
func Open(ctx context.Context, cfg Config) (*Host, error) {
	service, err := openService(ctx, cfg)
	if err != nil {
		return nil, err
	}
	head, err := service.Store.Head(ctx)
	if err != nil {
		return nil, errors.Join(err, service.Close())
	}
	log := cmp.Or(cfg.Log, slog.Default())
	stopped, stop := context.WithCancel(context.Background())
	h := &Host{service: service, stopped: stopped, server: server.New(service, server.Options{
		RootToken: service.Getenv("FOUNDRY_TOKEN"), Authorize: authorizer(cfg.Authorize),
		Remote: true, Version: app.Version(), Log: log,
	})}

	var working, listening sync.WaitGroup
	work, stopWork := context.WithCancel(context.Background())
	listen, stopListening := context.WithCancel(context.Background())
	working.Go(func() { service.Work(work, log) })
	if cfg.OnEvent != nil {
		listening.Go(func() {
			behind := func(err error) { log.Warn("the listener's events wait until the journal can be read", "error", err) }
			if err := event.Follow(listen, service.Store, event.Query{After: head}, cfg.OnEvent, behind); err != nil {
				log.Error("cannot read events for the listener", "error", err)
			}
		})
	}
	h.close = sync.OnceValue(func() error {
		h.mu.Lock()
		h.closing = true
		h.mu.Unlock()
		h.server.RefuseRuns()
		stopWork()
		working.Wait()
		stop()
		h.calls.Wait()
		h.server.EndStreams()
		stopListening()
		listening.Wait()
		return service.Close()
	})
	return h, nil
}

func openService(ctx context.Context, cfg Config) (*app.Service, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	native, err := nativePlugin(cfg.Tools)
	if err != nil {
		return nil, err
	}
	project, err := app.OpenProject(
		app.Launch{Dir: dir, ConfigFile: cfg.File, Plugins: cfg.Plugins, Model: cfg.Model},
		app.System{Getenv: os.Getenv, DataDir: cfg.DataDir, Native: native})
	if err != nil {
		return nil, err
	}
	if project.Config.Server.NoAuth {
		return nil, project.Config.Errorf([]string{"server", "no_auth"}, "no_auth is only for foundry dev and serve, which know that they are on loopback; use Config.Authorize")
	}
	return app.OpenService(ctx, project)
}

func authorizer(authorize func(*http.Request) (Caller, error)) func(*http.Request) (access.Caller, error) {
	if authorize == nil {
		return nil
	}
	return func(r *http.Request) (access.Caller, error) {
		c, err := authorize(r)
		if err != nil {
			return access.Caller{}, err
		}
		caller := access.Caller{Name: c.Name, Owner: c.Owner}
		for _, role := range c.Roles {
			caller.Roles = append(caller.Roles, access.Role(role))
		}
		caller.Context, err = encodeContext(c.Context)
		return caller, err
	}
}

// Handler returns the HTTP API. To serve it under a path, set base_path in the
// config. From the first request that it gets on an address, no plugin can reach that address.
func (h *Host) Handler() http.Handler { return h.server }

// enter counts a call that Close must wait for, unless that has begun.
func (h *Host) enter() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closing {
		h.calls.Add(1)
	}
	return !h.closing
}

// Close lets the runs under way finish, for the config's shutdown_timeout, and
// frees everything. Runs that are left go on when the journal is next opened.
func (h *Host) Close() error { return h.close() }
