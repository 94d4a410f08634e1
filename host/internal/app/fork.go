package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"foundry/host/internal/ids"
	"foundry/host/internal/replay"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// Fork is a run that is ready to go on from a step of another, in a new conversation.
type Fork struct {
	// Step is the first that is done again.
	Step    int
	Request run.Request

	from      run.Run
	recording *replay.Recording
	branch    store.Branch
}

// Fork works out how a run stood before one of its steps. It writes nothing. The message may be empty.
func (a *App) Fork(ctx context.Context, from run.Run, step int, message string) (*Fork, error) {
	rec, err := replay.Export(ctx, a.Store, from)
	if err != nil {
		return nil, err
	}
	history, historyErr := a.Store.History(ctx, from.ConversationID)
	through, throughErr := a.Store.MessagesThrough(ctx, from)
	runs, runsErr := a.Store.RunsOf(ctx, from.ConversationID)
	if err := cmp.Or(historyErr, throughErr, runsErr); err != nil {
		return nil, err
	}
	point, err := rec.Fork(history[:min(through, len(history))], step, message)
	if err != nil {
		return nil, err
	}
	written, err := replay.Rewind(ctx, a.Store, runs, from.ID, point)
	if err != nil {
		return nil, err
	}
	branch := store.Branch{ID: ids.Timed("conv"), From: from.ConversationID, Entries: point.Entries, Rewound: map[[2]string]json.RawMessage{}}
	for key, value := range written {
		if b := rec.Plugins[key.Plugin]; b != nil {
			branch.Rewound[[2]string{b.ID, key.Key}] = value
		}
	}
	request := run.Request{ConversationID: branch.ID, InstanceID: from.InstanceID, Owner: from.Owner, Setup: point.Setup}
	return &Fork{Step: point.Step, Request: request, from: from, recording: rec, branch: branch}, nil
}

// OtherBuilds reads modules, each given as PLUGIN or NAME=PLUGIN, for [App.ForkAgent].
func (p *Project) OtherBuilds(ctx context.Context, f *Fork, args []string) (map[string][]byte, error) {
	return p.otherBuilds(ctx, f.recording, args, false)
}

// ForkAgent returns the original's agent. Another build of a plugin has that plugin's grants and state.
func (a *App) ForkAgent(ctx context.Context, f *Fork, builds map[string][]byte) (*run.Agent, error) {
	setup, err := a.Store.Setup(ctx, f.from.ID)
	if err != nil {
		return nil, err
	}
	for name, wasm := range builds {
		i := slices.IndexFunc(setup.Builds, func(b run.Build) bool { return b.Plugin == f.recording.Plugins[name].ID })
		if i < 0 {
			return nil, fmt.Errorf("only a subagent has the plugin %q, and it gets the build that the config names; change that", name)
		}
		setup.Builds[i].Hash = run.Hash(wasm)
		pl, err := a.loadBuild(ctx, setup.Builds[i], func(context.Context, string) ([]byte, error) { return wasm, nil })
		if err != nil {
			return nil, err
		}
		if _, defines := pl.agent(f.from.Agent); setup.Builds[i].Home && !defines {
			return nil, fmt.Errorf("that build of %q does not define the agent %q; give one that does", name, f.from.Agent)
		}
	}
	return a.Agent(ctx, f.from, setup)
}

// SubmitFork makes the new conversation, and queues its run.
func (a *App) SubmitFork(ctx context.Context, agent *run.Agent, f *Fork) (run.Run, error) {
	if err := a.Store.CreateBranch(ctx, f.branch); err != nil {
		return run.Run{}, err
	}
	r, err := a.Submit(ctx, agent, f.Request)
	if err != nil {
		return r, errors.Join(err, a.Store.DeleteConversation(context.WithoutCancel(ctx), f.branch.ID))
	}
	// The whole of a cut result must outlast the original.
	cut := []string{}
	for _, m := range f.Request.Setup.Earlier {
		if m.Whole != "" {
			cut = append(cut, m.Whole)
		}
	}
	return r, a.Store.ShareRecords(ctx, r.ID, cut)
}
