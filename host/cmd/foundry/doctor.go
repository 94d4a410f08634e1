package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/terminal"
	"foundry/sdk/api"
)

// doctorTimeout bounds the toolchains' answers together.
const doctorTimeout = time.Minute

func (c *cli) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Report what is installed and configured",
		Long: "Report the config, the models, the plugins, the secrets and each language's toolchain, and how to\n" +
			"mend what is wrong. It shows no secret, and asks no model. The status is 2 if the project cannot work.",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return c.doctor(cmd.Context()) },
	}
}

func (c *cli) doctor(ctx context.Context) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	bounded, cancel := context.WithTimeoutCause(ctx, doctorTimeout, fmt.Errorf("no answer within %s", doctorTimeout))
	defer cancel()
	all := []app.Diagnosis{{
		Group: "Foundry", Name: "version", Status: app.Healthy,
		Detail: fmt.Sprintf("%s (plugin ABI %d, %s/%s)", app.Version(), api.ABI, runtime.GOOS, runtime.GOARCH),
	}}
	if project, err := c.project(c.launch); err != nil {
		all = append(all, app.Diagnosis{Group: "Project", Name: "config", Status: app.Broken, Detail: err.Error()})
	} else {
		defer project.Close()
		all = append(all, project.Diagnose(bounded)...)
	}
	if dir, err := os.Getwd(); err == nil {
		all = append(all, app.DiagnoseToolchains(bounded, dir)...)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	broken := slices.ContainsFunc(all, func(d app.Diagnosis) bool { return d.Status == app.Broken })
	if c.json {
		c.printJSON(map[string]any{"ok": !broken, "checks": all})
	} else {
		c.printDiagnoses(all)
	}
	if broken {
		return &exit{status: exitUsage}
	}
	return nil
}

func (c *cli) printDiagnoses(all []app.Diagnosis) {
	for i, d := range all {
		if i == 0 || d.Group != all[i-1].Group {
			fmt.Fprintln(c.stdout, d.Group)
		}
		fmt.Fprintf(c.stdout, "  %-8s %-15s %s\n", d.Status, terminal.Line(d.Name, 80), terminal.Line(d.Detail, 2000))
	}
}
