package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// tap lets an examination hear what a module says before it is decoded.
type tap struct {
	dialect
	// heard is nil if the export gave no output.
	heard []byte
	// novel adds a field that the ABI does not have to each call.
	novel bool
}

func (t *tap) manifest(output []byte) (api.Manifest, error) {
	t.heard = append([]byte{}, output...)
	return t.dialect.manifest(output)
}

func (t *tap) decode(output []byte) (json.RawMessage, error) {
	t.heard = append([]byte{}, output...)
	return t.dialect.decode(output)
}

func (t *tap) encode(call api.Call) []byte {
	encoded := t.dialect.encode(call)
	if t.novel {
		return append([]byte(`{"addedLater":{"name":["x"]},`), encoded[1:]...)
	}
	return encoded
}

// trial is a call to make, and the type of its output.
type trial struct {
	call     api.Call
	readOnly bool
	output   any
}

func (t trial) String() string { return fmt.Sprintf("%s call of %s", t.call.Kind, t.call.Name) }

func (r *Report) trials(m api.Manifest) (all []trial) {
	ids := api.Run{ID: "run_check", ConversationID: "conv_check", InstanceID: "check", Agent: "check", CallID: "call_check"}
	add := func(kind api.Kind, name string, input any, readOnly bool, output any) {
		all = append(all, trial{api.Call{Kind: kind, Name: name, Input: event.Marshal(input), Run: ids}, readOnly, output})
	}
	for i, t := range m.Tools {
		input, ok := sampleInput(t)
		if !ok {
			r.Add(Warning, PathOf("tools", i, t.Name), "it was not called, since no valid arguments could be made from its schema; give examples for its properties")
			continue
		}
		if add(api.KindTool, t.Name, input, t.ReadOnly, api.Result{}); t.ApprovalCheck {
			add(api.KindApproval, t.Name, input, true, api.ApprovalNeed{})
		}
	}
	for _, a := range m.Agents {
		if a.Assemble {
			add(api.KindAssemble, a.Name, offerTo(a, m), true, api.Assembly{})
		}
	}
	for _, p := range m.ContextProviders {
		add(api.KindContext, p.Name, api.ContextRequest{Message: "Hello.", Turn: 1}, true, api.Result{})
	}
	for _, s := range m.Subscribers {
		eventType := event.RunCompleted
		if !api.MatchEvent(s.Events, eventType) {
			eventType = strings.Replace(s.Events[0], "*", "completed", 1)
		}
		add(api.KindEvent, s.Name, api.Event{
			ID: "evt_check", Sequence: 1, Timestamp: time.Now().UTC(), Type: eventType, Category: event.Category(eventType),
			Agent: ids.Agent, ConversationID: ids.ConversationID, RunID: ids.ID, Data: json.RawMessage("{}"),
		}, false, nil)
	}
	for _, h := range m.Hooks {
		add(api.KindHook, h.Name, api.HookRequest{Message: "/" + h.Name + " example", Arguments: "example"}, false, api.HookResult{})
	}
	for _, p := range m.Policies {
		add(api.KindPolicy, p.Name, api.PolicyCall{Tool: "example", Plugin: "other"}, true, api.Ruling{})
	}
	for _, h := range m.Webhooks {
		add(api.KindWebhook, h.Name, api.WebhookRequest{ID: "evt_check", Headers: map[string]string{"content-type": "application/json"}, Body: "{}"}, true, api.WebhookRoute{})
	}
	for _, h := range m.Deliveries {
		add(api.KindDelivery, h.Name, api.DeliveryPayload{
			ID: "dlv_check", Type: event.RunCompleted, Timestamp: time.Now().UTC(), Data: json.RawMessage(`{"output":"Hello."}`),
			RunID: ids.ID, ConversationID: ids.ConversationID, InstanceID: ids.InstanceID, Agent: ids.Agent,
		}, true, api.DeliveryPlan{})
	}
	return all
}

// offerTo is the assembly that an agent would be offered, were every part its own.
func offerTo(a api.Agent, m api.Manifest) api.Assembly {
	offer := api.Assembly{Prompt: a.Prompt, Model: a.Model, Tools: []string{}, ContextProviders: []string{}}
	for _, t := range m.Tools {
		offer.Tools = append(offer.Tools, t.Name)
	}
	for _, p := range m.ContextProviders {
		offer.ContextProviders = append(offer.ContextProviders, p.Name)
	}
	return offer
}

// maxTimeouts ends the trials of a plugin that hangs in every part.
const maxTimeouts = 2

