// Foundry runs agents that are wasm modules. See docs/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
)

func main() {
	delayFirstCollection()
	c := &cli{stdin: os.Stdin, stdout: &output{file: os.Stdout}, stderr: os.Stderr, getenv: withholdDatabase()}
	// A closed pipe then fails a write, which stops a run cleanly, and does not kill the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(c.main(os.Args[1:]))
}

// withholdDatabase takes the database's URL out of the environment, so that no child process
// inherits its password, and returns a lookup that still has it.
func withholdDatabase() (getenv func(string) string) {
	url := os.Getenv(app.DatabaseVariable)
	_ = os.Unsetenv(app.DatabaseVariable)
	return func(name string) string {
		if name == app.DatabaseVariable {
			return url
		}
		return os.Getenv(name)
	}
}

// The exit statuses besides 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitWaiting     = 3
	exitInterrupted = 130
)

// exit is an error with its exit status. Any other error is bad usage, config or plugin.
type exit struct {
	status int
	// cause is nil when it has been shown already.
	cause error
}

func (e *exit) Error() string { return fmt.Sprint(e.cause) }

// cli is one invocation: its streams, its environment and its flags.
type cli struct {
	stdin  io.Reader
	stdout *output
	stderr io.Writer
	getenv func(string) string

	launch  app.Launch
	dataDir string
	json    bool
	yes     bool

	reader *terminal.Reader
}

func (c *cli) main(args []string) int {
	root := &cobra.Command{
		Use:   "foundry",
		Short: "Run agents that are sandboxed wasm modules",
		Long: "Foundry runs agents that are wasm modules. A module can reach only what you grant it,\n" +
			"and every run is kept in a journal.",
		Example:       "  foundry inspect plugin.wasm\n  foundry run plugin.wasm -p \"Hello\"",
		Version:       app.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&c.launch.ConfigFile, "config", "", "read this `FILE` instead of ./foundry.toml")
	root.PersistentFlags().StringVar(&c.dataDir, "data", "", "keep the journal in this `DIR` (default: .foundry beside foundry.toml, else your data folder)")
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		c.runCommand(), c.callCommand(), c.inspectCommand(), c.addCommand(), c.runsCommand(), c.showCommand(),
		c.approveCommand(), c.denyCommand(), c.cancelCommand(), c.resumeCommand(),
		c.exportCommand(), c.replayCommand(), c.forkCommand(), c.testCommand(),
		c.scriptCommand(), c.browserCommand(),
		c.devCommand(), c.serveCommand(), c.mcpCommand(), c.tokenCommand(), c.backupCommand(), c.migrateCommand(), c.versionCommand(),
		c.newCommand(), c.buildCommand(), c.checkCommand(), c.doctorCommand(), c.schemaCommand(),
	)
	root.AddCommand(append(c.lensCommands(), c.compareCommand(), c.eventsCommand())...)
	root.SetArgs(args)
	root.SetIn(c.stdin)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // so that an unknown shell is an error
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c.stdout.broken = stop
	err := root.ExecuteContext(ctx)
	if lost := c.stdout.failure(); errors.Is(lost, syscall.EPIPE) {
		return exitFailed
	} else if lost != nil {
		err = &exit{exitFailed, fmt.Errorf("cannot write the output: %w", lost)}
	}
	return c.report(err)
}

func (c *cli) report(err error) int {
	status := exitUsage
	if e, ok := errors.AsType[*exit](err); ok {
		status, err = e.status, e.cause
	} else if err == nil {
		return 0
	} else if errors.Is(err, context.Canceled) || errors.Is(err, terminal.ErrInterrupted) {
		return exitInterrupted
	}
	if err != nil {
		fmt.Fprintln(c.stderr, "foundry:", terminal.Text(strings.TrimSpace(err.Error())))
		c.printStack(run.StackOf(err))
	}
	return status
}

func (c *cli) printStack(stack string) {
	if stack != "" {
		fmt.Fprintln(c.stderr, terminal.Indent(stack, "    "))
	}
}

// interruptible returns a context that Ctrl-C or SIGTERM cancels. A second one
// ends the process at once.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case <-signals:
			cancel()
			// timeout(1) and the like signal a process and then its group, which counts as once.
			time.Sleep(250 * time.Millisecond)
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, cancel
}
