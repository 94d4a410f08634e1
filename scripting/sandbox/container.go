package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

const (
	defaultImage = "docker.io/library/node:22-bookworm"
	// supervisorPath is where a container has the supervisor.
	supervisorPath = "/.foundry-supervisor"
	// engineTimeout is how long an engine has to answer a question.
	engineTimeout = 20 * time.Second
)

// engine is Docker or Podman, as it describes itself.
type engine struct {
	name, program string
	// arch is a value of GOARCH.
	arch string
	// rootless says that a container's root is the user who runs it.
	rootless              bool
	capsMemory, capsForks bool
}

func container(ctx context.Context, name string, o Options) (*launch, error) {
	e, err := findEngine(ctx, name)
	if err != nil {
		return nil, err
	}
	supervisor, err := e.buildSupervisor(ctx, o.CacheDir)
	if err != nil {
		return nil, err
	}
	id := "foundry-" + strings.ToLower(rand.Text())
	cmd := exec.Command(e.program, e.runArgs(id, supervisor, o)...)
	detach(cmd)
	l := &launch{cmd: cmd, hint: "check the image, and that the engine can mount this machine's folders"}
	if user, _ := e.user(); user == nobody && os.Getuid() == 0 {
		l.owner = nobody
	}
	l.kill = func() {
		ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
		defer cancel()
		_ = exec.CommandContext(ctx, e.program, "kill", id).Run()
		_ = cmd.Process.Kill()
	}
	return l, nil
}

func findEngine(ctx context.Context, name string) (engine, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		return engine{}, fmt.Errorf("%s is not on PATH; install it", name)
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	var complaints lastBytes
	cmd := exec.CommandContext(ctx, program, "info", "--format", "{{json .}}")
	cmd.Stderr, cmd.WaitDelay = &complaints, time.Second
	output, err := cmd.Output()
	// The first fields are Docker's, and Host is Podman's, which may also be installed as docker.
	var info struct {
		OSType, Architecture, OperatingSystem string
		MemoryLimit, PidsLimit                bool
		SecurityOptions, ServerErrors         []string
		Host                                  struct {
			OS, Arch          string
			CgroupControllers []string
			Security          struct{ Rootless bool }
		}
	}
	_ = json.Unmarshal(output, &info)
	system := cmp.Or(info.OSType, info.Host.OS)
	if err != nil || system == "" {
		reason := cmp.Or(strings.Join(info.ServerErrors, "; "), string(bytes.TrimSpace(complaints)), "no answer to "+name+" info")
		return engine{}, fmt.Errorf("its engine does not answer (%s); start it", reason)
	}
	if system != "linux" {
		return engine{}, fmt.Errorf("it runs %s containers; switch it to Linux containers", system)
	}
	if host := info.Host; host.OS != "" {
		return engine{
			name: Podman, program: program, arch: host.Arch, rootless: host.Security.Rootless,
			capsMemory: slices.Contains(host.CgroupControllers, "memory"), capsForks: slices.Contains(host.CgroupControllers, "pids"),
		}, nil
	}
	return engine{
		name: Docker, program: program, capsMemory: info.MemoryLimit, capsForks: info.PidsLimit,
		arch: cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[info.Architecture], info.Architecture),
		// Docker Desktop for Linux shows the user's files as root's.
		rootless: slices.Contains(info.SecurityOptions, "name=rootless") || runtime.GOOS == "linux" && info.OperatingSystem == "Docker Desktop" && os.Getenv("WSL_DISTRO_NAME") == "",
	}, nil
}

// user returns who a container runs as, so that what it writes belongs to this process's user.
func (e engine) user() (uid, gid int) {
	switch {
	case e.rootless:
		return 0, 0
	case os.Getuid() <= 0: // root, or Windows
		return nobody, nobody
	}
	return os.Getuid(), os.Getgid()
}

// runArgs starts a container that lasts as long as its standard input. The engine closes
// that when the client's is closed or the client dies, and then removes the container.
func (e engine) runArgs(id, supervisor string, o Options) []string {
	uid, gid := e.user()
	scratch := strconv.FormatInt(o.Limits.Memory/4, 10)
	args := []string{
		"run", "--rm", "--interactive", "--name", id, "--label", "foundry.sandbox", "--hostname", "sandbox",
		"--init=false", "--sig-proxy=false", "--no-healthcheck", "--log-driver", "none",
		"--network", "none", "--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--user", fmt.Sprintf("%d:%d", uid, gid),
		"--read-only", "--tmpfs", "/tmp:rw,exec,mode=1777,size=" + scratch, "--shm-size", scratch,
		"--mount", bindMount(o.Dir, guest.Workspace), "--mount", bindMount(supervisor, supervisorPath, "readonly"),
	}
	for _, inside := range slices.Sorted(maps.Keys(o.Read)) {
		args = append(args, "--mount", bindMount(o.Read[inside], inside, "readonly"))
	}
	if e.name == Podman {
		// With SELinux, the other way to let a container at a folder is to relabel the user's files.
		args = append(args, "--http-proxy=false", "--read-only-tmpfs=false", "--security-opt", "label=disable")
	}
	config := o.supervisorConfig()
	if e.capsMemory {
		memory := strconv.FormatInt(o.Limits.Memory, 10)
		args, config.Memory = append(args, "--memory", memory, "--memory-swap", memory), 0
	}
	if e.capsForks {
		args, config.Processes = append(args, "--pids-limit", strconv.Itoa(o.Limits.Processes+guest.SpareThreads)), 0
	}
	settings, _ := json.Marshal(config)
	return append(args, "--entrypoint", supervisorPath, cmp.Or(o.Image, defaultImage), guest.Arg, string(settings))
}

// bindMount returns a value for --mount, which is a line of CSV, so that a comma in a path is no option.
func bindMount(from, to string, options ...string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{append([]string{"type=bind", "source=" + from, "target=" + to}, options...)})
	return strings.TrimSuffix(line.String(), "\n")
}
