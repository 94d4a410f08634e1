// Package guest is the supervisor: process 1 of a sandbox, which runs its commands
// and relays its connections. It serves HTTP/2 on its standard input and output, so
// it needs no network, and it ends when they close, which ends the whole sandbox.
//
// Importing the package makes a program the supervisor when its first argument is
// [Arg]. It imports only the standard library, so that it can be built from [Source].
package guest

import (
	"embed"
	"time"
)

// Source holds this package, for building it for a container.
//
//go:embed *.go
var Source embed.FS

const (
	// Arg is followed by a [Config] in JSON.
	Arg = "-foundry-sandbox-supervisor"
	// Workspace is where the workspace is mounted.
	Workspace = "/workspace"
	// ProxyPort is the port of the sandbox's loopback at which the host's proxy answers.
	ProxyPort = 3128
	// MaxTunnels is the most connections that are relayed at once, in each direction.
	MaxTunnels = 256
	// SpareThreads is how many threads the supervisor may need beside the commands'.
	SpareThreads = 24
)

// Config is what the supervisor is started with.
type Config struct {
	// User, if it is not zero, is the user and group that the supervisor becomes.
	User int
	// Memory and Processes are the caps that the supervisor has to enforce. Zero
	// leaves one to a cgroup.
	Memory    int64
	Processes int
	// FileSize is the most that one file may hold.
	FileSize int64
	// Output is how much of each of a command's streams is kept.
	Output int
	// Ports of the sandbox's loopback whose connections are for the host to accept.
	Ports []int
}

// The supervisor's routes. Each takes a POST, and names a job or a port in "?n=".
const (
	// RouteReady answers once the supervisor is set up.
	RouteReady = "/ready"
	// RouteRun takes a [Job]. Its header comes when the job has started, and its body,
	// an [Outcome], when it has ended. Dropping the request kills the job.
	RouteRun = "/run"
	// RouteOutput gives the [Outcome] of a running job so far.
	RouteOutput = "/output"
	// RouteStop asks a job's processes to end, and kills those that do not.
	RouteStop = "/stop"
	// RouteListening answers 200 if something listens on a port.
	RouteListening = "/listening"
	// RouteDial is a tunnel to a port.
	RouteDial = "/dial"
	// RouteAccept waits for a connection to one of Config.Ports, and is then its tunnel.
	RouteAccept = "/accept"
)

// Job is a shell command to run.
type Job struct {
	Command, Dir string
	Env          map[string]string
	Stdin        []byte
	// Timeout, if it is not zero, is when the job is killed.
	Timeout time.Duration
	// Background makes the job last until all that it started has ended, not only its shell.
	Background bool
}

// Outcome is what a job has done.
type Outcome struct {
	ExitCode                         int
	Stdout, Stderr                   []byte
	Truncated, TimedOut, OutOfMemory bool
}
