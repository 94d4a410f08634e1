use std::time::{Duration, UNIX_EPOCH};

use foundry::guide::{Checkpoint, Field, Form, Guidance, Program, Surface, ToolChanges, Verdict};
use foundry::testing::Host;
use foundry::{
    Agent, Call, ContextProvider, Error, ErrorKind, Hook, HookResult, Level, Plugin, Policy, Result, Ruling, Sandbox, Scope,
    Setting, Subscriber, Tool, Value, json,
};

use crate::empty_host;

fn kind<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

fn visit(call: &Call, scope: Scope) -> Result<u32> {
    call.state(scope).update("visits", |n: &mut u32| {
        *n += 1;
        Ok(())
    })
}

#[test]
fn each_scope_is_shared_as_widely_as_it_says() {
    let mut host = empty_host();
    let visits =
        |host: &Host| [Scope::Conversation, Scope::Instance, Scope::Plugin].map(|s| host.enter(|call| visit(call, s)).unwrap());
    assert_eq!(visits(&host), [1, 1, 1]);
    host.run.conversation_id = "another".into();
    assert_eq!(visits(&host), [1, 2, 2]);
    host.run.instance_id = "another".into();
    assert_eq!(visits(&host), [2, 1, 3]);
}

#[test]
fn an_update_is_repeated_after_a_conflict_but_not_for_ever() {
    empty_host().enter(|call| {
        let state = call.state(Scope::Plugin);
        let updated = state.update("n", |n: &mut u32| {
            *n += 1;
            if *n == 1 { state.set("n", 10) } else { Ok(()) }
        });
        assert_eq!(updated, Ok(11));
        assert_eq!(kind(state.update("n", |_: &mut u32| state.set("n", 0))), Some(ErrorKind::Conflict));
    });
}

