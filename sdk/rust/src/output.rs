use std::fmt;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Result;

/// A tool's answer in several parts.
///
/// ```
/// # use foundry::Output;
/// # let (rows, chart) = ([1, 2], Vec::new());
/// Output::new().text("Sales by month:").json(rows)?.image("image/png", chart);
/// # Ok::<(), foundry::Error>(())
/// ```
///
/// It displays as its text and JSON parts, a line to each.
// It must not be Serialize, which is how IntoOutput tells it from any other value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// The parts, in order.
    pub content: Vec<Content>,
}

/// One part of an [`Output`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Content {
    Text {
        text: String,
    },
    Json {
        json: Value,
    },
    Image {
        mime_type: String,
        #[serde(with = "crate::json::bytes")]
        data: Vec<u8>,
    },
}

impl Output {
    /// Starts an answer with no parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text, which the model reads as it is.
    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.content.push(Content::Text { text: text.into() });
        self
    }

    /// Adds a value as JSON.
    pub fn json(mut self, value: impl Serialize) -> Result<Self> {
        let mut json = serde_json::to_value(value).map_err(|error| format!("the result cannot be sent as JSON: {error}"))?;
        crate::json::whole_numbers(&mut json);
        self.content.push(Content::Json { json });
        Ok(self)
    }

    /// Adds an image of type image/png, image/jpeg, image/gif or image/webp.
    pub fn image(mut self, mime_type: &str, data: impl Into<Vec<u8>>) -> Self {
        self.content.push(Content::Image { mime_type: mime_type.into(), data: data.into() });
        self
    }

    pub(crate) fn to_wire(&self) -> Value {
        serde_json::json!({"content": self.content})
    }

    /// Reads the first JSON part.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        for part in &self.content {
            if let Content::Json { json } = part {
                return Ok(T::deserialize(json)?);
            }
        }
        Err(format!("the result has no JSON part: {self}").into())
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.content.iter().filter_map(|part| match part {
            Content::Text { text } => Some(text.clone()),
            Content::Json { json } => Some(json.to_string()),
            Content::Image { .. } => None,
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// What a tool may return. A string is text, an [`Output`] is sent as it is, and anything else
/// that serialises is JSON.
pub trait IntoOutput {
    /// Makes the answer.
    fn into_output(self) -> Result<Output>;
}

impl IntoOutput for Output {
    fn into_output(self) -> Result<Output> {
        Ok(self)
    }
}

impl<T: Serialize> IntoOutput for T {
    fn into_output(self) -> Result<Output> {
        let mut output = Output::new().json(self)?;
        if let Content::Json { json: Value::String(text) } = &mut output.content[0] {
            output.content[0] = Content::Text { text: std::mem::take(text) };
        }
        Ok(output)
    }
}
