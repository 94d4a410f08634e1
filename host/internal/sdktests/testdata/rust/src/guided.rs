use foundry::guide::{
    Attestation, Checkpoint, Condition, Evidence, EvidenceKind, Field, Finding, Form, FormEvent, FormStatus, Goal, Guidance,
    Item, ItemStatus, Program, Sharing, Step, Surface, ToolChanges, Verdict,
};
use foundry::{Agent, Call, ErrorKind, Result, Tool, Value, json};

const GREET: Item = Item::new("greet", "Greet");
const PAY: Item = Item::new("pay", "Pay");

const KIND: Field<String> = Field::new("kind");
const AMOUNT: Field<f64> = Field::new("amount");
const REASON: Field<String> = Field::new("reason");

fn tell(call: &Call, event: FormEvent) -> Result<Verdict> {
    call.emit("hook", format!("form {}", event.target)).map(|()| Verdict::default())
}

fn cover(_: &Call, event: FormEvent) -> Result<Verdict> {
    Ok(if AMOUNT.get(&event.answers) > Some(1000.0) {
        Verdict { patch: vec![REASON.clear()], ..Verdict::fail("over the cover") }
    } else {
        Verdict { patch: vec![REASON.set("covered".into())], ..Verdict::default() }
    })
}

fn settle(call: &Call, _: ()) -> Result<Value> {
    let (facts, goals) = (call.facts(), call.goals());
    let first = facts.record(Finding { text: "Paid 5.".into(), source: "the till".into(), ..Finding::default() })?;
    let second = facts.correct(&first, Finding { text: "Paid 6.".into(), value: json!(6), ..Finding::default() })?;
    let payment = Attestation { kind: EvidenceKind::Action, subject: "payment".into(), success: true, ..Attestation::default() };
    let paid = facts.verify(&second, Some(payment))?;
    let found = facts.list("paid").map(|fact| Ok(fact?.text)).collect::<Result<Vec<_>>>()?;
    assert_eq!(facts.get(&paid.id, None)?, paid);

    let before = goals.get()?;
    let end = Goal::new("end", "End", [Item::owned("bye".into(), "Bye".into())]);
    let revised = goals.revise(before.version, "one more", &[before.live(), vec![end]].concat())?;
    let stale = goals.update(before.version, &[GREET.set(ItemStatus::Done, "")]);
    let after = goals.update(revised.version, &[GREET.set(ItemStatus::Declined, "no time"), PAY.done_by(&paid)])?;
    Ok(json!({
        "old": facts.get(&paid.id, Some(1))?.text, "found": found, "value": paid.value, "by": paid.by.kind, "goals": after.goals.len(),
        "conflict": stale.is_err_and(|error| error.kind() == ErrorKind::Conflict), "items": [after.of(&GREET), after.of(&PAY)],
    }))
}

fn file(call: &Call, input: crate::AddInput) -> Result<&'static str> {
    let claim = call.form("claim");
    let state = claim.start(claim.get()?.version, &[])?;
    let state = claim.abandon(state.version, "a false start")?;
    let state = claim.start(state.version, &[AMOUNT.set(input.a), REASON.set("held".into())])?;
    let state = claim.retract(state.version, &[AMOUNT.id()])?;
    let state = claim.redo(claim.undo(state.version)?.version)?;
    claim.answer(state.version, &[KIND.set("theft".into()), AMOUNT.set(input.b)]).map(|_| "filed")
}

fn review(call: &Call, _: ()) -> Result<Value> {
    let state = call.form("claim").get()?;
    let reason = REASON.get(&state.answers()).unwrap_or_default();
    Ok(
        json!({"complete": state.status == FormStatus::Complete, "round": state.round, "reason": reason, "problems": state.problems.len()}),
    )
}

pub fn agent() -> Agent {
    let reason = (REASON.question("Why?").optional())
        .evidence(Evidence { allow_unverified: true, ..Evidence::default() })
        .when(Condition::all([KIND.is(&["theft".into()]), Condition::any([AMOUNT.above(100.0), !AMOUNT.below(0.0)])]));
    let loss = Step::new("loss")
        .title("The loss")
        .ask(KIND.question("Which kind?").on_filled(tell))
        .ask(AMOUNT.question("How much?"))
        .ask(reason)
        .on_complete(tell);
    let claim = Form::new("claim", 2)
        .title("Claim")
        .description("For a loss.")
        .step(loss)
        .checkpoint(Checkpoint::new("cover", &[AMOUNT.id()], cover).when(KIND.is_answered()).blocking())
        .on_complete(tell);

    let pay = PAY.evidence(Evidence { kind: EvidenceKind::Action, subject: "payment".into(), ..Evidence::default() });
    let intake = Program::new("intake", [Goal::new("open", "Open", [GREET.locked(), pay]).locked()])
        .revisable()
        .on_enter(|_, event| Ok(if event.goal == "open" { ToolChanges::default().hide("file") } else { ToolChanges::default() }))
        .on_complete(|call, event| {
            call.emit("hook", format!("goal {} of {}", event.goal, event.progress.program))?;
            Ok(ToolChanges::default().show("file"))
        });

    Agent::new("guided_rust")
        .with(Tool::new("settle", "", settle))
        .with(Tool::new("file", "", file))
        .with(Tool::new("review", "", review).read_only())
        .guidance(Guidance::new().facts().sharing(Sharing::Read).preparer("Be careful.", None).program(intake).form(claim))
        .assemble(|call, run| {
            run.drop_guidance(Surface::Preparation);
            if call.run().context.get("plan").is_some_and(|plan| plan == "free") {
                run.drop_guidance(Surface::Form("claim"));
            }
            Ok(())
        })
}
