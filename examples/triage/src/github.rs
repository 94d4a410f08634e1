//! The three routes of GitHub's REST API that the agent uses.

use foundry::{Call, Request, Response, Result, Secret, Setting, Value, json};
use serde::{Deserialize, Serialize};

pub const REPO: Setting = Setting::new("repo", "The repository, as OWNER/NAME.").required();
pub const API: Setting = Setting::new("api", "The API's address, for GitHub Enterprise.").default("https://api.github.com");
pub const TOKEN: Secret = Secret::new("GITHUB_TOKEN", &["api.github.com"], "to read and label issues");

const ISSUES_PER_PAGE: usize = 30;
const MAX_LABEL_PAGES: usize = 20;

#[derive(Deserialize, Serialize)]
pub struct Label {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub labels: Vec<Label>,
    /// GitHub lists pull requests among issues, and marks them with this.
    pub pull_request: Option<Value>,
}

pub struct Repo<'a> {
    call: &'a Call<'a>,
    url: String,
    token: String,
}

impl<'a> Repo<'a> {
    pub fn open(call: &'a Call) -> Result<Self> {
        let repo = REPO.get(call);
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..") && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        };
        if !repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
            return Err(format!("the setting repo is {repo:?}, and must be OWNER/NAME").into());
        }
        Ok(Repo {
            call,
            url: format!("{}/repos/{repo}", API.get(call).trim_end_matches('/')),
            token: TOKEN.get(call).ok_or("there is no token; set GITHUB_TOKEN, and grant it for the API's host")?,
        })
    }

    /// Returns a page of open issues, newest first, and whether there is another.
    pub fn issues(&self, page: u32) -> Result<(Vec<Issue>, bool)> {
        let url = format!("{}/issues?state=open&per_page={ISSUES_PER_PAGE}&page={page}", self.url);
        let response = self.send(Request::get(url))?;
        Ok((response.json()?, has_next(&response)))
    }

    pub fn labels(&self) -> Result<Vec<Label>> {
        let mut labels = Vec::new();
        for page in 1..=MAX_LABEL_PAGES {
            let response = self.send(Request::get(format!("{}/labels?per_page=100&page={page}", self.url)))?;
            labels.extend(response.json::<Vec<Label>>()?);
            if !has_next(&response) {
                return Ok(labels);
            }
        }
        Err(format!("the repository has over {} labels", MAX_LABEL_PAGES * 100).into())
    }

    /// Adds labels to an issue, and returns all that it then has.
    pub fn add_labels(&self, issue: u64, labels: &[&str]) -> Result<Vec<Label>> {
        let request = Request::post(format!("{}/issues/{issue}/labels", self.url));
        self.send(request.with_json(json!({"labels": labels}))?)?.json()
    }

    fn send(&self, request: Request) -> Result<Response> {
        let response = self.call.fetch(
            request
                .with_header("Authorization", format!("Bearer {}", self.token))
                .with_header("Accept", "application/vnd.github+json")
                .with_header("User-Agent", "foundry-triage")
                .with_header("X-GitHub-Api-Version", "2022-11-28"),
        )?;
        if response.is_success() {
            return Ok(response);
        }
        let body: Value = response.json().unwrap_or_default();
        let message = body["message"].as_str().unwrap_or("no reason given");
        Err(format!("GitHub answered {}: {message}", response.status).into())
    }
}

fn has_next(response: &Response) -> bool {
    response.header("Link").is_some_and(|links| links.contains(r#"rel="next""#))
}
