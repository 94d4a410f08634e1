package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

// The values of Options.Backend.
const (
	Bubblewrap = "bubblewrap"
	Docker     = "docker"
	Podman     = "podman"
)

// Options describe a sandbox. Only Dir is needed.
type Options struct {
	// Dir is the workspace, which commands see as /workspace. It is made if it is
	// missing, and stays when the sandbox is closed. It must hold nothing but the
	// sandbox's work: when this process is root, it is given to the user nobody.
	Dir string
	// Backend is [Bubblewrap], [Docker] or [Podman]. If it is empty, the first of them
	// that answers is used; with an Image, the first container engine.
	Backend string
	// Image is what a container starts from. It needs /bin/sh. The default is node:22-bookworm.
	Image string
	// CacheDir keeps the supervisor that is built for containers. The default is in
	// the user's cache folder.
	CacheDir string
	// Read maps paths in the sandbox to folders of the host, which it may read.
	Read map[string]string
	// Env is added to each command's environment.
	Env     map[string]string
	Limits  Limits
	Network Network
}

// Limits cap what a sandbox uses. A field that is zero takes its default.
type Limits struct {
	// Timeout is the longest that [Sandbox.Exec] lets a command run: 5 minutes.
	Timeout time.Duration
	// Output is how many bytes of each of a command's streams are kept: 256 KiB.
	Output int
	// Memory is how many bytes all processes may hold: 2 GiB.
	Memory int64
	// Processes is how many processes and threads there may be: 512.
	Processes int
	// FileSize is how many bytes one file may hold: 4 GiB.
	FileSize int64
}

const (
	minMemory    = 64 << 20
	minProcesses = 8
)

func (o Options) complete() (Options, error) {
	l := &o.Limits
	l.Timeout = cmp.Or(l.Timeout, 5*time.Minute)
	l.Output = cmp.Or(l.Output, 256<<10)
	l.Memory = cmp.Or(l.Memory, 2<<30)
	l.Processes = cmp.Or(l.Processes, 512)
	l.FileSize = cmp.Or(l.FileSize, 4<<30)
	switch {
	case o.Dir == "":
		return o, errors.New("a sandbox needs a folder for its workspace")
	case l.Timeout < 0 || l.Output < 0 || l.FileSize < 0:
		return o, errors.New("a sandbox's limits cannot be negative")
	case l.Memory < minMemory:
		return o, fmt.Errorf("a sandbox needs at least %d MiB of memory", minMemory>>20)
	case l.Processes < minProcesses:
		return o, fmt.Errorf("a sandbox needs at least %d processes", minProcesses)
	case o.Backend == Bubblewrap && o.Image != "":
		return o, fmt.Errorf("bubblewrap runs this machine's programs, not the image %q; drop the image, or choose docker or podman", o.Image)
	case strings.HasPrefix(o.Image, "-"):
		return o, fmt.Errorf("%q is not the name of an image", o.Image)
	}
	if err := checkEnv(o.Env); err != nil {
		return o, err
	}
	var err error
	if o.Network, err = o.Network.complete(); err != nil {
		return o, err
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return o, err
	}
	o.Read = maps.Clone(o.Read)
	for inside, dir := range o.Read {
		if !path.IsAbs(inside) || path.Clean(inside) != inside || inside == "/" || strings.ContainsRune(inside, 0) {
			return o, fmt.Errorf("the sandbox cannot have a folder at %q; give a path such as /opt/tools", inside)
		}
		// A command could put a link in the place of a mount point in its workspace.
		if strings.HasPrefix(inside+"/", guest.Workspace+"/") {
			return o, fmt.Errorf("the sandbox cannot have a folder at %s, which is in its workspace; give a path such as /opt/tools", inside)
		}
		if o.Read[inside], err = filepath.Abs(dir); err != nil {
			return o, err
		}
		if _, err := os.Stat(dir); err != nil {
			return o, fmt.Errorf("the sandbox's folder %s: %w", inside, err)
		}
	}
	return o, nil
}

const maxEnvBytes = 100_000

func checkEnv(env map[string]string) error {
	size := 0
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf("%.40q cannot be an environment variable: its name is empty or has an =, or it holds a NUL", name)
		}
		size += len(name) + len(value)
	}
	if size > maxEnvBytes {
		return fmt.Errorf("the environment has %d bytes, and the most is %d; put the data in a file", size, maxEnvBytes)
	}
	return nil
}

// supervisorConfig leaves memory and processes to the supervisor. A back end that
// has a cgroup for them clears them.
func (o Options) supervisorConfig() guest.Config {
	return guest.Config{
		Memory: o.Limits.Memory, Processes: o.Limits.Processes, FileSize: o.Limits.FileSize,
		Output: o.Limits.Output, Ports: o.Network.relayed(),
	}
}

// nobody is who commands run as when this process is root, whom no limit would bind.
const nobody = 65534
