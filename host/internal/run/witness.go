package run

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"

	"foundry/host/internal/compact"
	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// The kinds of record that only a replay reads, each with the struct of its body. The structs are stored formats.
const (
	RecordStart    = "run.start"     // StartRecord
	RecordModels   = "run.models"    // ModelsRecord
	RecordFailure  = "run.failure"   // the error of a run that failed of itself, and was not stopped
	RecordOutcome  = "call.outcome"  // OutcomeRecord
	RecordNested   = "call.nested"   // NestedRecord
	RecordGate     = "call.gate"     // GateRecord
	RecordSubagent = "call.subagent" // SubagentRecord
)

// StartRecord is a run as a worker found it.
type StartRecord struct {
	// Agent is the hash of the blob of an [Outline].
	Agent  string `json:"agent"`
	Limits Limits `json:"limits"`
	// Messages is the length of the conversation's history.
	Messages   int           `json:"messages"`
	Started    bool          `json:"started,omitempty"`
	Attended   bool          `json:"attended,omitempty"`
	Checkpoint Checkpoint    `json:"checkpoint"`
	Assembly   *api.Assembly `json:"assembly,omitempty"`
	Compaction compact.State `json:"compaction"`
}

// Outline is all of an agent that is not in a module.
type Outline struct {
	// Definition has only the name, the model, and what differs from the home plugin's manifest.
	Definition api.Agent   `json:"definition"`
	MaxTurns   int         `json:"maxTurns,omitempty"`
	Skills     []api.Skill `json:"skills,omitempty"`
	// Subagents have a description unless it is that in the home plugin's manifest.
	Subagents []api.Agent `json:"subagents,omitempty"`
	Mounts    []Mount     `json:"plugins,omitempty"`
}

// Mount is a source of tools as an agent had it.
type Mount struct {
	ID       string   `json:"id,omitempty"`
	Name     string   `json:"name"`
	Module   string   `json:"module,omitempty"`
	Home     bool     `json:"home,omitempty"`
	Keeper   bool     `json:"keeper,omitempty"`
	Prefix   string   `json:"prefix,omitempty"`
	Approve  []string `json:"approve,omitempty"`
	Payloads bool     `json:"payloads,omitempty"`
	// Manifest is set for a source that is neither a module nor a keeper.
	Manifest *api.Manifest `json:"manifest,omitempty"`
}

// Outline describes the blueprint. Its mounts are those of Plugins.
func (b Blueprint) Outline() Outline {
	def, own := b.Definition, b.Home.Defines(b.Definition.Name)
	o := Outline{MaxTurns: b.MaxTurns, Skills: b.Skills, Definition: api.Agent{
		Name: def.Name, Model: def.Model, Prompt: unless(def.Prompt, own.Prompt), MaxTurns: unless(def.MaxTurns, own.MaxTurns),
		CompactionPrompt: unless(def.CompactionPrompt, own.CompactionPrompt),
		OutputSchema:     json.RawMessage(unless(string(def.OutputSchema), string(own.OutputSchema))),
	}}
	for _, sub := range b.Subagents {
		o.Subagents = append(o.Subagents, api.Agent{Name: sub.Name, Description: unless(sub.Description, b.Home.Defines(sub.Name).Description)})
	}
	for _, p := range b.Plugins {
		m := Mount{ID: p.ID, Name: p.Name, Module: p.Module.Hash, Home: p == b.Home, Keeper: p.Keep != nil, Prefix: p.Prefix, Approve: p.Approve, Payloads: p.SeesPayloads}
		if m.Module == "" && !m.Keeper {
			m.Manifest = &p.Manifest
		}
		o.Mounts = append(o.Mounts, m)
	}
	return o
}

// Defines returns the agent of this name in the manifest, or the zero value. The plugin may be nil.
func (p *Plugin) Defines(name string) api.Agent {
	if p != nil {
		for _, def := range p.Manifest.Agents {
			if def.Name == name {
				return def
			}
		}
	}
	return api.Agent{}
}

func unless[T comparable](value, same T) (zero T) {
	if value == same {
		return zero
	}
	return value
}

// ModelsRecord is what the catalog gave for a model's key.
type ModelsRecord struct {
	Key   string      `json:"key,omitempty"`
	Chain []ModelNote `json:"chain,omitempty"`
	Error string      `json:"error,omitempty"`
}

