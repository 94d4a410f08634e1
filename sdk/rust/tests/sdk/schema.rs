#![allow(dead_code, reason = "the schemas of these types are what is tested")]

use foundry::testing::Host;
use foundry::{Plugin, Tool, json, schema_of};
use schemars::JsonSchema;
use serde::Deserialize;

/// How soon.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Speed {
    Slow,
    /// by tomorrow
    Fast,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "lowercase")]
enum Delivery {
    Post { address: String },
    Mail { to: String },
}

#[test]
fn a_schema_is_plain_closed_and_in_order() {
    /// Not for the model.
    #[derive(JsonSchema)]
    struct Input {
        /// a field with a keyword's name
        title: String,
        format: Option<u8>,
        speed: Option<Speed>,
        #[serde(default)]
        ratios: Vec<Option<f32>>,
    }
    let want = json!({
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "a field with a keyword's name"},
            "format": {"type": "integer", "minimum": 0, "maximum": 255},
            "speed": {"type": "string", "enum": ["slow", "fast"], "description": "How soon.\nfast: by tomorrow"},
            "ratios": {"type": "array", "items": {"type": ["number", "null"]}, "default": []},
        },
        "required": ["title"],
        "additionalProperties": false,
    });
    let got = schema_of::<Input>();
    assert_eq!(got, want);
    assert!(got["properties"].as_object().unwrap().keys().eq(["title", "format", "speed", "ratios"]));
}

#[test]
fn an_object_in_two_halves_is_closed_in_neither() {
    #[derive(JsonSchema)]
    struct Flat {
        id: String,
        #[serde(flatten)]
        delivery: Delivery,
    }
    assert!(!schema_of::<Flat>().to_string().contains("additionalProperties"));
    assert_eq!(schema_of::<Delivery>()["oneOf"][1]["additionalProperties"], false);
}

#[test]
fn a_recursive_type_refers_to_itself() {
    #[derive(JsonSchema)]
    struct Tree {
        children: Vec<Tree>,
    }
    assert_eq!(schema_of::<Tree>()["properties"]["children"]["items"], json!({"$ref": "#"}));
}

#[test]
fn an_input_is_checked_before_the_tool_runs() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Input {
        counts: Vec<u8>,
        speed: Option<Speed>,
        delivery: Option<Delivery>,
    }
    let host = Host::new(Plugin::new("test").with(Tool::new("t", "", |_, input: Input| Ok(input.counts))));
    assert_eq!(host.call("t", json!({"counts": [3.0]})).unwrap().to_string(), "[3]");
    for (input, problem) in [
        (json!([]), "input is not of type object"),
        (json!({}), "input.counts is required"),
        (json!({"counts": [1, 1.5]}), "input.counts[1] is not of type integer"),
        (json!({"counts": [-1]}), "is less than 0"),
        (json!({"counts": [256]}), "is more than 255"),
        (json!({"counts": [], "speed": "warp"}), "input.speed is not one of"),
        (json!({"counts": [], "other": 1}), "input.other is not allowed"),
        (json!({"counts": [], "delivery": {"by": "dove"}}), "invalid input: unknown variant `dove`"),
    ] {
        let error = host.call("t", input).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
