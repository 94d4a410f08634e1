package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/replay"
	"foundry/host/internal/terminal"
)

const maxRepeat = 1000

func (c *cli) testCommand() *cobra.Command {
	var suite app.Suite
	var junit string
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run a folder of recordings and written cases",
		Long: "Run the recordings (.json) and the written cases (.yaml) in files and folders, by default in\n" +
			"./tests, against the plugins and the config as they are now. Without --live that needs no\n" +
			"secret and reaches no network. It exits with 1 if a test fails.",
		Example: "  foundry test\n  foundry test --update\n  foundry test tests/refund.yaml --live --repeat 10\n  foundry test --junit report.xml",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case suite.Repeat < 1 || suite.Repeat > maxRepeat:
				return fmt.Errorf("--repeat takes a number from 1 to %d", maxRepeat)
			case !suite.Live && (suite.Repeat > 1 || c.launch.Model != ""):
				return errors.New("--repeat and --model are for a real model; add --live")
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return c.test(ctx, &suite, args, junit)
		},
	}
	f := cmd.Flags()
	f.BoolVar(&suite.Update, "update", false, "rewrite the recordings that differ; with --live, record the cases that have no replies")
	f.BoolVar(&suite.Live, "live", false, "run the cases on the real model, with the real grants")
	f.IntVar(&suite.Repeat, "repeat", 1, "with --live, run each case `N` times")
	f.StringVar(&c.launch.Model, "model", "", "with --live, use the model `PROVIDER/NAME`, or a key under [models]")
	f.StringVar(&junit, "junit", "", "write a JUnit report to this `FILE`")
	f.StringArrayVar(&c.launch.Plugins, "plugin", nil, "test this `PLUGIN`, and not those of the config")
	c.grantFlags(cmd)
	c.agentFlags(cmd)
	return cmd
}

func (c *cli) test(ctx context.Context, suite *app.Suite, args []string, junit string) error {
	var paths []string
	for _, arg := range args {
		if filepath.Ext(arg) == ".wasm" {
			c.launch.Plugins = append(c.launch.Plugins, arg)
		} else {
			paths = append(paths, arg)
		}
	}
	if len(paths) == 0 {
		paths = []string{"tests"}
	}
	tests, err := app.FindTests(paths)
	if err == nil && len(tests) == 0 {
		err = fmt.Errorf("there is no recording or case in %s; make one with foundry export last -o tests/NAME.json", strings.Join(paths, ", "))
	}
	if err == nil {
		suite.Project, err = c.project(c.launch)
	}
	if err != nil {
		return err
	}
	var outcomes []replay.Outcome
	counts := map[replay.Verdict]int{}
	if err := suite.Run(ctx, tests, func(o replay.Outcome) {
		outcomes, counts[o.Verdict] = append(outcomes, o), counts[o.Verdict]+1
		c.printOutcome(o)
	}); err != nil {
		return err
	}
	if junit != "" {
		if err := app.WriteFile(junit, replay.JUnit(outcomes)); err != nil {
			return fmt.Errorf("cannot write %s: %w", junit, err)
		}
	}
	return c.sumUp(counts, len(outcomes))
}

func (c *cli) printOutcome(o replay.Outcome) {
	if c.json {
		c.printJSON(o)
		return
	}
	word := map[replay.Verdict]string{replay.Passed: "ok", replay.Updated: "updated", replay.Skipped: "skipped", replay.Failed: "FAIL", replay.Broken: "ERROR"}[o.Verdict]
	fmt.Fprintf(c.stdout, "%-7s  %s  %.2fs\n", word, terminal.Line(o.Name, 500), o.DurationMS/1000)
	if text := strings.TrimSpace(o.Message + "\n" + o.Detail); text != "" {
		fmt.Fprintln(c.stdout, terminal.Indent(text, "         "))
	}
}

func (c *cli) sumUp(counts map[replay.Verdict]int, total int) error {
	var parts []string
	for _, verdict := range []replay.Verdict{replay.Passed, replay.Updated, replay.Skipped, replay.Failed, replay.Broken} {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprint(counts[verdict], " ", verdict))
		}
	}
	if !c.json {
		fmt.Fprintf(c.stdout, "\n%s\n", strings.Join(parts, ", "))
	}
	switch {
	case counts[replay.Failed]+counts[replay.Broken] > 0:
		return &exit{status: exitFailed}
	case counts[replay.Skipped] == total:
		return &exit{exitFailed, errors.New("every test was skipped, so nothing was checked")}
	}
	return nil
}
