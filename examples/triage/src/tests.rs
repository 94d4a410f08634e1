use foundry::testing::Host;
use foundry::{Request, Response, Value, json};

fn github(request: Request) -> Response {
    if request.header("Authorization") != Some("Bearer right") {
        return Response::new(401, r#"{"message": "Bad credentials"}"#);
    }
    let ok = |body: Value| Response::new(200, body.to_string());
    let first_of_two = |body| ok(body).with_header("Link", r#"<elsewhere>; rel="next""#);
    match request.url.trim_start_matches("https://api.github.com/repos/acme/app/") {
        "labels?per_page=100&page=1" => first_of_two(json!([{"name": "bug"}])),
        "labels?per_page=100&page=2" => ok(json!([{"name": "Docs"}])),
        "issues?state=open&per_page=30&page=1" => first_of_two(json!([
            {"number": 4, "title": "Crash", "body": "é".repeat(2000), "labels": []},
            {"number": 3, "title": "Done", "body": null, "labels": [{"name": "bug"}]},
            {"number": 2, "title": "A patch", "labels": [], "pull_request": {}},
        ])),
        "issues/4/labels" if request.body == br#"{"labels":["Docs"]}"# => ok(json!([{"name": "Docs"}])),
        _ => Response::new(404, r#"{"message": "Not Found"}"#),
    }
}

fn host() -> Host {
    Host::new(super::plugin()).setting("repo", "acme/app").secret("GITHUB_TOKEN", "right").http(github)
}

#[test]
fn only_issues_without_labels_are_listed() {
    let page: Value = host().call("list_issues", json!({})).unwrap().decode().unwrap();
    let issue = json!({"number": 4, "title": "Crash", "body": "é".repeat(1500)});
    assert_eq!(page, json!({"issues": [issue], "nextPage": 2}));
}

#[test]
fn a_label_is_sent_as_the_repository_spells_it() {
    let host = host();
    let done = host.call("label_issue", json!({"number": 4, "labels": ["docs"]})).unwrap();
    assert_eq!(done.to_string(), "#4 now has: Docs");
    assert_eq!(host.events()[0].data, json!({"number": 4, "labels": ["Docs"]}));
}

#[test]
fn each_failure_names_its_cause() {
    for (host, label, cause) in [
        (host(), "urgent", "choose from: bug, Docs"),
        (host().secret("GITHUB_TOKEN", "wrong"), "bug", "401: Bad credentials"),
        (host().setting("repo", "acme/../app"), "bug", "OWNER/NAME"),
        (Host::new(super::plugin()).setting("repo", "acme/app"), "bug", "set GITHUB_TOKEN"),
    ] {
        let error = host.call("label_issue", json!({"number": 4, "labels": [label]})).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(host.events().is_empty());
    }
}
