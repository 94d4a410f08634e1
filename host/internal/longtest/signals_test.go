//go:build unix

package longtest

import (
	"syscall"
	"testing"
)

func (proc *process) signal(s syscall.Signal) result {
	proc.t.Helper()
	if err := proc.cmd.Process.Signal(s); err != nil {
		proc.t.Fatal(err)
	}
	return proc.wait()
}

func TestCtrlCStopsEverySubagent(t *testing.T) {
	t.Parallel()
	p, proc := busyTree(t)
	proc.signal(syscall.SIGINT).exits(130)
	p.expectBusyTreeStopped()
}

func TestStoppingServerHandsATreeToTheNext(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[server]\nshutdown_timeout = '1ms'"})
	s := p.serve()
	id := s.say("lead", plan(round{delegate("helper", round{use("visit", "held")}, round{use("visit", "after")})}))
	p.world.await("held")
	s.signal(syscall.SIGTERM).exits(0)
	contains(t, p.serve().expect(id, "completed").Output, "outcome unknown", "after#1")
	p.world.expect("held", "after")
}