// ModelNote is as much of a [Model] as decides what it is sent.
type ModelNote struct {
	Name   string `json:"name"`
	Window int    `json:"window,omitempty"`
}

// OutcomeRecord is a call of a source that keeps no tape. After a module's own record
// of a call it has only Crashed and Effects.
type OutcomeRecord struct {
	Plugin  string    `json:"plugin,omitempty"`
	Call    *api.Call `json:"call,omitempty"`
	Output  string    `json:"output,omitempty"`
	Error   string    `json:"error,omitempty"`
	Crashed bool      `json:"crashed,omitempty"`
	Effects []string  `json:"effects,omitempty"`
}

// NestedRecord is a call that another call is about to make.
type NestedRecord struct {
	loop.Call
	Parent string `json:"parent"`
}

// GateRecord is something that the store said of a call before it could run.
type GateRecord struct {
	Tool   string `json:"tool"`
	CallID string `json:"callId"`
	// Status is that of its approval, or GateStanding or GateDoubted.
	Status ApprovalStatus `json:"status"`
	Reason string         `json:"reason,omitempty"`
	// Earlier is set if an earlier worker had asked.
	Earlier bool `json:"earlier,omitempty"`
}

// The statuses that only a [GateRecord] has.
const (
	GateStanding ApprovalStatus = "standing" // the tool is allowed for always
	GateDoubted  ApprovalStatus = "doubted"  // the call repeats one that was interrupted
)

// SubagentRecord names the run that a call has been handed to.
type SubagentRecord struct {
	CallID string `json:"callId"`
	RunID  string `json:"runId"`
}

func (w *worker) witness(kind string, body any) { w.journal.record(kind, event.Marshal(body)) }

func (w *worker) witnessStart() {
	w.witness(RecordStart, StartRecord{
		Agent: w.journal.record(RecordBlob, event.Marshal(w.agent.Outline())), Limits: w.limits, Messages: len(w.history),
		Started: !w.Run.StartedAt.IsZero(), Attended: w.tree.approver != nil, Checkpoint: w.Checkpoint, Assembly: w.Assembly, Compaction: w.Compaction,
	})
}

func (w *worker) witnessEnd(ctx context.Context, err error) {
	_, spent := errors.AsType[*budgetError](err)
	_, waits := errors.AsType[*suspension](err)
	if err != nil && ctx.Err() == nil && !spent && !waits && w.Failure == nil && !errors.Is(err, errStopped) {
		w.witness(RecordFailure, err.Error())
	}
}

func (w *worker) witnessCall(p *Plugin, call api.Call, output []byte, err error) {
	record := OutcomeRecord{Crashed: isCrash(err)}
	if record.Crashed {
		record.Effects = w.Checkpoint.Effects
	}
	if p.Module.Hash == "" {
		record.Plugin, record.Call, record.Output = p.Name, &call, string(output)
		if err != nil {
			record.Error = err.Error()
		}
	}
	if p.Keep == nil && (record.Call != nil || record.Crashed) {
		w.witness(RecordOutcome, record)
	}
}

func (w *worker) witnessGate(call loop.Call, a Approval, earlier bool) {
	w.witness(RecordGate, GateRecord{Tool: call.Name, CallID: call.ID, Status: a.Status, Reason: a.Reason, Earlier: earlier})
}

// chain asks the catalog for a model and its fallbacks.
func (w *worker) chain(key string) ([]Model, error) {
	chain, err := w.catalog.Chain(key)
	record := ModelsRecord{Key: key}
	for _, m := range chain {
		record.Chain = append(record.Chain, ModelNote{m.Name, m.Window})
	}
	if err != nil {
		record.Error = err.Error()
	}
	w.witness(RecordModels, record)
	return chain, err
}

// Rehearse works on a claim that a replay has made up, below the agents of the runs
// above it. A subagent has no budget here, since a replay knows where that ran out.
func (e *Engine) Rehearse(ctx context.Context, claim Claim, above []*Agent, approver Approver) error {
	t := tree{approver: approver, asking: new(sync.Mutex), depth: len(above), ledger: &ledger{budget: Budget{Turns: math.MaxInt}}}
	for _, agent := range above {
		t.policies = (&worker{tree: t, agent: agent}).policies()
	}
	return e.work(ctx, claim, t, giveUp)
}
