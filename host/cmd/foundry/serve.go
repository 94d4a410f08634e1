package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/server"
	"foundry/host/internal/terminal"
)

// minRemoteToken is the shortest token that may guard an address beyond loopback.
const minRemoteToken = 16

func (c *cli) serveCommand() *cobra.Command {
	return c.serverCommand("serve", "Serve the agents over HTTP",
		"Serve the agents over HTTP. Runs are durable: after a crash the next server takes them up.\nSIGTERM or Ctrl-C lets the runs under way finish.", false)
}

func (c *cli) devCommand() *cobra.Command {
	return c.serverCommand("dev", "Serve the agents while you work on them",
		"Serve the agents while you work on them. It is foundry serve, but that plugins are rebuilt and\nreloaded when they change, the offline stand-in answers when no model is configured, and the\nlink always shows the token.", true)
}

func (c *cli) serverCommand(name, short, long string, dev bool) *cobra.Command {
	var addr string
	var log *serverLog
	var node nodeFlags
	cmd := &cobra.Command{
		Use: name + " [PLUGIN...]", Short: short, Long: long,
		ValidArgsFunction: c.completePlugins(),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.launch.Plugins = args
			return log.during(c, func() error { return c.serve(cmd.Context(), addr, dev, node, log) })
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "", "listen at `HOST:PORT` (default "+config.DefaultAddr+")")
	cmd.Flags().StringVar(&c.launch.Model, "model", "", "use the model `PROVIDER/NAME`, or a key under [models]")
	if dev {
		node.role = config.RoleAll
	} else {
		node.declare(cmd)
	}
	log = logFlags(cmd)
	c.grantFlags(cmd)
	c.agentFlags(cmd)
	return cmd
}

func (c *cli) serve(ctx context.Context, addr string, dev bool, node nodeFlags, log *serverLog) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	log.scrub = project.Scrubbing()
	settings := &project.Config.Server
	if err := node.apply(settings); err != nil {
		return err
	}
	bind, err := checkAddress(project, addr)
	if err != nil {
		return err
	}
	if project.Dev = dev; dev && !project.HasModel() {
		project.Launch.Model = app.Offline
		c.note(offlineNotice)
	}
	service, err := c.openService(ctx, project, dev)
	if err != nil {
		return err
	}
	defer service.Close()
	listener, err := net.ListenTCP("tcp", bind)
	if err != nil {
		return fmt.Errorf("%w; stop what has that port, or choose another with --addr", err)
	}
	defer listener.Close()
	if err := service.Announce(listener.Addr().(*net.TCPAddr).AddrPort()); err != nil {
		return err
	}
	if service.Node != "" {
		settings.Advertise = cmp.Or(settings.Advertise, "http://"+reachable(listener.Addr().(*net.TCPAddr)).String())
		log.Logger = log.With("node", service.Node)
	}
	opts := server.Options{
		RootToken: project.Getenv("FOUNDRY_TOKEN"), Remote: !bind.IP.IsLoopback(),
		Version: app.Version(), Log: log.Logger,
	}
	if err := c.announce(ctx, service, listener.Addr(), &opts, dev); err != nil {
		return err
	}
	if dev {
		var watching sync.WaitGroup
		defer watching.Wait()
		defer stop()
		watching.Go(func() { service.Watch(ctx) })
	}
	return c.serveUntil(ctx, service, listener, opts)
}

// checkAddress refuses, before anything is bound, an address that others could reach unguarded.
func checkAddress(project *app.Project, addr string) (*net.TCPAddr, error) {
	settings := project.Config.Server
	addr = cmp.Or(addr, settings.Addr, config.DefaultAddr)
	bind, err := net.ResolveTCPAddr("tcp", addr)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; give the address as HOST:PORT, such as %s", err, config.DefaultAddr)
	case bind.IP.IsLoopback():
	case !settings.AllowRemote:
		return nil, fmt.Errorf("%s is not a loopback address; to serve other machines, set allow_remote = true under [server] in %s, and set FOUNDRY_TOKEN", addr, config.FileName)
	case settings.NoAuth:
		return nil, fmt.Errorf("%s is not a loopback address, so it needs tokens; remove no_auth from [server]", addr)
	case len(project.Getenv("FOUNDRY_TOKEN")) < minRemoteToken:
		return nil, fmt.Errorf("%s is not a loopback address; set FOUNDRY_TOKEN to at least %d random characters", addr, minRemoteToken)
	}
	return bind, nil
}

// openService asks about grants only for dev: serve must start with nobody there.
func (c *cli) openService(ctx context.Context, project *app.Project, dev bool) (*app.Service, error) {
	choices, err := project.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	offered := map[*app.Plugin]bool{}
	for _, choice := range choices {
		for _, pl := range choice.Plugins {
			switch {
			case offered[pl]:
			case !dev:
				c.noteUngranted(project, pl)
			default:
				if err := c.offerGrants(ctx, project, pl); err != nil {
					return nil, err
				}
			}
			offered[pl] = true
		}
	}
	return app.OpenService(ctx, project)
}

// announce settles the admin's token, and prints the link. A log gets the token only once.
func (c *cli) announce(ctx context.Context, service *app.Service, addr net.Addr, opts *server.Options, dev bool) error {
	settings := service.Config.Server
	link := cmp.Or(strings.TrimSuffix(settings.PublicURL, "/"), "http://"+addr.String())
	if public, err := url.Parse(link); err != nil || !strings.HasSuffix(public.Path, settings.BasePath) {
		link += settings.BasePath
	}
	link += "/"
	if opts.RootToken == "" && !settings.NoAuth {
		var made bool
		var err error
		if service.Node == "" {
			opts.RootToken, made, err = access.RootToken(service.DataDir)
		} else {
			opts.RootHash, opts.RootToken, made, err = access.Tokens{Store: service.Store}.SharedRoot(ctx, service.DataDir)
		}
		if err != nil {
			return err
		}
		if opts.RootToken != "" && (made || dev || terminal.Is(c.stdout.file)) {
			link += "#token=" + url.QueryEscape(opts.RootToken)
		}
	}
	switch {
	case c.json:
		line := map[string]string{"addr": addr.String(), "url": link}
		if service.Node != "" {
			line["node"] = service.Node
		}
		c.printJSON(line)
	case settings.Role == config.RoleWorker:
		fmt.Fprintf(c.stdout, "Foundry is listening on %s, as a worker\n", addr)
	default:
		fmt.Fprintf(c.stdout, "Foundry is listening on %s\n  %s\n", addr, link)
	}
	return nil
}

// serveUntil serves until the context ends. The API stays up while runs drain, so
// that their clients see them finish.
func (c *cli) serveUntil(ctx context.Context, service *app.Service, listener net.Listener, opts server.Options) error {
	handler := server.New(service, opts)
	web := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(opts.Log.Handler(), slog.LevelWarn),
	}
	if settings := service.Config.Server; settings.Role == config.RoleWorker {
		web.Handler = asWorker(handler, settings.BasePath)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(web.Serve(listener)) }()
	context.AfterFunc(ctx, func() {
		handler.RefuseRuns()
		opts.Log.Info("shutting down once the runs under way have finished; signal again to leave them to the next start")
	})
	service.Work(ctx, opts.Log)
	handler.EndStreams()
	patience, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if web.Shutdown(patience) != nil {
		_ = web.Close()
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return &exit{exitFailed, cause}
	}
	return nil
}
