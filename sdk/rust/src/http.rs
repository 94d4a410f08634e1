use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{Call, Result};

type Headers = BTreeMap<String, Vec<String>>;

/// An HTTP request for [`Call::fetch`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// An `http` or `https` URL.
    pub url: String,
    /// The values of each header.
    pub headers: Headers,
    /// The whole body.
    #[serde(with = "crate::json::bytes")]
    pub body: Vec<u8>,
    timeout_ms: u32,
    pub(crate) manual_redirects: bool,
}

impl Request {
    /// Starts a request.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Request { method: method.into(), url: url.into(), ..Self::default() }
    }

    /// Starts a GET request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// Starts a POST request.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.entry(name.into()).or_default().push(value.into());
        self
    }

    /// Sets the body.
    pub fn with_body(self, body: impl Into<Vec<u8>>) -> Self {
        Request { body: body.into(), ..self }
    }

    /// Sets the body to a value as JSON, and the content type to match unless one is set.
    pub fn with_json(mut self, value: impl Serialize) -> Result<Self> {
        if self.header("Content-Type").is_none() {
            self = self.with_header("Content-Type", "application/json");
        }
        Ok(self.with_body(serde_json::to_vec(&value)?))
    }

    /// Fails the request after this long. The call's own time limit bounds it too.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Request { timeout_ms: timeout.as_millis().max(1).try_into().unwrap_or(u32::MAX), ..self }
    }

    /// Returns a redirect instead of following it.
    pub fn with_manual_redirects(self) -> Self {
        Request { manual_redirects: true, ..self }
    }

    /// Returns the first value of a header, in whatever case it is named.
    pub fn header(&self, name: &str) -> Option<&str> {
        first(&self.headers, name)
    }
}

/// The whole answer to a [`Request`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Where the response came from, after redirects.
    pub url: String,
    /// The values of each header, by canonical names such as `Content-Type`.
    pub headers: Headers,
    /// The whole body.
    #[serde(with = "crate::json::bytes")]
    pub body: Vec<u8>,
}

impl Response {
    /// Makes a response, for a test to answer with.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Response { status, body: body.into(), ..Self::default() }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.entry(name.into()).or_default().push(value.into());
        self
    }

    /// Reports whether the status is from 200 to 299.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Returns the first value of a header, in whatever case it is named.
    pub fn header(&self, name: &str) -> Option<&str> {
        first(&self.headers, name)
    }

    /// Returns the body as text, with U+FFFD for what is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// Reads the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| format!("the response from {} is not the expected JSON: {error}", self.url).into())
    }
}

fn first<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.first().map(String::as_str)
}

impl Call<'_> {
    /// Has the host make an HTTP request. Any status is a response, not an error. An address
    /// that is not granted gives [`Denied`](crate::ErrorKind::Denied), and a response that is too
    /// large gives [`Limit`](crate::ErrorKind::Limit).
    pub fn fetch(&self, request: Request) -> Result<Response> {
        Ok(serde_json::from_value(self.host("http", json!({"request": request}))?)?)
    }
}
