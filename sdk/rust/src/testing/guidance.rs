use serde_json::{Value, json};

use super::Host;
use crate::Result;
use crate::guide::{Answer, ToolChanges, Verdict};

impl Host {
    /// Calls a hook of a form of the run's agent. The kind is `field.filled`, `step.completed`,
    /// `checkpoint` or `form.completed`, and the target is empty for the last.
    pub fn form_hook(&self, kind: &str, form: &str, target: &str, answers: &[Answer]) -> Result<Verdict> {
        let answers = Value::from_iter(answers.iter().filter_map(|answer| Some((answer.field.clone(), answer.value.clone()?))));
        self.guidance_hook(json!({"hook": kind, "form": form, "target": target, "round": 1, "answers": answers}))
    }

    /// Calls a hook of a program of the run's agent, with no progress. The kind is `goal.entered`
    /// or `goal.completed`.
    pub fn goal_hook(&self, kind: &str, program: &str, goal: &str) -> Result<ToolChanges> {
        self.guidance_hook(json!({"hook": kind, "program": program, "target": goal, "goals": {"program": program}}))
    }

    fn guidance_hook<T: serde::de::DeserializeOwned>(&self, mut input: Value) -> Result<T> {
        let run = self.wire_run();
        input["key"] = run.call_id.as_str().into();
        self.dispatch(run, "guidance", &self.run.agent, input, false)
    }
}

/// Names the parts of an agent's guidance, as its assembly is offered them.
pub fn parts(guidance: &Value) -> Vec<String> {
    let named = |list, prefix| super::items(&guidance[list]).map(move |part| format!("{prefix}:{}", super::text(&part["name"])));
    let present = |key: &str| (!guidance[key].is_null()).then(|| key.to_owned());
    named("programs", "goals").chain(present("facts")).chain(named("forms", "form")).chain(present("preparer")).collect()
}
