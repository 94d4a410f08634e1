package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/suggest"
)

// givenSettings are those of the config and of --set, where KEY is for every
// plugin and NAME.KEY for one. A value that is not a string is given as JSON.
func (p *Project) givenSettings(pl *Plugin) map[string]string {
	settings := map[string]string{}
	for key, value := range pl.Entry.Config {
		text, ok := value.(string)
		if !ok {
			text = string(event.Marshal(value))
		}
		settings[key] = text
	}
	if !p.flagsApply(pl) {
		return settings
	}
	maps.Copy(settings, p.flags.settings)
	for key, value := range p.flags.settings {
		if own, ok := strings.CutPrefix(key, pl.Name+"."); ok {
			settings[own] = value
		}
	}
	return settings
}

func (pl *Plugin) declaredSettings() []string {
	var names []string
	for _, s := range pl.Module.Manifest.Settings {
		names = append(names, s.Name)
	}
	return names
}

// settings returns what the plugin can read. One that declares settings gets only
// those; one that declares none, as is the way of other hosts, gets all that is given.
func (p *Project) settings(pl *Plugin) (map[string]string, error) {
	given, declared := p.givenSettings(pl), pl.declaredSettings()
	if len(declared) == 0 {
		return given, nil
	}
	for key := range config.Sorted(pl.Entry.Config) {
		if !slices.Contains(declared, key) {
			return nil, p.Config.Errorf([]string{"plugins", pl.ID, "config", key}, "plugin %q has no setting %.80q; %s", pl.Name, key, suggest.Hint(key, declared))
		}
	}
	settings := map[string]string{}
	for _, s := range pl.Module.Manifest.Settings {
		value, ok := given[s.Name]
		if !ok {
			value = s.Default
		}
		if s.Required && value == "" {
			return nil, fmt.Errorf(`plugin %q needs the setting %s; add --set %[2]s=VALUE, or config = { %[2]s = "VALUE" } under [plugins.%[1]s] in %[3]s`, pl.Name, s.Name, config.FileName)
		}
		settings[s.Name] = value
	}
	return settings, nil
}

// CheckSettings refuses a --set that none of the plugins would read.
func (p *Project) CheckSettings(plugins []*Plugin) error {
	var valid []string
	for _, pl := range plugins {
		if !p.flagsApply(pl) {
			continue
		}
		if len(pl.declaredSettings()) == 0 {
			return nil
		}
		for _, name := range pl.declaredSettings() {
			valid = append(valid, name, pl.Name+"."+name)
		}
	}
	for key := range config.Sorted(p.flags.settings) {
		if !slices.Contains(valid, key) {
			return fmt.Errorf("--set: no plugin has the setting %.80q; %s", key, suggest.Hint(key, valid))
		}
	}
	return nil
}
