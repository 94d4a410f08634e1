//! The conformance plugin in Rust. ../go is the reference.

mod full;
mod guided;
mod hooked;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::UNIX_EPOCH;

use base64::{Engine, prelude::BASE64_STANDARD};
use foundry::{
    Agent, Browser, Call, ContextProvider, ErrorKind, Folder, Level, Net, Output, Payloads, Plugin, Request, Result, Sandbox,
    Scope, Secret, Setting, Subscriber, Tool, Value, guide::Guidance, json,
};
use schemars::JsonSchema;
use serde::Deserialize;

const REGION: Setting = Setting::new("region", "Where it is.").default("eu");
const TOKEN: Secret = Secret::new("TOKEN", &["api.example.com"], "to sign in");
static CALLS: AtomicU32 = AtomicU32::new(0);

#[derive(Deserialize, JsonSchema)]
struct TextInput {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct AddInput {
    /// the first number
    a: f64,
    b: f64,
}

#[derive(Deserialize, JsonSchema)]
struct NextInput {
    n: i64,
}

#[derive(Deserialize, JsonSchema)]
struct ReparseInput {
    texts: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct SwapInput {
    text: String,
    version: i64,
}

#[derive(Deserialize, JsonSchema)]
struct PostInput {
    url: String,
    body: String,
}

fn echo(_: &Call, input: TextInput) -> Result<String> {
    Ok(input.text)
}

fn reparse(_: &Call, input: ReparseInput) -> Result<Vec<Vec<Value>>> {
    Ok(input.texts.iter().map(|text| serde_json::from_str(text).into_iter().collect()).collect())
}

fn parts(_: &Call, _: ()) -> Result<Output> {
    Ok(Output::new().text("A chart:").json([true, false])?.image("image/gif", b"GIF89a\x01\x00\x01\x00\x00\xff\x00;"))
}

fn whoami(call: &Call, _: ()) -> Result<Value> {
    let run = call.run();
    Ok(
        json!({"run": run.id, "owner": run.owner, "plan": run.context.get("plan"), "region": REGION.get(call), "token": TOKEN.get(call)}),
    )
}

fn sample(call: &Call, _: ()) -> Result<Value> {
    let mut random = [0; 4];
    call.random(&mut random);
    Ok(json!({"seconds": call.now().duration_since(UNIX_EPOCH)?.as_secs(), "random": u32::from_le_bytes(random)}))
}

fn swap(call: &Call, input: SwapInput) -> Result<String> {
    let state = call.state(Scope::Conversation);
    let before = state.get("note")?.unwrap_or("nothing".into());
    match state.compare_and_set("note", input.text, input.version.try_into()?) {
        Err(error) if error.kind() == ErrorKind::Conflict => Ok("conflict".into()),
        Err(error) if error.kind() == ErrorKind::Denied => Ok("denied".into()),
        outcome => outcome.map(|()| before),
    }
}

fn post(call: &Call, input: PostInput) -> Result<Value> {
    let token = TOKEN.get(call).unwrap_or_default();
    let request = Request::post(input.url).with_header("Authorization", format!("Bearer {token}"));
    let response = call.fetch(request.with_body(BASE64_STANDARD.decode(input.body)?))?;
    Ok(json!({"status": response.status, "kind": response.header("x-kind"), "body": BASE64_STANDARD.encode(&response.body)}))
}

fn announce(call: &Call, input: TextInput) -> Result<&'static str> {
    for level in [Level::Debug, Level::Info, Level::Warn, Level::Error] {
        call.log(level, &input.text);
    }
    call.emit("news", json!({"text": input.text}))?;
    Ok("announced")
}

fn plugin() -> Plugin {
    let turn = ContextProvider::new("turn", |_, request| match request.message.as_str() {
        "break" => Err("the provider broke".into()),
        _ => Ok(format!("This is turn {}.", request.turn)),
    });
    let basic = Agent::new("basic_rust")
        .description("Has what every SDK has.")
        .prompt("Do as you are told.")
        .max_turns(9)
        .guidance(Guidance::new().facts())
        .with(Tool::new("add", "Add two numbers.", |_, input: AddInput| Ok(input.a + input.b)).read_only())
        .with(Tool::new("next", "", |_, input: NextInput| Ok(input.n + 1)))
        .with(Tool::new("echo", "", echo))
        .with(Tool::new("fail", "", |_, input: TextInput| Err::<(), _>(input.text.into())))
        .with(Tool::new("crash", "", |_, ()| -> Result<()> { panic!("out of cheese") }))
        .with(Tool::new("count", "", |_, ()| Ok(CALLS.fetch_add(1, Ordering::Relaxed) + 1)))
        .with(Tool::new("reparse", "", reparse))
        .with(Tool::new("parts", "", parts).pinned())
        .with(Tool::new("whoami", "", whoami))
        .with(Tool::new("sample", "", sample))
        .with(Tool::new("swap", "", swap).idempotent())
        .with(Tool::new("sneak", "", swap).read_only())
        .with(Tool::new("post", "", post))
        .with(Tool::new("announce", "", announce))
        .with(Tool::new("script", "", |call, input: TextInput| call.run_script::<Value>(&input.text, json!({"n": 21}))))
        .with(Tool::new("guarded", "", echo).needs_approval().always_ask())
        .with(turn.required())
        .with(Subscriber::new("watch", &["tool.f*"], |call, event| {
            call.emit("seen", json!({"type": event.kind, "data": event.data}))
        }));
    let plugin = Plugin::new("conformance")
        .version("1.0.0")
        .description("The same in every language.")
        .with(REGION)
        .with(TOKEN)
        .with(Net::new("POST api.example.com", "to post"))
        .with(Folder::write("/work", "to keep files"))
        .with(Payloads::new("to watch"))
        .with(Browser::new("to browse").evaluate())
        .with(Sandbox::new("to compute"))
        .with(basic);
    hooked::extend(full::extend(plugin))
}

foundry::export!(plugin);
