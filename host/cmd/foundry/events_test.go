package main_test

import (
	"fmt"
	"testing"
)

func TestEventsPrintsTheJournalFromACursorAndFollowsIt(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.try([]string{"kit.wasm"}, `add {"a":1,"b":2}`)
	end := p.run("events").exits(0).endsWith("run.completed")
	equal(t, "the tools", field(t, "tool", p.run("events", "--run", "last", "--category", "tool").exits(0).events()...), []string{"add", "add"})

	follower := p.start("events", "--follow", "--after", fmt.Sprint(end.Sequence))
	p.try([]string{"kit.wasm"}, `echo {"text":"later"}`)
	follower.stdout.await("run.completed")
	follower.interrupt().exits(130).prints("later").hides(end.RunID)

	p.run("events", "--after", "99999").exits(2).notes("cursor")
	p.run("events", "--after", "soon").exits(2).notes("--after")
	p.run("events", "--conversation", "none").exits(2).notes("no conversation")
}
