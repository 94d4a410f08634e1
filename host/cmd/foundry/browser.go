package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/grant"
)

func (c *cli) browserCommand() *cobra.Command {
	login := &cobra.Command{
		Use:   "login PROFILE URL",
		Short: "Sign in to a site in a window, and keep that in a profile",
		Long: "Open a window on a browser profile, so that you can sign in to a site. Close the window when\n" +
			"you are done. Scripts that are given --profile PROFILE are then signed in.\n\n" +
			"The window reaches the URL's host and, since signing in often leads elsewhere, every public\n" +
			"host. With --allow-net it reaches the URL's host and those alone.",
		Example: "  foundry browser login work https://example.com/login",
		Args:    arguments(2, 2),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.login(cmd.Context(), args[0], args[1]) },
	}
	login.Flags().StringArrayVar(&c.launch.AllowNet, "allow-net", nil, "let the window reach `HOST[:PORT]`")
	cmd := &cobra.Command{
		Use: "browser", Short: "Manage the browser's profiles", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(login)
	return cmd
}

func (c *cli) login(ctx context.Context, profile, address string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	if err := grant.CheckProfile(profile); err != nil {
		return err
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%.200q is not a web address; write one such as https://example.com/login", address)
	}
	l := &c.launch
	if len(l.AllowNet) == 0 {
		l.AllowNet = []string{"*"}
	}
	l.AllowNet = append(l.AllowNet, u.Host)
	l.Scripts.Browser, l.Scripts.Headed, l.Scripts.Profile = true, true, profile
	project, err := c.project(*l)
	if err != nil {
		return err
	}
	if project.Config.Browser.Remote != "" {
		return errors.New("a remote browser has no window or profile here; sign in through its provider, or take remote out of [browser]")
	}
	a, err := app.Open(ctx, project)
	if err != nil {
		return err
	}
	defer a.Close()
	c.note("Sign in, and then close the window.")
	blocked, err := a.Login(ctx, address)
	if blocked != "" {
		c.note("%s", blocked)
	}
	if err != nil && ctx.Err() == nil {
		return &exit{exitFailed, err}
	} else if err != nil {
		return context.Cause(ctx)
	}
	c.note("The profile is saved. Use it with --profile %s%s.", profile, c.journalFlags())
	return nil
}
