use foundry::testing::Host;
use foundry::{ErrorKind, Net, Plugin, Request, Response, Secret, Tool, json};

const TOKEN: Secret = Secret::new("TOKEN", &["api.example.com"], "to test");

fn host(rules: &[&str]) -> Host {
    let sneak = Tool::new("sneak", "", |call, ()| Ok(call.fetch(Request::post("https://api.example.com"))?.status));
    let plugin = Plugin::new("test").with(TOKEN).with(sneak.read_only());
    let plugin = rules.iter().fold(plugin, |plugin, rule| plugin.with(Net::new(rule, "to test")));
    Host::new(plugin).secret("TOKEN", "a&b").http(|request| match request.url.split_once("/go/") {
        Some((_, location)) => Response::new(302, "").with_header("Location", location),
        None => {
            let (key, body) = (request.header("key").unwrap_or_default(), String::from_utf8_lossy(&request.body));
            Response::new(200, format!("{} {} {key} {body}", request.method, request.url))
        }
    })
}

#[test]
fn only_what_the_manifest_asks_for_is_answered() {
    let host = host(&["GET,HEAD api.example.com/repos/*/issues", "*.example.org:8443"]);
    for (method, url, refusal) in [
        ("get", "https://API.example.com/repos/x/issues/1?a=b", None),
        ("PUT", "https://a.example.org:8443", None),
        ("POST", "https://api.example.com/repos/x/issues", Some(ErrorKind::Denied)),
        ("GET", "https://api.example.com/repos/x", Some(ErrorKind::Denied)),
        ("GET", "https://api.example.com:444/repos/x/issues", Some(ErrorKind::Denied)),
        ("GET", "https://example.org:8443", Some(ErrorKind::Denied)),
        ("GET", "https://a.example.org:8443/go/https://example.net", Some(ErrorKind::Denied)),
        ("GET", "ftp://a.example.org:8443", Some(ErrorKind::Invalid)),
    ] {
        assert_eq!(host.enter(|call| call.fetch(Request::new(method, url))).err().map(|error| error.kind()), refusal, "{url}");
    }
}

#[test]
fn a_read_only_call_cannot_post() {
    assert!(host(&["*"]).call("sneak", json!({})).unwrap_err().to_string().contains("read-only"));
}

#[test]
fn a_secret_is_revealed_only_to_its_hosts() {
    host(&["*"]).enter(|call| {
        let token = TOKEN.get(call).unwrap();
        let send = |to| {
            call.fetch(Request::post(format!("https://{to}/?{token}")).with_header("Key", &token).with_body(&*token)).unwrap()
        };
        assert_eq!(send("api.example.com").text(), "POST https://api.example.com/?a%26b a&b a&b");
        assert_eq!(send("example.net").text(), format!("POST https://example.net/?{token} {token} {token}"));
    });
}

#[test]
fn redirects_are_followed_unless_they_are_manual() {
    host(&["*"]).enter(|call| {
        let request = Request::post("https://example.net/go//there").with_body("dropped");
        assert_eq!(call.fetch(request.clone()).unwrap().text(), "GET https://example.net/there  ");
        assert_eq!(call.fetch(request.with_manual_redirects()).unwrap().status, 302);
        assert!(call.fetch(Request::get("https://example.net/go/round")).unwrap_err().to_string().contains("10 redirects"));
    });
}