func (r *Report) tryCalls(ctx context.Context, m *Module, tap *tap, given map[string]string) {
	grants := &Grants{Settings: map[string]string{}, Network: &grant.Network{}}
	defer grants.Network.Close()
	for _, s := range m.Manifest.Settings {
		if grants.Settings[s.Name] = s.Default; s.Required {
			grants.Settings[s.Name] = cmp.Or(s.Default, "example")
		}
	}
	maps.Copy(grants.Settings, given)
	for _, secret := range m.Manifest.Permissions.Secrets {
		grants.Settings[secret.Name] = grant.Placeholder(secret.Name)
	}
	attempt := func(t trial) (*trialHost, json.RawMessage, error) {
		s, host := m.Open(grants), &trialHost{readOnly: t.readOnly, state: map[[2]string]api.Entry{}}
		defer s.Close()
		r.Calls, tap.heard = r.Calls+1, nil
		output, err := s.Call(ctx, t.call, host)
		return host, output, err
	}
	var sound []trial
	timeouts := 0
	for _, t := range r.trials(m.Manifest) {
		before := r.Errors
		host, output, err := attempt(t)
		if ctx.Err() != nil {
			return
		}
		r.judge(t, tap.heard, output, err, host)
		if err == nil && r.Errors == before {
			sound = append(sound, t)
		}
		if err != nil && strings.Contains(err.Error(), m.callLimit().cause.Error()) {
			if timeouts++; timeouts == maxTimeouts {
				r.Add(Warning, "module", "%d calls timed out, so no more were made", timeouts)
				return
			}
		}
	}
	if tap.novel = r.Format == FormatNative; tap.novel && len(sound) > 0 {
		if _, _, err := attempt(sound[0]); err != nil && ctx.Err() == nil {
			r.Add(Error, sound[0].String(), "it fails when the call has a field that it does not know, as a later Foundry may send; ignore such fields (%s)", clip(err.Error(), 300))
		}
	}
}

// judge finds the faults in how a call ended. An error of the plugin's own is none, since
// its input is made up and it is granted nothing.
func (r *Report) judge(t trial, heard []byte, output json.RawMessage, err error, host *trialHost) {
	where := t.String()
	for _, fault := range host.faults {
		r.Add(Error, where, "%s", fault)
	}
	crash, crashed := errors.AsType[*run.Crash](err)
	switch {
	case crashed:
		r.add(Finding{Error, where, fmt.Sprintf("given %s and granted nothing, it did not return: %s", clip(string(t.call.Input), 200), crash.Message), crash.Stack})
	case heard == nil && strings.HasPrefix(err.Error(), "the plugin's output"):
		r.Add(Error, where, "%v; copy it into a block from alloc, since output_set takes no address in the module's own memory", err)
	case heard == nil && strings.HasPrefix(err.Error(), "the plugin returned the status"):
		r.Add(Warning, where, `%v, so the model cannot tell what went wrong; reply with {"error": {"message": "..."}}`, err)
	case heard == nil:
	case r.Format != FormatNative:
		if err != nil && strings.HasPrefix(err.Error(), "the plugin's reply") {
			r.Add(Error, where, "%v", err)
		}
	case len(heard) == 0 || r.judgeReply(where+": reply", heard):
		if err == nil {
			r.judgeOutput(where+": output", t, output)
		}
	}
}

func (r *Report) judgeReply(where string, heard []byte) bool {
	var reply api.Reply
	var fields map[string]json.RawMessage
	if json.Unmarshal(heard, &reply) == nil && json.Unmarshal(heard, &fields) == nil {
		_, hasError := fields["error"]
		if len(fields) > 0 && len(reply.Output) == 0 && !hasError {
			r.Add(Error, where, `it is %s, which reads as a success with no value; wrap it as {"output": ...}`, clip(string(heard), 80))
			return false
		}
	}
	if reply.Error != nil && reply.Error.Message == "" && len(fields) > 0 {
		r.Add(Warning, where, `its error has no message; reply with {"error": {"message": "..."}}`)
	}
	return r.examineJSON(where, heard, reflect.TypeOf(reply))
}

