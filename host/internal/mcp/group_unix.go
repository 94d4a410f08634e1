//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// watchdog ends its own process group when its input closes, which the kernel
// does however Foundry dies. A signal on the parent's death would reach only
// the direct child, which is often a launcher such as npx.
const watchdog = `trap '' TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is a server's process and all that it starts.
type group struct {
	id int
	// leader is nil on a system with no shell.
	leader *exec.Cmd
}

func startInGroup(cmd *exec.Cmd) (*group, error) {
	g, leader := &group{}, exec.Command("/bin/sh", "-c", watchdog)
	leader.Dir, leader.Env, leader.SysProcAttr = "/", []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setpgid: true}
	// The command holds the pipe open until it is waited for.
	if _, err := leader.StdinPipe(); err != nil {
		return nil, err
	}
	if leader.Start() == nil {
		g.id, g.leader = leader.Process.Pid, leader
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	if g.leader == nil {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

// kill waits for the leader last, so that the group's id cannot be another's by then.
func (g *group) kill() {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
	}
	if g.leader != nil {
		_ = g.leader.Wait()
	}
}
