package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// readContext calls the assembled context providers. What they give goes to one
// model request, and into no history.
func (w *worker) readContext(ctx context.Context, turn int) ([]api.Content, error) {
	all, err := w.checkRepeats()
	if err == nil {
		err = w.tend(ctx, true)
	}
	if err != nil {
		return nil, err
	}
	for _, p := range w.agent.providers {
		if !slices.Contains(w.Assembly.ContextProviders, p.name) {
			continue
		}
		content, err := w.provide(ctx, p, turn)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil && p.spec.Required:
			return nil, fmt.Errorf("the required context provider %q failed: %w", p.name, err)
		case err != nil:
			w.journal.note(event.New(event.ContextSkipped, event.Failure{Plugin: p.plugin.Name, Name: p.spec.Name, Error: err.Error(), Stack: StackOf(err)}))
		default:
			all = append(all, labelled(p.name, content, w.resultLimit())...)
		}
	}
	images, err := w.takeImages(ctx)
	return append(all, images...), err
}

func (w *worker) provide(ctx context.Context, p part[api.ContextProvider], turn int) ([]api.Content, error) {
	late := fmt.Errorf("it took longer than %s; raise context_timeout under [limits] in foundry.toml", w.limits.ContextTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, w.limits.ContextTimeout, late)
	defer cancel()
	call := api.Call{Kind: api.KindContext, Name: p.spec.Name, Input: event.Marshal(api.ContextRequest{Message: w.Run.Message, Turn: turn})}
	output, err := w.invoke(ctx, call, &callHost{plugin: p.plugin, callID: fmt.Sprintf("%s.%d.%s", w.Run.ID, turn, p.name), readOnly: true})
	if err != nil {
		return nil, err
	}
	result, err := readResult(output)
	return result.Content, err
}

// labelled marks a provider's text, so that the model can tell it from the user's.
func labelled(name string, content []api.Content, limit int) []api.Content {
	var parts []api.Content
	if text := api.PlainText(content); strings.TrimSpace(text) != "" {
		text = strings.ReplaceAll(cut(text, limit), "</context", `<\/context`)
		parts = api.Text(fmt.Sprintf("<context name=%q>\n%s\n</context>", name, text))
	}
	for _, c := range content {
		if c.Type == api.ContentImage {
			parts = append(parts, c)
		}
	}
	return parts
}
