package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// maxCommands bounds the hooks and skills that one message calls.
const maxCommands = 8

// command finds /name as a word of its own, so that a path or an address is none.
var command = regexp.MustCompile(`(?:^|\s)/([A-Za-z0-9_](?:[A-Za-z0-9_.-]*[A-Za-z0-9_])?)(\S*)`)

// HasCommand reports whether /name calls one of the agent's hooks or skills.
func (a *Agent) HasCommand(name string) bool {
	_, isHook := find(a.hooks, name)
	_, isSkill := find(a.skills, name)
	return isHook || isSkill
}

// commands returns the hooks and skills that a message names, each with the text after it.
func (a *Agent) commands(message string) (names, arguments []string) {
	if len(a.hooks)+len(a.skills) == 0 {
		return nil, nil
	}
	for _, at := range command.FindAllStringSubmatchIndex(message, -1) {
		name, trailing := message[at[2]:at[3]], message[at[4]:at[5]]
		if a.HasCommand(name) && strings.Trim(trailing, ".,;:!?") == "" && !slices.Contains(names, name) && len(names) < maxCommands {
			names, arguments = append(names, name), append(arguments, strings.TrimSpace(message[at[1]:]))
		}
	}
	return names, arguments
}

// open puts the user's message into the history, after the hooks that it calls have
// had their say. It returns the answer if a hook gave one.
func (w *worker) open(ctx context.Context) (answer *string, err error) {
	if w.Checkpoint.OpenCall != "" {
		return nil, errors.New("a hook was interrupted, outcome unknown; check what it did before you send the message again" + w.effectsBegun())
	}
	w.stage(event.RunStarted, event.Run{Message: w.Run.Message})
	said, message := slices.Clone(w.Setup.Earlier), w.Run.Message
	// A subagent's message is a model's, and a model may not call hooks.
	var names, arguments []string
	if w.Run.ParentRunID == "" && w.Setup.Call == nil && w.Setup.Said == 0 {
		names, arguments = w.agent.commands(message)
	}
	for i := 0; i < len(names) && answer == nil; i++ {
		if s, ok := find(w.agent.skills, names[i]); ok {
			said = append(said, loop.Message{Role: loop.RoleUser, Content: w.loadSkill(s), Pinned: true})
			continue
		}
		hook, _ := find(w.agent.hooks, names[i])
		if message, answer, err = w.callHook(ctx, hook, api.HookRequest{Message: message, Arguments: arguments[i]}); err != nil {
			return nil, fmt.Errorf("the hook /%s failed: %w", names[i], err)
		}
	}
	content := w.Setup.Content
	if message != w.Run.Message {
		content = append(api.Text(message), slices.DeleteFunc(slices.Clone(content), func(c api.Content) bool { return c.Type == api.ContentText })...)
	}
	notice, tells := w.takeNotice()
	if tells {
		said = slices.Insert(said, 0, notice)
	}
	if w.Setup.Said == 0 {
		said = append(said, loop.Message{Role: loop.RoleUser, Content: content, Pinned: w.Setup.Pin})
	}
	w.Checkpoint.Task, w.Checkpoint.OpenCall, w.Checkpoint.Effects = len(w.history)+cmp.Or(w.Setup.Said, len(said))-1, "", nil
	if answer != nil {
		said = append(said, loop.Message{Role: loop.RoleAssistant, Content: api.Text(*answer)})
	}
	w.Run.StartedAt, w.history = time.Now(), append(w.history, said...)
	if tells {
		return answer, w.told(ctx, said...)
	}
	w.journal.add(Change{Messages: said, Events: w.takeStaged(), Checkpoint: w.checkpoint()})
	return answer, nil
}

// callHook runs a hook at most once, as a tool is run.
func (w *worker) callHook(ctx context.Context, hook part[api.Hook], req api.HookRequest) (message string, answer *string, err error) {
	w.Checkpoint.OpenCall = w.Run.ID + "." + hook.name
	if err := w.journal.commit(ctx, Change{Events: w.takeStaged(), Checkpoint: w.checkpoint()}); err != nil {
		return "", nil, err
	}
	call := api.Call{Kind: api.KindHook, Name: hook.spec.Name, Input: event.Marshal(req)}
	output, err := w.invoke(ctx, call, &callHost{plugin: hook.plugin, callID: w.Checkpoint.OpenCall, intend: w.intend})
	var result api.HookResult
	if err == nil && len(output) > 0 {
		err = json.Unmarshal(output, &result)
	}
	if err == nil && max(len(result.Message), len(result.Answer)) > MaxMessageBytes {
		err = fmt.Errorf("its text is larger than %d MiB", MaxMessageBytes>>20)
	}
	if err != nil {
		return "", nil, err
	}
	w.stage(event.HookCompleted, event.Hook{Plugin: hook.plugin.Name, Name: hook.name, Message: result.Message, Output: result.Answer})
	if result.Answer != "" {
		answer = &result.Answer
	}
	return cmp.Or(result.Message, req.Message), answer, nil
}
