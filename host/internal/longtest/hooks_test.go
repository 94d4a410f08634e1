package longtest

import "testing"

func TestHookRewritesTheMessageThatIsStored(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	p.ask("lead", "hello /shout there", "--conversation", "c").exits(0)
	equal(t, "the hook that ran", p.events("last", "hook.completed")[0].Data.Name, "shout")
	p.ask("lead", "again", "--conversation", "c").exits(0)
	equal(t, "the messages", said(p.lastRequest(), "user"), "HELLO /SHOUT THERE\nagain")
}

func TestHookAnswersWithNoModel(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	p.ask("lead", "/shout /usr two words /break", "--conversation", "c").answers("<two words /break> in </SHOUT /USR TWO WORDS /BREAK>")
	equal(t, "the requests", len(p.model.Requests()), 0)
	p.ask("lead", "And now?", "--conversation", "c").exits(0)
	contains(t, said(p.lastRequest(), "assistant"), "<two words /break>")
}

func TestFailingHookFailsTheRunAndKeepsItsMessageFromTheModel(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	p.ask("lead", "/break this", "--conversation", "c").exits(1, "the hook /break failed", "the hook is bent")
	p.ask("lead", "Next.", "--conversation", "c").exits(0)
	equal(t, "the messages", said(p.lastRequest(), "user"), "Next.")
}

func TestHookIsNotCalledByAPathOrByAModel(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	const message = "/usr/bin is in and/usr at http://example.com/usr or /usr.d, /usrs, /unknown"
	p.ask("lead", message).answers("[]")
	equal(t, "the message", said(p.lastRequest(), "user"), message)

	p = newProject(t, func(req request) turn {
		if from(req, "lead") && len(req.Messages) == 2 {
			return turn{Text: "/send lead", Calls: round{tell("helper", "/send helper")}}
		}
		return turn{Text: "/send answer"}
	}, setup{})
	p.ask("lead", "Go.").answers("/send answer")
	p.world.expect()
	p.ask("helper", "/send user").answers("user#1")
}

func TestHookThatWasKilledIsNotRunAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	proc := p.begin("lead", "/send held")
	p.world.await("held")
	proc.kill()
	p.run("resume", "last").exits(1, "a hook was interrupted", "POST")
	p.world.expect("held")
}

func TestSkillIsLoadedOnDemandByTheUserOrTheModel(t *testing.T) {
	t.Parallel()
	const instructions = "Count five, seven, five."
	p := newProject(t, obey, setup{})
	p.ask("lead", "A poem.").exits(0)
	contains(t, string(p.lastRequest().Body), "haiku: For short poems.")
	lacks(t, string(p.lastRequest().Body), instructions)

	p.ask("lead", "A poem, /haiku.").exits(0, "Loaded the skill haiku")
	contains(t, said(p.lastRequest(), "user"), instructions, "A poem")

	load := func(name string) string {
		return plan(round{{Name: "load_skill", Arguments: encode(map[string]string{"name": name})}})
	}
	p.ask("lead", load("haiku")).mentions(instructions)
	p.ask("lead", load("sonnet")).mentions("do not fit", "haiku")
	p.ask("helper", load("haiku")).mentions("There is no tool named")
}

func TestSkillsComeFromFoldersByFlagOrConfig(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[agents.writer]\nskills = ['skills']"})
	p.write("skills/one/SKILL.md", "---\nname: review\ndescription: For diffs.\n---\nRead every line.")
	p.write("skills/tidy/SKILL.md", "Sweep up.")
	p.write("extra/SKILL.md", "Add a flourish.")
	p.ask("writer", "/review /tidy /extra", "--skill", "extra", "--skill", "skills/tidy").exits(0)
	contains(t, said(p.lastRequest(), "user"), "Read every line.", "Sweep up.", "Add a flourish.")
	contains(t, string(p.lastRequest().Body), "review: For diffs.")

	p.ask("writer", "Go.", "--skill", "nowhere").exits(2, "no SKILL.md")
	p.write("shout/SKILL.md", "Be loud.")
	p.ask("lead", "Go.", "--skill", "shout").exits(2, `"shout"`, "rename one")
	p.write("skills/tidy/SKILL.md", "---\nname: tidy\n---\n")
	p.ask("writer", "Go.").exits(2, "foundry.toml:", "has no instructions")
}

func TestPolicyDeniesOneToolAndAllowsTheRest(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{crew: "config.rule = 'deny:visit'"})
	p.ask("lead", plan(round{use("visit", "a"), use("echo", "b")}), "--yes").
		answers(`[Error: The policy rules denied the call, so it did not run. It saw <{"text":"a"}>., b]`)
	p.run("summary").mentions("1 allowed, 1 denied (1 policy)")
	p.ask("lead", plan(round{use("pay", "c")})).exits(3, "Every call of this tool needs approval")
	p.world.expect()
}

func TestPolicyAsksEachTime(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{crew: "config.rule = 'ask:visit'"})
	p.ask("lead", plan(round{use("visit", "a"), use("visit", "b")})).exits(3, "is this wise?")
	p.run("approve", "last", "--always").exits(2, "cannot be given for always")
	p.run("approve", "last").exits(3)
	p.run("deny", "last").mentions("a#1", "denied")
	p.world.expect("a")
}

func TestPolicyThatFailsDeniesTheCall(t *testing.T) {
	t.Parallel()
	for verb, want := range map[string]string{"panic": "the rules are torn", "write": "read-only", "mumble": `"decision"`} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, obey, setup{crew: "config.rule = '" + verb + ":visit'"})
			p.ask("lead", plan(round{use("visit", "a"), use("echo", "b")}), "--yes").
				answers("[Error: The policy rules failed, so the call was denied and did not run., b]").exits(0, want)
			p.world.expect()
		})
	}
}

// guarded is a boss whose own plugin has the rule, and whose helper has the crew.
func guarded(rule, more string) setup {
	return setup{rest: `
		[agents.boss]
		plugins = ["guard"]
		subagents = ["helper"]
		[agents.helper]
		plugins = ["crew"]
		[plugins.guard]
		source = "crew.wasm"
		config.rule = "` + rule + "\"\n" + more}
}

func TestParentsPolicyRulesOnSubagentsAndSeesInputOnlyWithAGrant(t *testing.T) {
	t.Parallel()
	message := plan(round{delegate("helper", round{use("visit", "private")})})
	p := newProject(t, obey, guarded("deny:visit", ""))
	p.ask("boss", message).mentions("guard:rules denied", "It saw <>.")
	p.configure(guarded("deny:visit", "payloads = true"))
	p.ask("boss", message).mentions(`It saw <{"text":"private"}>.`)
	p.world.expect()
	p.configure(guarded("ask:visit", ""))
	p.ask("boss", message).exits(3, "is this wise?")
	p.run("approve", "last").answers("[[private#1]]")
}

func TestNoSubagentStartsBesideAnotherWithoutThePolicysLeave(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{crew: "config.rule = 'ask:judge'"})
	p.ask("lead", plan(round{delegate("helper"), tell("judge", "Rate it.")})).exits(3, "? judge needs approval")
	p.run("deny", "last").mentions("[[], Error: The call was denied")
	equal(t, "the judge's requests", len(p.requests("judge")), 0)
}