#[test]
fn state_keeps_versions_pages_and_limits() {
    empty_host().enter(|call| {
        let state = call.state(Scope::Plugin);
        (0..250).for_each(|i| state.set(&format!("k{i:03}"), i).unwrap());
        state.delete("k000").unwrap();
        state.compare_and_set("k000", 0, 0).unwrap();
        assert_eq!(state.entry::<u32>("k000").unwrap().unwrap().version, 2);
        state.set("l", "not a number").unwrap();
        assert!(state.list::<u32>("k").map(|entry| entry.unwrap().value).eq(0..250));
        assert!(state.get::<u32>("l").unwrap_err().to_string().contains(r#"the state "l": invalid type"#));

        assert_eq!(kind(state.set("", 0)), Some(ErrorKind::Invalid));
        assert_eq!(kind(state.set(&"k".repeat(513), 0)), Some(ErrorKind::Limit));
        assert_eq!(kind(state.set("k", "v".repeat(1 << 20))), Some(ErrorKind::Limit));
    });
}

#[test]
fn a_read_only_call_may_emit_and_log_but_not_write() {
    let tool = Tool::new("t", "", |call, ()| {
        call.log(Level::Warn, 1);
        call.emit("was.here", ())?;
        visit(call, Scope::Plugin)
    });
    let host = Host::new(Plugin::new("shop").with(tool.read_only()));
    assert_eq!(kind(host.call("t", json!({}))), Some(ErrorKind::Denied));
    assert_eq!(host.events()[0].kind, "plugin.shop.was.here");
    assert_eq!(host.logs(), [(Level::Warn, "1".to_owned())]);
}

#[test]
fn events_keep_their_limits() {
    empty_host().enter(|call| {
        assert_eq!(kind(call.emit("Not Words", ())), Some(ErrorKind::Invalid));
        assert_eq!(kind(call.emit("big", "x".repeat(64 << 10))), Some(ErrorKind::Limit));
        assert_eq!((0..2000).take_while(|_| call.emit("many", ()).is_ok()).count(), 1000);
    });
}

#[test]
fn a_subscriber_gets_only_what_it_asks_for() {
    let host =
        Host::new(Plugin::new("test").with(Subscriber::new("s", &["tool.*", "run.failed"], |call, e| call.emit("saw", e.kind))));
    for kind in ["tool.started", "run.started", "run.failed"] {
        host.deliver(&host.event(kind, json!({}))).unwrap();
    }
    assert!(host.events().into_iter().map(|event| event.data).eq(["tool.started", "run.failed"]));
}

#[test]
fn every_kind_of_call_can_be_made() {
    const REGION: Setting = Setting::new("region", "").required();
    let plugin = || {
        Plugin::new("test")
            .with(REGION)
            .with(Tool::raw("t", "", json!({}), |_, input| Ok(input)).needs_approval_if(|_, input: Value| input["n"] == 1))
            .with(ContextProvider::new("p", |call, request| {
                Ok(format!("{} {} {}", REGION.get(call), request.message, request.turn))
            }))
            .with(Hook::new("h", "", |_, r| {
                Ok(if r.arguments.is_empty() { HookResult::Unchanged } else { HookResult::Answer(r.message) })
            }))
            .with(Policy::new("r", |_, call| Ok(if call.tool == "t" { Ruling::Allow } else { Ruling::Deny(call.tool) })))
    };
    assert!(Host::new(plugin()).call("t", json!({})).unwrap_err().to_string().contains(r#""region" is required"#));
    let host = Host::new(plugin()).setting("region", "eu");
    assert_eq!([1, 2].map(|n| host.needs_approval("t", json!({"n": n}))), [Ok(true), Ok(false)]);
    assert_eq!(host.provide("p", "hi", 2).unwrap(), "eu hi 2");
    assert_eq!([host.hook("h", ""), host.hook("h", "x")], [Ok(HookResult::Unchanged), Ok(HookResult::Answer("/h x".into()))]);
    assert_eq!(["t", "u"].map(|tool| host.rule("r", tool, json!({}))), [Ok(Ruling::Allow), Ok(Ruling::Deny("u".into()))]);
}

#[test]
fn an_assembly_may_drop_but_not_add() {
    let tool = |name| Tool::new(name, "", |_, ()| Ok(0));
    let boss = Agent::new("boss").with(tool("own")).with(Agent::new("aide").with(tool("aides")));
    let boss = boss.guidance(Guidance::new().facts().form(Form::new("claim", 1))).assemble(|call, run| {
        match call.run().context["plan"].as_str() {
            Some("free") => run.drop_tool("own"),
            _ => run.tools.push("aides".into()),
        }
        run.drop_guidance(Surface::AllForms);
        Ok(())
    });
    let mut host = Host::new(Plugin::new("test").with(boss).with(tool("common")));
    assert_eq!(host.run.agent, "boss");
    host.run.instance_context.insert("plan".into(), "free".into());
    let run = host.assemble("boss").unwrap();
    assert_eq!((run.tools, run.guidance), (vec!["common".to_owned(), "aide".into()], vec!["facts".to_owned()]));
    host.run.context.insert("plan".into(), "greedy".into());
    assert!(host.assemble("boss").unwrap_err().to_string().contains(r#"added "aides""#));
}

#[test]
fn hooks_of_guidance_are_called_by_name() {
    const AMOUNT: Field<u32> = Field::new("amount");
    let cover =
        Checkpoint::new("cover", &[AMOUNT.id()], |_, event| Ok(Verdict::fail(format!("{:?}", AMOUNT.get(&event.answers)))));
    let program = Program::new("intake", []).on_enter(|_, event| Ok(ToolChanges::default().hide(&event.goal)));
    let guidance = Guidance::new().form(Form::new("claim", 1).checkpoint(cover)).program(program);
    let host = Host::new(Plugin::new("test").with(Agent::new("a").guidance(guidance)));
    assert_eq!(host.form_hook("checkpoint", "claim", "cover", &[AMOUNT.set(7)]), Ok(Verdict::fail("Some(7)")));
    assert_eq!(host.goal_hook("goal.entered", "intake", "open"), Ok(ToolChanges::default().hide("open")));
    assert!(host.form_hook("checkpoint", "claim", "gone", &[]).unwrap_err().to_string().contains("this build has no hook"));
}

#[test]
fn a_script_needs_a_permission_and_a_stand_in() {
    let run = |host: Host| host.enter(|call| call.run_script::<u32>("args.n", json!({"n": 4})));
    let asking = || Host::new(Plugin::new("test").with(Sandbox::new("to test")));
    assert_eq!(kind(run(empty_host())), Some(ErrorKind::Denied));
    assert!(run(asking()).unwrap_err().to_string().contains("Host::operation"));
    assert_eq!(run(asking().operation("script", |data| Ok(data["args"]["n"].clone()))), Ok(4));
}

#[test]
fn time_and_randomness_are_the_same_in_every_run_of_a_test() {
    let draw = |call: &Call| {
        let mut bytes = [0; 11];
        call.random(&mut bytes);
        bytes
    };
    let host = empty_host();
    assert_eq!(host.enter(draw), empty_host().enter(draw));
    assert_ne!(host.enter(draw), host.enter(draw));
    host.set_time(UNIX_EPOCH);
    host.enter(|call| call.sleep(Duration::from_secs(3600)));
    assert_eq!(host.enter(|call| call.now()), UNIX_EPOCH + Duration::from_secs(3600));
}

#[test]
fn an_error_keeps_its_causes() {
    #[derive(Debug)]
    struct Outer(std::fmt::Error);
    impl std::fmt::Display for Outer {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("outer")
        }
    }
    impl std::error::Error for Outer {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }
    assert_eq!(Error::from(Outer(std::fmt::Error)).to_string(), format!("outer: {}", std::fmt::Error));
}
