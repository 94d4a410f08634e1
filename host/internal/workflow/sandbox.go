package workflow

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"foundry/host/internal/grant"
	"foundry/scripting/sandbox"
)

func init() {
	sandboxKit.guide = `Run a script that works in a Linux sandbox: it writes files, runs shell commands and keeps servers running. ` +
		`Files in /workspace last for the whole conversation, and create({}) gives the same sandbox each time. You are not root.

const {id} = sandbox.create({});
sandbox.writeFile({id, path: "site/index.html", content: "<h1>Hello</h1>"});
const {exitCode, stdout, stderr} = sandbox.exec({id, command: "ls site"});
sandbox.startService({id, command: "python3 -m http.server 8000 -d site", port: 8000}).url // for the user and your browser`
	sandboxKit.operations = []operation{
		op("sandbox.create", "Start a sandbox, or get the one of that name with its files. Gives {id}.", createSandbox),
		op("sandbox.list", "List this conversation's sandboxes, as [{id, running}].", listSandboxes),
		op("sandbox.close", "End a sandbox's processes. Its files stay, and it starts again when it is used.", closeSandbox),
		op("sandbox.destroy", "End a sandbox and delete its files.", destroySandbox),

		op("sandbox.exec", "Run a shell command. Gives {exitCode, stdout, stderr}, or for one in the background, {name, running}.", sandboxExec),
		op("sandbox.startService", "Start a server, and wait until it listens on the port. Gives {name, port, url}.", startService),
		op("sandbox.services", "List the services and background commands, as [{name, command, running, port?, url?}].", listServices),
		op("sandbox.serviceLogs", "Give the last lines of a service or background command, as {running, exitCode?, stdout, stderr}.", serviceLogs),
		op("sandbox.wait", "Wait for a background command. Gives {running, exitCode?, stdout, stderr}.", waitForService),
		op("sandbox.stopService", "Stop a service or background command, and all that it started.", stopService),

		op("sandbox.writeFile", "Write a file, with any missing folders. Gives {path, size}.", writeSandboxFile),
		op("sandbox.readFile", "Read a file. Gives {path, content}.", readSandboxFile),
		op("sandbox.listFiles", "List a folder. Gives {files: [{path, type, size}], truncated?}.", listSandboxFiles),
		op("sandbox.removeFile", "Remove a file or a folder.", removeSandboxFile),
	}
}

// Limits on the sandboxes of one conversation.
const (
	maxWorkspaces       = 32
	maxRunningSandboxes = 4
)

// sandboxName is also a folder's name, on file systems that ignore case too.
var sandboxName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

type createSandboxInput struct {
	Name string `json:"name,omitempty" jsonschema:"for a second sandbox, apart from the first; the default is main"`
}

type sandboxInput struct {
	ID string `json:"id" jsonschema:"from sandbox.create"`
}

type sandboxState struct {
	ID      string `json:"id"`
	Running bool   `json:"running"`
}

func createSandbox(ctx context.Context, c *call, in createSandboxInput) (sandboxInput, error) {
	id := cmp.Or(in.Name, "main")
	if !sandboxName.MatchString(id) {
		return sandboxInput{}, fmt.Errorf("a sandbox's name is 1 to 64 small letters, digits, dashes and underscores, which %.80q is not", id)
	}
	parent, ids, err := c.workspaces()
	if err != nil {
		return sandboxInput{}, err
	}
	isNew := !slices.Contains(ids, id)
	if isNew && len(ids) >= maxWorkspaces {
		return sandboxInput{}, fmt.Errorf("there are %d sandboxes, which is the most; destroy one first", len(ids))
	}
	if _, err = c.startSandbox(ctx, id, filepath.Join(parent, id)); err != nil && isNew {
		_ = os.Remove(filepath.Join(parent, id))
	}
	return sandboxInput{id}, err
}

func listSandboxes(_ context.Context, c *call, _ struct{}) ([]sandboxState, error) {
	_, ids, err := c.workspaces()
	states := []sandboxState{}
	for _, id := range ids {
		_, ok := running[*box](c.scope, sandboxKey(id))
		states = append(states, sandboxState{id, ok})
	}
	return states, err
}