func (r *Report) judgeOutput(where string, t trial, output json.RawMessage) {
	if t.output == nil {
		return
	}
	if len(output) == 0 {
		output = json.RawMessage("null")
	}
	if !r.examineJSON(where, output, reflect.TypeOf(t.output)) {
		return
	}
	var got struct {
		Content                 []api.Content
		Needed                  *bool
		Decision                api.Decision
		Tools, ContextProviders []string
	}
	var fields map[string]json.RawMessage
	_, _ = json.Unmarshal(output, &got), json.Unmarshal(output, &fields) // a field of another kind's output may not fit
	switch t.output.(type) {
	case api.Result:
		if _, pinned := fields["pin"]; len(fields) > 0 && got.Content == nil && fields["content"] == nil && !pinned {
			r.Add(Error, where, `it has no content, so the model sees nothing; return {"content": [{"type": "json", "json": ...}]}`)
		}
		for i, part := range got.Content[:min(len(got.Content), maxFindings)] {
			r.refuse(fmt.Sprintf("%s.content[%d]", where, i), checkPart(part))
		}
	case api.ApprovalNeed:
		if got.Needed == nil {
			r.Add(Error, where, `it must be {"needed": true} or {"needed": false}`)
		}
	case api.Ruling:
		if !slices.Contains([]api.Decision{api.Allow, api.Deny, api.Ask}, got.Decision) {
			r.Add(Error, where, "its decision is %.40q, which denies the call; use allow, deny or ask", got.Decision)
		}
	case api.Assembly:
		var offer api.Assembly
		_ = json.Unmarshal(t.call.Input, &offer) // the host's own JSON
		r.refuse(where, cmp.Or(listed("tool", got.Tools, offer.Tools), listed("context provider", got.ContextProviders, offer.ContextProviders)))
	}
}

func checkPart(part api.Content) error {
	switch {
	case part.Type == api.ContentJSON && len(part.JSON) == 0:
		return errors.New("a part of the type json is left out unless it has the field json")
	case part.Type == api.ContentImage && len(part.Data) == 0:
		return errors.New("an image is left out unless it has data, in base64")
	case !slices.Contains([]api.ContentType{api.ContentText, api.ContentJSON, api.ContentImage}, part.Type):
		return fmt.Errorf("a part of the type %.40q is left out; use text, json or image", part.Type)
	}
	return nil
}

// trialHost stands for a run that keeps nothing. Its state starts empty.
type trialHost struct {
	readOnly bool
	state    map[[2]string]api.Entry
	writes   int
	faults   []string
}

// maxTrialWrites bounds the state that a trial holds in memory.
const maxTrialWrites = 16

func (h *trialHost) ReadOnly() bool                                 { return h.readOnly }
func (h *trialHost) Intend(context.Context, string) error           { return nil }
func (h *trialHost) Approve(context.Context, json.RawMessage) error { return errTrial }
func (h *trialHost) Note(event.Draft)                               {}
func (h *trialHost) Record(string, []byte) string                   { return "" }

var errTrial = &api.Error{Code: api.CodeDenied, Message: "foundry check does not offer this"}

func (h *trialHost) fault(code api.Code, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if !slices.Contains(h.faults, message) && len(h.faults) < maxFindings {
		h.faults = append(h.faults, message)
	}
	return &api.Error{Code: code, Message: message}
}

func (h *trialHost) Serve(_ context.Context, call api.HostCall) (any, error) {
	key := [2]string{string(call.Scope), call.Key}
	entry := h.state[key]
	entry.Key = call.Key
	switch {
	case call.Op == api.OpEmit:
		return nil, nil
	case !slices.Contains([]api.Op{api.OpStateGet, api.OpStateList, api.OpStateSet, api.OpStateDelete}, call.Op):
		return nil, errTrial
	case !slices.Contains([]api.Scope{api.ScopeConversation, api.ScopeInstance, api.ScopePlugin}, call.Scope):
		return nil, h.fault(api.CodeInvalid, "it asked for state in the scope %.40q; use conversation, instance or plugin", call.Scope)
	case call.Op == api.OpStateGet:
		return entry, nil
	case call.Op == api.OpStateList:
		return api.EntryPage{Entries: []api.Entry{}}, nil
	case h.readOnly:
		return nil, h.fault(api.CodeDenied, "it is read-only, but tried %s, which the host refuses; write from a tool that is not marked readOnly", call.Op)
	case h.writes == maxTrialWrites:
		return nil, errTrial
	case call.IfVersion != nil && *call.IfVersion != entry.Version:
		return nil, &api.Error{Code: api.CodeConflict, Message: "the key is at another version"}
	}
	if h.writes++; call.Op == api.OpStateDelete {
		delete(h.state, key)
		return nil, nil
	}
	h.state[key] = api.Entry{Value: call.Value, Version: int64(h.writes)}
	return api.Entry{Key: call.Key, Version: int64(h.writes)}, nil
}
