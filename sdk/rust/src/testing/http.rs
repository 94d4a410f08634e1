use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Host, strings, text};
use crate::ErrorKind::{Denied, Failed, Invalid};
use crate::{Request, Response, Result};

const MAX_REDIRECTS: usize = 10;

pub fn placeholder(secret: &str) -> String {
    format!("FOUNDRY_SECRET_{secret}_END")
}

/// Answers a request, and checks each redirect as a request of its own.
pub fn fetch(host: &Host, mut request: Request, read_only: bool) -> Result<Response> {
    request.method = if request.method.is_empty() { "GET".into() } else { request.method.to_uppercase() };
    for _ in 0..=MAX_REDIRECTS {
        let method = request.method.as_str();
        let url =
            Url::parse(&request.url).ok_or_else(|| Invalid.because(format!("{:?} is not an http or https URL", request.url)))?;
        if read_only && !["GET", "HEAD", "OPTIONS"].contains(&method) {
            return Err(Denied.because(format!("a read-only call cannot make a {method} request")));
        }
        if !host.asked("net").any(|net| covers(text(&net["rule"]), method, &url)) {
            return Err(
                Denied.because(format!("the plugin does not ask for {method} {}{}; give it a Net", url.authority, url.path))
            );
        }
        let Some(server) = &host.server else {
            return Err(Denied.because(format!("{} is not granted; answer for it with Host::http", url.authority)));
        };
        let response = server(with_secrets(host, &request, &url));
        let redirects = matches!(response.status, 301..=303 | 307 | 308) && !request.manual_redirects;
        let Some(location) = response.header("Location").filter(|_| redirects) else {
            return Ok(Response { url: request.url, ..response });
        };
        request.url = url.join(location);
        if response.status <= 303 && request.method != "HEAD" {
            (request.method, request.body) = ("GET".into(), Vec::new());
        }
    }
    Err(Failed.because(format!("stopped after {MAX_REDIRECTS} redirects")))
}

/// Returns a request as the server gets it, with values for placeholders.
fn with_secrets(host: &Host, request: &Request, url: &Url) -> Request {
    let mut sent = request.clone();
    for secret in host.asked("secrets").filter(|secret| strings(&secret["hosts"]).any(|rule| covers(rule, &request.method, url)))
    {
        let Some(value) = host.secrets.get(text(&secret["name"])) else { continue };
        let placeholder = placeholder(text(&secret["name"]));
        let escape =
            |b: u8| if b.is_ascii_alphanumeric() || b"-_.~".contains(&b) { char::from(b).into() } else { format!("%{b:02X}") };
        sent.url = sent.url.replace(&placeholder, &value.bytes().map(escape).collect::<String>());
        let reveal = |bytes: &[u8]| str::from_utf8(bytes).map_or(bytes.to_vec(), |text| text.replace(&placeholder, value).into());
        sent.body = reveal(&sent.body);
        for header in sent.headers.values_mut().flatten() {
            *header = match header.strip_prefix("Basic ").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()) {
                Some(credentials) => format!("Basic {}", BASE64_STANDARD.encode(reveal(&credentials))),
                None => header.replace(&placeholder, value),
            };
        }
    }
    sent
}

/// Reports whether a rule, `[METHOD,... ]HOST[:PORT][/PATH]`, covers a request. It compares names
/// only: it knows no address ranges, and refuses no private host.
fn covers(rule: &str, method: &str, url: &Url) -> bool {
    let fields: Vec<_> = rule.split([' ', ',']).filter(|field| !field.is_empty()).collect();
    let Some((place, methods)) = fields.split_last() else { return false };
    let mut wanted = place.trim_end_matches('/').split('/');
    let (wanted_host, wanted_port) = host_and_port(wanted.next().unwrap_or_default());
    let (host, port) = host_and_port(url.authority);
    let port = port.unwrap_or(if url.scheme == "http" { "80" } else { "443" });
    let mut segments = url.path.split('/').skip(1);

    (methods.is_empty() || methods.iter().any(|allowed| allowed.eq_ignore_ascii_case(method)))
        && wanted_host.strip_prefix('*').map_or(wanted_host == host, |suffix| host.ends_with(suffix))
        && wanted_port.map_or(port == "80" || port == "443", |wanted| wanted == port)
        && wanted.all(|wanted| segments.next().is_some_and(|segment| wanted == "*" || wanted == segment))
}

fn host_and_port(authority: &str) -> (String, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host.to_lowercase(), Some(port)),
        _ => (authority.to_lowercase(), None),
    }
}

struct Url<'a> {
    scheme: &'a str,
    authority: &'a str,
    path: &'a str,
}

impl<'a> Url<'a> {
    fn parse(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split(['?', '#']).next()?.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        (matches!(scheme, "http" | "https") && !authority.is_empty()).then_some(Url { scheme, authority, path })
    }

    fn join(&self, location: &str) -> String {
        let Url { scheme, authority, path } = self;
        if Url::parse(location).is_some() {
            location.into()
        } else if location.starts_with("//") {
            format!("{scheme}:{location}")
        } else if location.starts_with('/') {
            format!("{scheme}://{authority}{location}")
        } else {
            format!("{scheme}://{authority}{}/{location}", path.rsplit_once('/').map_or("", |(folder, _)| folder))
        }
    }
}
