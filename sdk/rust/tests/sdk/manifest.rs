use foundry::{Agent, Hook, HookResult, Plugin, Skill, Tool, json};

fn constant(value: u32) -> Tool {
    Tool::new("constant", "", move |_, ()| Ok(value))
}

#[test]
fn agents_share_a_clone_or_a_function_that_captures_nothing() {
    let (one, plain) = (constant(1), || Tool::new("plain", "", |_, ()| Ok(0)));
    let agent = |name| Agent::new(name).with(one.clone()).with(plain()).with(plain());
    let plugin = Plugin::new("test").with(agent("a")).with(agent("b"));
    assert_eq!(plugin.manifest()["tools"].as_array().unwrap().len(), 2);
    assert_eq!(plugin.manifest()["agents"][1]["tools"], json!(["constant", "plain"]));
}

#[test]
#[should_panic(expected = r#"the tool "constant" is added twice"#)]
fn two_closures_cannot_share_a_name() {
    Plugin::new("test").with(Agent::new("a").with(constant(1)).with(constant(2)));
}

#[test]
#[should_panic(expected = r#"the hook or skill "x" is added twice"#)]
fn a_hook_and_a_skill_cannot_share_a_name() {
    Plugin::new("test").with(Skill::new("x", "", "Do.")).with(Hook::new("x", "", |_, _| Ok(HookResult::Unchanged)));
}

#[test]
#[should_panic(expected = "models accept only names")]
fn a_tool_needs_a_name_that_models_accept() {
    let _ = Tool::new("two words", "", |_, ()| Ok(0));
}

#[test]
#[should_panic(expected = "its input must be an object")]
fn a_tool_needs_an_object() {
    let _ = Tool::new("t", "", |_, text: String| Ok(text));
}
