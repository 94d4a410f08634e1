package app

import "foundry/host/internal/run"

// source returns the tools of one kind other than wasm that an agent has. It is called
// with a.mu held. What it returns has no module, so a run that is taken up gets it as
// today's config has it.
type source func(c Choice) ([]*run.Plugin, error)

// withSources adds an agent's other sources of tools to its wasm plugins.
func (a *App) withSources(c Choice, mounted []*run.Plugin) ([]*run.Plugin, error) {
	for _, source := range []source{a.nativeSource, a.scriptSource, a.scheduledScriptSource, a.mcpSource, a.followUpSource, a.guidanceSource, a.lensSource} {
		more, err := source(c)
		if err != nil {
			return nil, err
		}
		mounted = append(mounted, more...)
	}
	return mounted, nil
}
