package guidance

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// ID is the identity of the source of the guidance tools. It is neither a key that a config can have nor a path.
const ID = "foundry:guidance"

// RecordRead is the kind of the record that a run makes whenever it reads what it did not write.
const RecordRead = "guidance.read"

// ReadRecord names the entries by their range, since a history only grows.
type ReadRecord struct {
	Space
	// Step counts the worker's operations so far, and so says where the entries arrived.
	Step    int `json:"step"`
	Through int `json:"through"`
}

// Plugin returns the source that mounts the guidance on its agent. It goes by the name
// of the plugin that declares it, so that only that one's subscribers see its calls.
func (g *Guide) Plugin() *run.Plugin {
	return &run.Plugin{
		ID: ID, Name: g.Home.Name, Choices: rules.Parts(g.Declared),
		Manifest: api.Manifest{Tools: rules.Tools(g.Declared), ContextProviders: []api.ContextProvider{{Name: "guidance", Required: true}}},
		Keep: func(rt run.Runtime) run.Keeper {
			r := rt.Run()
			k := &keeper{Guide: g, rt: rt, book: g.Open(r.ConversationID, r.InstanceID), delegated: r.ParentRunID != "", tried: map[string]bool{}}
			k.book.heard = k.noteRead
			return k
		},
	}
}

// keeper is the guidance as one worker has it.
type keeper struct {
	*Guide
	rt   run.Runtime
	book *Book
	// delegated is set in a subagent, which has nobody to ask, and so no guidance.
	delegated bool
	step      int
	announced bool

	// hook is the key of the effect whose hook is being called.
	hook string
	// tried holds the effects that have failed here, and wait for another worker.
	tried map[string]bool
	// unprepared is the position at which the preparer last failed.
	unprepared int
	// stamp is that of the latest decision. In a replay it comes from past.
	stamp Stamp
	past  Past
}

func (k *keeper) Close() {}

func (k *keeper) noteRead() {
	k.announced = true
	k.rt.Record(RecordRead, event.Marshal(ReadRecord{k.book.space, k.step, len(k.book.History())}))
	k.rt.Note(event.New(event.GuidanceLoaded, k.book.eventData()))
}

func (k *keeper) callBy(kind api.AuthorKind, name string) rules.Call {
	stamp := k.nextStamp(Stamp{At: time.Now().UTC(), Nonce: ids.New("eff")})
	return rules.Call{
		By:           api.Author{Kind: kind, Name: name, At: stamp.At},
		Conversation: k.book.conversation, Nonce: stamp.Nonce, Cause: k.hook, Parts: k.rt.Choices(),
	}
}

func (k *keeper) change(ctx context.Context, decide func() error) error {
	k.step++
	return k.book.Change(ctx, func(w *Write) error { return k.commit(ctx, w) }, decide)
}

// Call implements [run.Session]: the model's tools, and the status lines.
func (k *keeper) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	text := func() string { return k.book.Status(k.rt.Choices()) }
	if k.delegated {
		return nil, nil
	}
	if call.Kind == api.KindTool {
		err := k.change(ctx, func() (err error) {
			text, err = k.book.Use(k.callBy(api.ByModel, ""), call.Name, call.Run.CallID, call.Input)
			return err
		})
		// The result is then that of the hooks too.
		if err == nil && !host.ReadOnly() {
			err = k.callHooks(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return event.Marshal(api.Result{Content: api.Text(text())}), nil
}

// Serve implements [run.Keeper]: the operations of plugin code.
func (k *keeper) Serve(ctx context.Context, from *run.Plugin, host run.Host, call api.HostCall) (output any, err error) {
	writes, known := rules.Writes(call.Op)
	deny := func(format string, args ...any) (any, error) {
		return nil, &api.Error{Code: api.CodeDenied, Message: fmt.Sprintf(format, args...)}
	}
	switch sharing := k.Declared.Sharing; {
	case !known:
		return nil, &api.Error{Code: api.CodeInvalid, Message: fmt.Sprintf("the host has no operation %.40q; a newer Foundry may", call.Op)}
	case k.delegated:
		return deny("a subagent has no guidance; return what it has learnt to the agent that called it")
	case from.ID != k.Home.ID && (sharing == "" || writes && sharing != api.ShareWrite):
		return deny("this guidance belongs to plugin %q, which does not share it that far; its manifest would have to set sharing to read or write", k.Home.Name)
	case writes && host.ReadOnly():
		return deny("this call is read-only, so it cannot change goals, facts or forms")
	}
	k.step++
	commit := func(w *Write) error {
		if err := host.Intend(ctx, "change the guidance with "+string(call.Op)); err != nil {
			return err
		}
		return k.commit(ctx, w)
	}
	err = k.book.Change(ctx, commit, func() (err error) {
		output, err = k.book.Do(k.callBy(api.ByPlugin, from.Name), call.Op, call.Data)
		return err
	})
	return output, err
}

// Offers implements [run.Keeper]. A hook names its own plugin's tools without their prefix,
// and hides them only from the model.
func (k *keeper) Offers(t run.Tool) bool {
	parts, name := k.rt.Choices(), t.Name
	if t.Plugin.ID == ID && (k.delegated || !k.book.Offers(parts, name)) {
		return false
	}
	if t.Plugin == k.Home {
		name = t.Spec.Name
	}
	return k.rt.Direct() || !k.book.Hides(name)
}

// Tend implements [run.Keeper].
func (k *keeper) Tend(ctx context.Context, asking bool) error {
	if k.delegated {
		return nil
	}
	if err := k.change(ctx, func() error {
		k.book.Start(k.callBy(api.ByHost, ""))
		return nil
	}); err != nil {
		return err
	}
	if !k.announced && len(k.book.History()) == 0 {
		k.noteRead()
	}
	if err := k.callHooks(ctx); err != nil || !asking || k.rt.Direct() {
		return err
	}
	if err := k.prepare(ctx); err != nil {
		return err
	}
	return k.callHooks(ctx)
}
