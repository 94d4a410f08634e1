package config

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/grant"
	"foundry/host/internal/model"
	"foundry/host/internal/suggest"
)

var (
	// A plugin's key becomes a word of its events' types, so it has no dot.
	keyPattern    = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)
	hashPattern   = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	secretPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
)

// maxMemoryMiB is all that a 32-bit module can address.
const maxMemoryMiB = 4096

// ValidSecretName reports whether a name could be that of an environment variable.
func ValidSecretName(name string) bool { return secretPattern.MatchString(name) }

// Sorted yields a table's entries in the order of their keys.
func Sorted[V any](table map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if !yield(key, table[key]) {
				return
			}
		}
	}
}

// check finds the values that have the right type and still make no sense.
func (f *File) check() error {
	if err := f.checkBranding(); err != nil {
		return err
	}
	for name, m := range Sorted(f.Models) {
		if err := f.checkModel(name, m); err != nil {
			return err
		}
	}
	for name, p := range Sorted(f.Plugins) {
		if err := cmp.Or(f.checkPlugin(name, p), f.checkBuild(name, p)); err != nil {
			return err
		}
	}
	for name, a := range Sorted(f.Agents) {
		if err := f.checkAgent(name, a); err != nil {
			return err
		}
	}
	for name, s := range Sorted(f.Secrets) {
		if (s.Env == "") == (s.File == "") {
			return f.Errorf([]string{"secrets", name}, "secret %q needs either env or file", name)
		}
	}
	if err := f.checkMCP(); err != nil {
		return err
	}
	if err := f.checkScripts(); err != nil {
		return err
	}
	if err := f.checkSpending(); err != nil {
		return err
	}
	return cmp.Or(f.checkSchedules(), f.checkWebhooks(), f.checkServer())
}

func (f *File) checkModel(name string, m Model) error {
	at := func(key string) []string { return []string{"models", name, key} }
	_, bodyErr := json.Marshal(m.ExtraBody)
	switch {
	case m.Provider == "":
		return f.Errorf(at("provider"), "model %q has no provider; add one of %s", name, strings.Join(model.Providers(), ", "))
	case !slices.Contains(model.Providers(), m.Provider) && m.Provider != "llama.cpp":
		return f.Errorf(at("provider"), "unknown provider %.40q; %s", m.Provider, suggest.Hint(m.Provider, model.Providers()))
	case m.APIKeyEnv != "" && !ValidSecretName(m.APIKeyEnv):
		return f.Errorf(at("api_key_env"), "api_key_env is the name of a variable, not the key itself; put the key in .env")
	case bodyErr != nil:
		return f.Errorf(at("extra_body"), "extra_body cannot be sent as JSON: %w", bodyErr)
	}
	return nil
}

func (f *File) checkPlugin(name string, p Plugin) error {
	at := func(keys ...string) []string { return append([]string{"plugins", name}, keys...) }
	_, configErr := json.Marshal(p.Config)
	switch {
	case !keyPattern.MatchString(name):
		return f.Errorf(at(), "a plugin's key is 1 to 64 letters, digits, dashes and underscores, which %.80q is not", name)
	case p.Source == "":
		return f.Errorf(at("source"), `plugin %q has no source; add source = "FILE.wasm", a source folder, or "foundry:NAME" for a first-party plugin`, name)
	case p.SHA256 != "" && !hashPattern.MatchString(p.SHA256):
		return f.Errorf(at("sha256"), "sha256 must be 64 hexadecimal digits, as foundry inspect shows them")
	case p.Prefix != "" && !keyPattern.MatchString(p.Prefix):
		return f.Errorf(at("prefix"), "a prefix is 1 to 64 letters, digits, dashes and underscores")
	case p.MemoryMiB > maxMemoryMiB:
		return f.Errorf(at("memory_mib"), "memory_mib is at most %d", maxMemoryMiB)
	case configErr != nil:
		return f.Errorf(at("config"), "config cannot be given to a plugin: %w", configErr)
	}
	return f.checkGrants(at, p.Grants)
}

func (f *File) checkGrants(at func(...string) []string, g Grants) error {
	rules := map[string][]string{"net": g.Net, "ask": g.Ask}
	for name, hosts := range Sorted(g.Secrets) {
		if !ValidSecretName(name) || len(hosts) == 0 {
			return f.Errorf(at("secrets", name), `secrets maps a variable's name to its hosts, as in { API_TOKEN = ["api.example.com"] }`)
		}
		rules["secrets"] = append(rules["secrets"], hosts...)
	}
	if slices.ContainsFunc(g.RawSecrets, func(name string) bool { return !ValidSecretName(name) }) {
		return f.Errorf(at("raw_secrets"), `raw_secrets lists the names of variables, as in ["SIGNING_KEY"]`)
	}
	for key, list := range Sorted(rules) {
		for _, rule := range list {
			if _, err := grant.ParseRule(rule); err != nil {
				return f.Errorf(at(key), "%w", err)
			}
		}
	}
	for key, mounts := range Sorted(map[string]map[string]string{"read": g.Read, "write": g.Write}) {
		for guest, dir := range Sorted(mounts) {
			if !path.IsAbs(guest) || path.Clean(guest) != guest || dir == "" {
				return f.Errorf(at(key, guest), `%s maps an absolute path in the plugin, with no final slash, to a folder, as in { "/docs" = "./docs" }`, key)
			}
			if _, twice := g.Read[guest]; twice && key == "write" {
				return f.Errorf(at(key, guest), "%q is under both read and write; keep one, since write includes read", guest)
			}
		}
	}
	return nil
}

func (f *File) checkAgent(name string, a Agent) error {
	at := func(keys ...string) []string { return append([]string{"agents", name}, keys...) }
	if !keyPattern.MatchString(strings.ReplaceAll(name, ".", "_")) {
		return f.Errorf(at(), "an agent's name is 1 to 64 letters, digits, dots, dashes and underscores, which %.80q is not", name)
	}
	if _, ok := f.Models[a.Model]; !ok && a.Model != "" {
		return f.Errorf(at("model"), "model %.80q is not under [models]; %s", a.Model, suggest.Hint(a.Model, slices.Collect(maps.Keys(f.Models))))
	}
	for i, plugin := range a.Plugins {
		if _, ok := f.Plugins[plugin]; !ok {
			return f.Errorf(at("plugins"), "plugin %.80q is not under [plugins]; %s", plugin, suggest.Hint(plugin, slices.Collect(maps.Keys(f.Plugins))))
		}
		if slices.Contains(a.Plugins[:i], plugin) {
			return f.Errorf(at("plugins"), "plugin %q is listed twice; remove one", plugin)
		}
	}
	return nil
}
