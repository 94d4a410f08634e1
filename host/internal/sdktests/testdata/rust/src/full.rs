use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

use foundry::{Agent, Call, Hook, HookResult, Plugin, Policy, Result, Ruling, Scope, Skill, Tool, Value, fs, json};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Size {
    Small,
    Large,
}

#[derive(Deserialize, JsonSchema)]
#[allow(dead_code, reason = "the schema is what is tested")]
struct OrderInput {
    /// the cup's size
    size: Size,
    count: Option<u64>,
    note: Option<String>,
    extras: Option<BTreeMap<String, bool>>,
    to: Option<crate::TextInput>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "the schema is what is tested")]
struct Verdict {
    good: bool,
}

fn order(_: &Call, input: OrderInput) -> Result<String> {
    Ok(format!("{} {:?}", input.count.unwrap_or(0), input.size).to_lowercase())
}

fn ledger(call: &Call, _: ()) -> Result<Value> {
    let state = call.state(Scope::Plugin);
    for i in 0..120 {
        state.update(&format!("n{:03}", i % 110), |n: &mut u32| {
            *n += 1;
            Ok(())
        })?;
    }
    state.delete("n109")?;
    state.set("other", 1000)?;
    call.state(Scope::Instance).set("n", 1000)?;
    let entries = state.list::<u32>("n").collect::<Result<Vec<_>>>()?;
    Ok(json!({"keys": entries.len(), "last": entries.last().map(|entry| &entry.key), "first": state.get::<u32>("n000")?}))
}

fn files(_: &Call, _: ()) -> Result<Value> {
    let text = fs::read_to_string("/work/in.txt")?;
    fs::create_dir("/work/out")?;
    fs::write("/work/out/copy.txt", text)?;
    fs::remove_file("/work/in.txt")?;
    let names = fs::list("/work")?;
    assert_eq!(names.last().map(String::as_str), Some("out/"));
    let fails_with = |path, kind| fs::read(path).is_err_and(|error| error.kind() == kind);
    Ok(json!({
        "entries": names.len(),
        "gone": fails_with("/work/in.txt", ErrorKind::NotFound),
        "refused": fails_with("/elsewhere/in.txt", ErrorKind::PermissionDenied) && fails_with("/workshop/in.txt", ErrorKind::PermissionDenied),
    }))
}

fn nap() -> Tool {
    Tool::new("nap", "", |call, ()| {
        let (start, length) = (call.now(), Duration::from_millis(20));
        call.sleep(length);
        Ok(call.now().duration_since(start)? >= length)
    })
}

/// Adds what only the Go and Rust SDKs have.
pub fn extend(plugin: Plugin) -> Plugin {
    let say = Hook::new("say", "Answers or rewrites.", |_, request| {
        Ok(match request.arguments.split_once(' ') {
            Some(("answer", rest)) => HookResult::Answer(rest.into()),
            Some(("rewrite", rest)) => HookResult::Message(rest.into()),
            _ => HookResult::Unchanged,
        })
    });
    let full = Agent::new("full_rust")
        .prompt("Do more.")
        .compaction_prompt("Be brief.")
        .with(Tool::new("order", "", order).needs_approval_if(|_, input: OrderInput| input.count > Some(10)))
        .with(Tool::new("ledger", "", ledger))
        .with(Tool::new("files", "", files))
        .with(nap())
        .with(Agent::new("judge_rust").description("Judges.").prompt("Judge.").with(nap()).output::<Verdict>())
        .with(Skill::new("manners", "How to behave.", "Say please."))
        .with(say)
        .assemble(|call, run| {
            if call.run().context.get("plan").is_some_and(|plan| plan == "free") {
                run.prompt = "Do less.".into();
                run.drop_tool("order");
            }
            Ok(())
        });
    plugin.with(full).with(crate::guided::agent()).with(Policy::new("limits", |_, call| {
        Ok(match (call.tool.as_str(), call.input.unwrap_or_default()["note"].as_str()) {
            ("order", Some("poison")) => Ruling::Deny("not on the menu".into()),
            ("order", Some("gold")) => Ruling::Ask("that is dear".into()),
            _ => Ruling::Allow,
        })
    }))
}
