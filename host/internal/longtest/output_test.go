package longtest

import "testing"

func TestStandardOutputIsJustTheCheckedJSON(t *testing.T) {
	t.Parallel()
	const want = `{"score":9007199254740993,"note":"a } and <b>"}`
	answers := []string{
		want, " \n" + want + "\n",
		"```json\n{\n  \"score\": 9007199254740993,\n  \"note\": \"a } and <b>\"\n}\n```",
		"```\n" + want + "\n```", "Here it is: " + want + " Anything {else}?", "For {this}:\n```json\n" + want + "\n```",
	}
	p := newProject(t, inTurn(answers...), setup{})
	for range answers {
		p.ask("judge", "Rate it.").answers(want)
	}
	equal(t, "the requests", len(p.model.Requests()), len(answers))
	contains(t, said(p.lastRequest(), "system"), "You are the judge.", `"score"`)
}

func TestCharactersThatATerminalMustNotSeeLeaveTheJSONAsItWas(t *testing.T) {
	t.Parallel()
	const note = "a\u202eb\u009bc\U000e0041d\x7f\x1b"
	p := newProject(t, inTurn(encode(map[string]any{"score": 1, "note": note})), setup{})
	equal(t, "the note", decode[struct{ Note string }](t, p.ask("judge", "Rate it.").exits(0).stdout).Note, note)
}

func TestModelIsToldWhatIsWrongWithItsAnswerAndCorrectsIt(t *testing.T) {
	t.Parallel()
	p := newProject(t, inTurn("Quite good.", `{"score":"high"}`, `{"score":7}`), setup{})
	p.ask("judge", "Rate it.").answers(`{"score":7}`)
	contains(t, said(p.lastRequest(), "user"), "it holds no JSON object", "score: ", `"integer"`)
	equal(t, "the rejections", len(p.events("last", "output.rejected")), 2)
}

func TestAnswerThatNeverFitsFailsTheRunAndPrintsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, inTurn(`{"note":"no score"}`), setup{})
	r := p.ask("judge", "Rate it.").exits(1, "does not fit the agent's output schema", `"score"`)
	equal(t, "standard output", r.stdout, "")
	equal(t, "the requests", len(p.model.Requests()), 3)
	lacks(t, r.stderr, "arguments")
}

func TestSubagentsAnswerIsCheckedForItsParent(t *testing.T) {
	t.Parallel()
	judge := inTurn("Fine.", "```json\n{\"score\": 3}\n```")
	p := newProject(t, func(req request) turn {
		if from(req, "judge") {
			return judge(req)
		}
		return obey(req)
	}, setup{})
	p.ask("lead", plan(round{tell("judge", "Rate it.")})).answers(`[{"score":3}]`)
}

func TestOutputSchemaComesFromTheConfigOrAFile(t *testing.T) {
	t.Parallel()
	const schema = `{"required":["ok"]}`
	p := newProject(t, inTurn("42", `{}`, `{"ok":true}`), setup{rest: "[agents.inline]\noutput_schema = '" + schema + "'\n[agents.filed]\noutput_schema = 'ok.json'"})
	p.write("ok.json", "\ufeff"+schema+"\r\n")
	p.ask("inline", "Go.").answers(`{"ok":true}`).exits(0, "not an object")
	p.ask("filed", "Go.").answers(`{"ok":true}`)
	contains(t, said(p.lastRequest(), "system"), schema)

	p.write("ok.json", `{"type":"array"}`)
	lacks(t, p.ask("filed", "Go.").exits(2, "foundry.toml:", `its type is "array"`).stderr, "tool")
}
