// Package app is the wiring: it turns a config and a command line into loaded
// plugins, models, a store and an engine. The command line and package host both
// go through it.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"foundry/host/internal/cache"
	"foundry/host/internal/config"
	"foundry/host/internal/run"
)

// Launch is what the user chose beyond the config. A one-shot run stores it, so
// that another process can take the run up. It is a stored format.
type Launch struct {
	// Dir is the working folder, from which relative paths are read.
	Dir        string `json:"dir"`
	ConfigFile string `json:"configFile,omitempty"`
	// Plugins are keys in the config, or paths.
	Plugins []string `json:"plugins,omitempty"`
	// Model overrides every choice of model, and DefaultModel only the default.
	Model        string `json:"model,omitempty"`
	DefaultModel string `json:"defaultModel,omitempty"`

	// The flags of the same names. They apply to Plugins, or without any to every plugin.
	Set         []string      `json:"set,omitempty"`
	AllowNet    []string      `json:"allowNet,omitempty"`
	AllowRead   []string      `json:"allowRead,omitempty"`
	AllowWrite  []string      `json:"allowWrite,omitempty"`
	Secrets     []string      `json:"secrets,omitempty"`
	CallTimeout time.Duration `json:"callTimeout,omitempty"`
	Payloads    bool          `json:"payloads,omitempty"`
	// Budget applies to the root of every run, and Skills to every agent.
	Budget  []string    `json:"budget,omitempty"`
	Skills  []string    `json:"skills,omitempty"`
	Scripts ScriptFlags `json:"scripts,omitzero"`
	Lenses  bool        `json:"lenses,omitempty"`

	// Consented is what the user granted when asked, by the plugin's identity.
	Consented map[string]config.Grants `json:"consented,omitempty"`
}

// System is what a project takes from its process.
type System struct {
	Getenv func(string) string
	// Progress hears of slow work, such as a build.
	Progress func(message string)
	// DataDir overrides the data folder.
	DataDir string
	// Native holds the tools of an embedding program. It may be nil.
	Native *run.Plugin

	// scratch keeps the journal in the data folder, whatever database the environment names.
	scratch bool
}

// Project is a config, its environment and the modules loaded so far.
type Project struct {
	Launch Launch
	Config *config.File
	// Getenv reads the environment, and behind it .env.
	Getenv  func(string) string
	DataDir string
	// Dev lets a service start without the secrets of its webhooks and deliveries.
	Dev bool

	system      System
	flags       flagGrants
	ignorePins  bool
	forceBuilds bool
	cache       func() (*cache.Cache, error)

	mu     sync.Mutex
	loaded map[string]*Plugin // by identity
	// pinned are builds that runs began with, and that are no longer the current ones.
	pinned map[[2]string]*Plugin
}

// OpenProject reads the config and .env. It loads no plugin and writes nothing.
func OpenProject(launch Launch, system System) (*Project, error) {
	p := &Project{Launch: launch, system: system, loaded: map[string]*Plugin{}, pinned: map[[2]string]*Plugin{}}
	var err error
	if p.flags, err = parseFlags(launch); err != nil {
		return nil, err
	}
	if p.Config, err = config.Load(launch.Dir, launch.ConfigFile); err != nil {
		return nil, err
	}
	if p.Getenv, err = config.LoadEnv(p.home(), system.Getenv); err != nil {
		return nil, err
	}
	p.Launch.ConfigFile = p.Config.Path
	p.Launch.DefaultModel = cmp.Or(launch.DefaultModel, p.Getenv("FOUNDRY_MODEL"))
	switch {
	case system.DataDir != "":
		p.DataDir = config.Abs(launch.Dir, system.DataDir)
	case p.Config.Path != "":
		p.DataDir = filepath.Join(p.home(), ".foundry")
	default:
		p.DataDir = userDir(system.Getenv, "XDG_DATA_HOME", ".local/share", "Library/Application Support", "data")
	}
	p.cache = sync.OnceValues(func() (*cache.Cache, error) {
		if root := p.cacheRoot(); root != "" {
			return cache.Open(root)
		}
		return nil, errors.New("there is no home folder to keep compiled code in; set FOUNDRY_CACHE")
	})
	return p, nil
}

// home is the folder of the config, or the working folder without one.
func (p *Project) home() string {
	if p.Config.Path == "" {
		return p.Launch.Dir
	}
	return filepath.Dir(p.Config.Path)
}

// cacheRoot comes from the real environment alone. A .env that could move the cache
// could have Foundry run native code from a folder that came with a download.
func (p *Project) cacheRoot() string {
	if dir := p.system.Getenv("FOUNDRY_CACHE"); dir != "" {
		return config.Abs(p.Launch.Dir, dir)
	}
	return userDir(p.system.Getenv, "XDG_CACHE_HOME", ".cache", "Library/Caches", "cache")
}

// userDir returns Foundry's folder of one kind for this user, or "" without a home.
func userDir(getenv func(string) string, xdg, unix, mac, windows string) string {
	home := getenv("HOME")
	switch {
	case filepath.IsAbs(getenv(xdg)):
		return filepath.Join(getenv(xdg), "foundry")
	case runtime.GOOS == "windows" && getenv("LOCALAPPDATA") != "":
		return filepath.Join(getenv("LOCALAPPDATA"), "foundry", windows)
	case !filepath.IsAbs(home):
		return ""
	case runtime.GOOS == "darwin":
		return filepath.Join(home, mac, "foundry")
	default:
		return filepath.Join(home, unix, "foundry")
	}
}

// Concurrency is how many runs this process works on at once.
func (p *Project) Concurrency() int { return cmp.Or(p.Config.Server.Concurrency, 64) }

// MaxQueued is how many runs may be queued before a server refuses more.
func (p *Project) MaxQueued() int { return cmp.Or(p.Config.Server.MaxQueued, 1000) }

func (p *Project) progress(format string, args ...any) {
	if p.system.Progress != nil {
		p.system.Progress(fmt.Sprintf(format, args...))
	}
}

// Close frees the loaded modules.
func (p *Project) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, plugin := range p.loaded {
		plugin.Module.Close()
	}
	for _, plugin := range p.pinned {
		plugin.Module.Close()
	}
	clear(p.loaded)
	clear(p.pinned)
}
