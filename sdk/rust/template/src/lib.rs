use foundry::{Agent, Call, Plugin, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct AddInput {
    /// the first number
    a: f64,
    /// the second number
    b: f64,
}

fn add(_: &Call, input: AddInput) -> Result<f64> {
    Ok(input.a + input.b)
}

fn plugin() -> Plugin {
    let agent = Agent::new("__NAME__")
        .prompt("Help with sums. Add with the tool, never in your head.")
        .with(Tool::new("add", "Add two numbers.", add).read_only());
    Plugin::new("__NAME__")
        .version(env!("CARGO_PKG_VERSION"))
        .description("Adds numbers.")
        .with(agent)
}

foundry::export!(plugin);

#[cfg(test)]
mod tests {
    use foundry::{json, testing::Host};

    #[test]
    fn add_gives_the_sum() {
        let host = Host::new(super::plugin());
        let sum = host.call("add", json!({"a": 2, "b": 3})).unwrap();
        assert_eq!(sum.to_string(), "5");
    }

    #[test]
    fn add_needs_both_numbers() {
        let host = Host::new(super::plugin());
        assert!(host.call("add", json!({"a": 2})).is_err());
    }
}
