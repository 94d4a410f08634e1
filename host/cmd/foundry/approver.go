package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
)

// approver returns who decides on approvals, or nil if the run must wait for foundry approve.
func (c *cli) approver(v *view, opts viewOptions) run.Approver {
	allow := func(by string) run.Approver {
		return func(context.Context, run.Approval) (run.Decision, error) {
			return run.Decision{Verdict: run.AllowOnce, By: by}, nil
		}
	}
	if c.interactive() == nil && !opts.direct && !c.yes {
		return nil
	}
	return func(ctx context.Context, a run.Approval) (d run.Decision, err error) {
		switch {
		case a.Kind == run.ApproveHandOff:
			return c.askHandOff(ctx, v, a)
		case c.yes:
			return allow(c.user()+" (--yes)")(ctx, a)
		case opts.direct && a.Kind == run.ApproveCall:
			return allow(c.user())(ctx, a) // the user typed this very call
		case c.interactive() == nil:
			return run.Decision{Verdict: run.Deny, Reason: "nobody can answer; run on a terminal, or with --yes", By: "foundry"}, nil
		}
		v.hold(func() { d, err = c.askApproval(ctx, a) })
		return d, err
	}
}

func (c *cli) askApproval(ctx context.Context, a run.Approval) (run.Decision, error) {
	c.printApproval(a.Tool, a.Plugin, a.Why, a.Input)
	question := "Allow? [y]es, [n]o: "
	if a.CanAllowAlways {
		question = "Allow? [y]es, [a]lways in this conversation, [n]o: "
	}
	for d := (run.Decision{By: c.user()}); ; {
		answer, err := c.interactive().Answer(ctx, question)
		switch answer = strings.ToLower(answer); {
		case err != nil:
			return d, context.Canceled
		case answer == "y" || answer == "yes":
			d.Verdict = run.AllowOnce
		case (answer == "a" || answer == "always") && a.CanAllowAlways:
			d.Verdict = run.AllowAlways
		case answer == "n" || answer == "no":
			d.Verdict = run.Deny
			if d.Reason, err = c.interactive().Answer(ctx, "Tell the model why (or press Enter): "); err != nil {
				return d, context.Canceled
			}
		default:
			continue
		}
		return d, nil
	}
}

// printApproval shows the whole input, since that is what is approved.
func (c *cli) printApproval(tool, plugin, why string, input []byte) {
	fmt.Fprintln(c.stderr, c.paint(yellow, terminal.Text(fmt.Sprintf("? %s%s needs approval. %s", tool, label(plugin != "", " (plugin "+plugin+")"), why))))
	fmt.Fprintln(c.stderr, terminal.Indent(pretty(input), "    "))
}

// askHandOff waits while the person uses the browser's window. No flag can answer for them.
func (c *cli) askHandOff(ctx context.Context, v *view, a run.Approval) (d run.Decision, err error) {
	if c.interactive() == nil {
		return run.Decision{Verdict: run.Deny, Reason: "nobody is at a terminal to take over", By: "foundry"}, nil
	}
	v.hold(func() {
		fmt.Fprintln(c.stderr, c.paint(yellow, "? The script hands the browser to you."))
		fmt.Fprintln(c.stderr, terminal.Indent(pretty(a.Input), "    "))
		var answer string
		answer, err = c.interactive().Answer(ctx, "Use its window, and then press Enter, or n to decline: ")
		if d = (run.Decision{Verdict: run.AllowOnce, By: c.user()}); strings.HasPrefix(strings.ToLower(answer), "n") {
			d.Verdict = run.Deny
		}
	})
	if err != nil {
		return d, context.Canceled
	}
	return d, nil
}

func (c *cli) user() string {
	return "cli:" + cmp.Or(c.getenv("USER"), c.getenv("USERNAME"), "user")
}
