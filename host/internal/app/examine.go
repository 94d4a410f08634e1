package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"foundry/host/internal/model/wire"
	"foundry/host/internal/plugin"
)

// Examine tests the module that a key or a path means against the ABI, and its tools
// against what providers take. The error is for a module that cannot be had at all.
func (p *Project) Examine(ctx context.Context, arg string) (*plugin.Report, error) {
	pl := p.identify(arg)
	wasm, err := p.read(ctx, pl)
	if errors.Is(err, fs.ErrNotExist) {
		err = p.missing(pl, arg)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot check %s: %w", arg, err)
	}
	report := plugin.Examine(ctx, wasm, p.loadOptions(pl, wasm))
	if err := pl.CheckPin(report.SHA256); err != nil {
		report.Add(plugin.Error, "module", "%v", err)
	}
	object := func(where string, objections []wire.Objection) {
		for _, o := range objections {
			severity := plugin.Warning
			if o.Fatal {
				severity = plugin.Error
			}
			report.Add(severity, where+o.Path, "%s", o.Message)
		}
	}
	m := report.Manifest
	for i, t := range m.Tools {
		object(plugin.PathOf("tools", i, t.Name), wire.Review(pl.Entry.Prefix+t.Name, ".inputSchema", t.InputSchema))
	}
	if len(m.Tools) > wire.MaxTools {
		report.Add(plugin.Warning, "manifest.tools", "there are %d, and OpenAI refuses a request with more than %d; give each agent fewer", len(m.Tools), wire.MaxTools)
	}
	return report, context.Cause(ctx)
}
