package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
)

// project reads the config for a launch.
func (c *cli) project(launch app.Launch) (*app.Project, error) {
	if launch.Dir == "" {
		var err error
		if launch.Dir, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	return app.OpenProject(launch, c.system(c.dataDir))
}

func (c *cli) system(dataDir string) app.System {
	return app.System{Getenv: c.getenv, DataDir: dataDir, Progress: func(message string) { c.note("%s", message) }}
}

// errNoJournal is for a command on stored runs, which makes no data folder.
var errNoJournal = errors.New("no run is stored")

// journal opens the data folder for a command on stored runs.
func (c *cli) journal(ctx context.Context) (*app.App, error) {
	project, err := c.project(c.launch)
	if err != nil {
		return nil, err
	}
	if !project.HasJournal() {
		return nil, fmt.Errorf("%w in %s; use --data or --config as you did for the run", errNoJournal, project.DataDir)
	}
	return app.Open(ctx, project)
}

// onStored returns what a command runs that acts on one stored thing, named by its argument.
func (c *cli) onStored(action func(ctx context.Context, a *app.App, arg string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		a, err := c.journal(ctx)
		if err != nil {
			return err
		}
		defer a.Close()
		return action(ctx, a, args[0])
	}
}

const offlineNotice = "No model is configured, so the offline stand-in answers. For a real one, pass --model PROVIDER/NAME or set FOUNDRY_MODEL."

// open settles what the plugins are granted, and opens the journal.
func (c *cli) open(ctx context.Context, project *app.Project, choice app.Choice) (*app.App, *run.Agent, error) {
	_, plugins, err := project.Reach(ctx, choice)
	if err == nil {
		err = project.CheckSettings(plugins)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, pl := range plugins {
		if err := c.offerGrants(ctx, project, pl); err != nil {
			return nil, nil, err
		}
	}
	a, err := app.Open(ctx, project)
	if err != nil {
		return nil, nil, err
	}
	agent, err := a.Compose(choice)
	if err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	return a, agent, nil
}

// projectOf reads the config as a stored run was launched, with this command's model and budget.
func (c *cli) projectOf(journal *app.App, setup run.Setup) (*app.Project, error) {
	launch := journal.Launch
	if setup.Launch != nil {
		launch = app.Launch{}
		if err := json.Unmarshal(setup.Launch, &launch); err != nil {
			return nil, err
		}
		launch.Model, launch.Budget = cmp.Or(c.launch.Model, launch.Model), append(launch.Budget, c.launch.Budget...)
	}
	return app.OpenProject(launch, c.system(journal.DataDir))
}
