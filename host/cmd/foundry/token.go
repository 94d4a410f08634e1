package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/run"
)

func (c *cli) tokenCommand() *cobra.Command {
	var (
		roles []string
		ttl   time.Duration
	)
	create := c.tokenAction("create NAME", "Make a token, and print it once", 1, func(ctx context.Context, tokens access.Tokens, args []string) error {
		var granted []access.Role
		for _, role := range roles {
			granted = append(granted, access.Role(role))
		}
		minted, err := tokens.Named(ctx, args[0], granted, ttl)
		switch {
		case err != nil:
			return err
		case c.json:
			c.printJSON(minted)
		default:
			fmt.Fprintln(c.stdout, minted.Token)
		}
		return nil
	})
	create.Flags().StringSliceVar(&roles, "role", []string{"read"}, "give it the `ROLES` read, run, approve or admin")
	create.Flags().Func("ttl", "let it expire after this `DURATION`", func(text string) (err error) {
		ttl, err = config.ParseDuration(text)
		return err
	})
	revoke := c.tokenAction("revoke NAME", "Revoke a token, and those that it minted", 1, func(ctx context.Context, tokens access.Tokens, args []string) error {
		err := tokens.Store.DeleteToken(ctx, args[0])
		if errors.Is(err, run.ErrNotFound) {
			return fmt.Errorf("there is no token %.80q; foundry token list shows them", args[0])
		}
		return err
	})
	cmd := &cobra.Command{Use: "token", Short: "Make, list and revoke the server's named tokens", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(create, revoke, c.tokenAction("list", "List the tokens", 0, c.listTokens))
	return cmd
}

func (c *cli) tokenAction(use, short string, args int, action func(context.Context, access.Tokens, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: arguments(args, args), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := c.project(c.launch)
			if err != nil {
				return err
			}
			a, err := app.Open(cmd.Context(), project)
			if err != nil {
				return err
			}
			defer a.Close()
			return action(cmd.Context(), access.Tokens{Store: a.Store}, args)
		},
	}
}

func (c *cli) listTokens(ctx context.Context, tokens access.Tokens, _ []string) error {
	infos, err := tokens.List(ctx, "", 10_000)
	if err != nil {
		return err
	}
	if c.json {
		for _, info := range infos {
			c.printJSON(info)
		}
		return nil
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLES\tCREATED\tEXPIRES")
	for _, t := range infos {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Name, strings.Trim(fmt.Sprint(t.Roles), "[]"), t.CreatedAt.Local().Format(time.DateTime),
			label(!t.ExpiresAt.IsZero(), t.ExpiresAt.Local().Format(time.DateTime))+label(t.ExpiresAt.IsZero(), "never"))
	}
	return table.Flush()
}