func closeSandbox(ctx context.Context, c *call, in sandboxInput) (sandboxState, error) {
	_, err := c.endSandbox(ctx, "close", in.ID)
	return sandboxState{ID: in.ID}, err
}

func destroySandbox(ctx context.Context, c *call, in sandboxInput) (sandboxState, error) {
	dir, err := c.endSandbox(ctx, "destroy", in.ID)
	if err == nil {
		err = sandbox.RemoveWorkspace(dir)
	}
	return sandboxState{ID: in.ID}, err
}

func (c *call) endSandbox(ctx context.Context, verb, id string) (dir string, err error) {
	if dir, err = c.workspace(id); err != nil {
		return "", err
	}
	if err := c.intend(ctx, verb+" the sandbox "+id); err != nil {
		return "", err
	}
	c.release(sandboxKey(id))
	return dir, nil
}

func sandboxKey(id string) string { return "sandbox " + id }

// workspaces lists the sandboxes that the conversation has made, in any process.
func (c *call) workspaces() (parent string, ids []string, err error) {
	if parent, err = c.workspaceDir(); err != nil {
		return "", nil, err
	}
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return parent, ids, err
}

func (c *call) workspace(id string) (string, error) {
	parent, ids, err := c.workspaces()
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", fmt.Errorf("there is no sandbox %.80q; get an id from sandbox.create({})", id)
	case !slices.Contains(ids, id):
		return "", fmt.Errorf("there is no sandbox %.80q; the ids are %s", id, strings.Join(ids, ", "))
	}
	return filepath.Join(parent, id), nil
}

// sandbox returns the sandbox with an id, and starts it again if it was closed.
func (c *call) sandbox(ctx context.Context, id string) (*box, error) {
	if b, ok := running[*box](c.scope, sandboxKey(id)); ok {
		return b, nil
	}
	dir, err := c.workspace(id)
	if err != nil {
		return nil, err
	}
	return c.startSandbox(ctx, id, dir)
}

func (c *call) startSandbox(ctx context.Context, id, dir string) (*box, error) {
	return resource(ctx, c, sandboxKey(id), func(life context.Context) (*box, error) {
		others, _ := listSandboxes(ctx, c, struct{}{})
		if others = slices.DeleteFunc(others, func(s sandboxState) bool { return !s.Running }); len(others) >= maxRunningSandboxes {
			return nil, fmt.Errorf("%d sandboxes are running, which is the most; end one with sandbox.close", len(others))
		}
		g := c.Sandbox
		s, err := sandbox.Start(life, sandbox.Options{
			Dir: dir, Backend: g.Backend, Image: g.Image, CacheDir: g.CacheDir, Read: g.Read, Env: g.Env,
			Limits:  sandbox.Limits{Timeout: g.Timeout, Memory: g.MemoryBytes, Processes: g.Processes},
			Network: sandboxNetwork(c.sandboxNet),
		})
		return &box{Sandbox: s}, err
	})
}

// sandboxNetwork holds a sandbox to the rules of a grant.
func sandboxNetwork(r *reach) sandbox.Network {
	return sandbox.Network{
		Check: func(ctx context.Context, method, url string) error {
			return r.note(r.Network.Check(ctx, method, url, grant.Gate{}))
		},
		Tunnel: func(ctx context.Context, hostPort string) error { return r.note(r.Network.Tunnel(ctx, hostPort)) },
		Dial: func(ctx context.Context, hostPort string) (net.Conn, error) {
			conn, err := r.Network.Connect(ctx, hostPort)
			return conn, r.note(err)
		},
		HostPorts: loopbackPorts(r.Network.Rules),
	}
}

// loopbackPorts returns the ports of this machine that rules grant whole.
func loopbackPorts(rules []grant.Rule) (ports []int) {
	for _, rule := range rules {
		_, text, _ := net.SplitHostPort(rule.String())
		port, _ := strconv.Atoi(text)
		if local, err := grant.ParseRule("127.0.0.1:" + text); err == nil && rule.Covers(local) {
			ports = append(ports, port)
		}
	}
	return ports
}
