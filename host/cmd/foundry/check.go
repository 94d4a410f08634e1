package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"foundry/host/internal/plugin"
	"foundry/host/internal/terminal"
)

func (c *cli) checkCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "check [PLUGIN]",
		Short: "Test a module against the plugin ABI",
		Long: "Test a module against the plugin ABI, and its schemas against what model providers take.\n" +
			"Each part is called once with made-up input. It is granted nothing, and nothing is stored.\n" +
			"PLUGIN is the working folder unless given. The status is 2 if there is an error.",
		Example:           "  foundry check plugin.wasm",
		Args:              arguments(0, 1),
		ValidArgsFunction: c.completePlugins(),
		RunE:              func(cmd *cobra.Command, args []string) error { return c.check(cmd, append(args, ".")[0], strict) },
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on a warning too")
	cmd.Flags().StringArrayVar(&c.launch.Set, "set", nil, "give the plugin a setting, as `KEY=VALUE`")
	c.callTimeoutFlag(cmd, "stop each call after this `DURATION` (default 30s)")
	return cmd
}

func (c *cli) check(cmd *cobra.Command, arg string, strict bool) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	defer project.Close()
	report, err := project.Examine(ctx, arg)
	if err != nil {
		return err
	}
	failed := report.Errors > 0 || strict && report.Warnings > 0
	if c.json {
		c.printJSON(struct {
			OK bool `json:"ok"`
			*plugin.Report
		}{!failed, report})
	} else {
		c.printFindings(report, failed)
	}
	if failed {
		return &exit{status: exitUsage}
	}
	return nil
}

func (c *cli) printFindings(report *plugin.Report, failed bool) {
	for _, f := range report.Findings {
		fmt.Fprintf(c.stdout, "%s: %s\n    %s\n", f.Severity, terminal.Line(f.Where, 400), terminal.Line(f.Message, 2000))
		if f.Stack != "" {
			fmt.Fprintln(c.stdout, terminal.Indent(f.Stack, "        "))
		}
	}
	if more := report.Errors + report.Warnings - len(report.Findings); more > 0 {
		fmt.Fprintf(c.stdout, "and %d more\n", more)
	}
	verdict := "Passed"
	if failed {
		verdict = "Failed"
	}
	fmt.Fprintf(c.stdout, "%s: %s, %s, %s.\n", verdict, quantity(report.Errors, "error"), quantity(report.Warnings, "warning"), quantity(report.Calls, "trial call"))
}
