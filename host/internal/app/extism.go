package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/grant"
	"foundry/host/internal/plugin"
	"foundry/host/internal/pull"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Limits on an Extism manifest, which may hold its module in base64.
const (
	maxExtismBytes   = 64 << 20
	maxExtismAllowed = 1000
)

// extismManifest is what is read of Extism's description of a plugin. Its limits on
// time and memory are not: those are the config's to set.
type extismManifest struct {
	Wasm []struct {
		Path, URL, Hash string
		Data            []byte
	}
	AllowedHosts []string `json:"allowed_hosts"`
	// AllowedPaths maps a folder, after "ro:" if it is only read, to a path in the guest.
	AllowedPaths map[string]string `json:"allowed_paths"`
	Config       map[string]string

	asked api.Permissions
}

func isExtism(source string) bool {
	if r, err := pull.Parse(source); err == nil && !strings.HasPrefix(source, "oci:") {
		source = r.Path()
	}
	return !strings.HasPrefix(source, "oci://") && strings.EqualFold(filepath.Ext(source), ".json")
}

// readExtism gives a plugin the manifest that is its source.
func (p *Project) readExtism(ctx context.Context, pl *Plugin) (err error) {
	var text []byte
	if source := pl.Entry.Source; pull.Is(source) {
		var file pull.File
		file, err = p.download(ctx, source, "", maxExtismBytes)
		text, pl.Pinned = file.Body, file.Source
	} else {
		text, err = readRegular(source, maxExtismBytes)
	}
	if err != nil {
		return err
	}
	m := &extismManifest{}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), m); err != nil {
		return fmt.Errorf(`it is not an Extism manifest, such as {"wasm": [{"path": "plugin.wasm"}]}: %w`, err)
	}
	if len(m.Wasm) != 1 {
		return fmt.Errorf(`as an Extism manifest it lists %d modules under "wasm"; Foundry takes one, since it does not link modules`, len(m.Wasm))
	}
	if err := m.readAsked(); err != nil {
		return err
	}
	pl.extism = m
	return nil
}

func (m *extismManifest) readAsked() error {
	if len(m.AllowedHosts)+len(m.AllowedPaths) > maxExtismAllowed {
		return fmt.Errorf("it allows more than %d hosts and folders; use wildcards", maxExtismAllowed)
	}
	for _, host := range m.AllowedHosts {
		if _, err := grant.ParseRule(host); err != nil {
			return fmt.Errorf("allowed_hosts: %w", err)
		}
		m.asked.Net = append(m.asked.Net, api.NetPermission{Rule: host, Reason: "Its Extism manifest lists this host."})
	}
	for folder, guest := range config.Sorted(m.AllowedPaths) {
		folder, readOnly := strings.CutPrefix(folder, "ro:")
		if len(guest) > 255 {
			return fmt.Errorf("allowed_paths: the path %.60q is longer than 255 bytes", guest)
		}
		m.asked.Files = append(m.asked.Files, api.FilePermission{Path: path.Join("/", guest), Write: !readOnly, Reason: "Its Extism manifest puts the folder " + folder + " there."})
	}
	return nil
}

// extismModule returns the module that a plugin's manifest names.
func (p *Project) extismModule(ctx context.Context, pl *Plugin) (wasm []byte, err error) {
	named, source := pl.extism.Wasm[0], pl.Entry.Source
	from, remoteErr := pull.Parse(source)
	switch to, _ := pull.Parse(named.URL); {
	case len(named.Data) > 0:
		wasm = named.Data
	case named.URL != "" && remoteErr == nil && to.IsLocal() && !from.IsLocal():
		return nil, errors.New("a manifest from elsewhere cannot name a module on this machine")
	case named.URL != "":
		var file pull.File
		file, err = p.download(ctx, named.URL, cmp.Or(named.Hash, pl.Entry.SHA256), plugin.MaxModuleBytes)
		wasm = file.Body
	case named.Path != "" && remoteErr != nil:
		pl.Inputs = []string{config.Abs(filepath.Dir(source), named.Path)}
		wasm, err = readRegular(pl.Inputs[0], plugin.MaxModuleBytes)
	default:
		return nil, errors.New(`its module needs "url" or "data", or in a manifest on this machine "path"`)
	}
	if err != nil {
		return nil, fmt.Errorf("its module %.200s: %v", cmp.Or(named.URL, named.Path), err) //nolint:errorlint // it is not the source that is missing
	}
	if hash := run.Hash(wasm); named.Hash != "" && !strings.EqualFold(named.Hash, hash) {
		return nil, fmt.Errorf("the sha256 of its module is %s, not the %.64s that it gives; restore the module, or update the manifest", hash, named.Hash)
	}
	return wasm, nil
}

// extismInputs returns the file that holds the module of a manifest on this machine, if one does.
func (p *Project) extismInputs(source string) []string {
	pl := &Plugin{Entry: config.Plugin{Source: source}}
	if pull.Is(source) || !isExtism(source) || p.readExtism(context.Background(), pl) != nil || pl.extism.Wasm[0].Path == "" {
		return nil
	}
	return []string{config.Abs(filepath.Dir(source), pl.extism.Wasm[0].Path)}
}

// withDefaults returns the user's settings over the manifest's. A module that declares
// its settings gets no others from the manifest.
func (m *extismManifest) withDefaults(given map[string]any, declared []string) map[string]any {
	settings := map[string]any{}
	for key, value := range m.Config {
		if len(declared) == 0 || slices.Contains(declared, key) {
			settings[key] = value
		}
	}
	maps.Copy(settings, given)
	return settings
}

// addAsked adds what the manifest allows to what the module asks for.
func (m *extismManifest) addAsked(to *api.Permissions) {
	for _, n := range m.asked.Net {
		if !slices.ContainsFunc(to.Net, func(own api.NetPermission) bool { return own.Rule == n.Rule }) {
			to.Net = append(to.Net, n)
		}
	}
	for _, f := range m.asked.Files {
		if !slices.ContainsFunc(to.Files, func(own api.FilePermission) bool { return own.Path == f.Path && own.Write == f.Write }) {
			to.Files = append(to.Files, f)
		}
	}
}
