//! What a client is told in place of a sandbox's response: a page for a browser, and text for others.
//!
//! A notice has the sandbox's origin, where the sandbox's own scripts can read and press anything.
//! So it never holds the token, and its button is a link to the fleet's origin.

use std::collections::BTreeMap;
use std::sync::Arc;

use hyper::header::{LOCATION, REFRESH};
use hyper::{StatusCode, Uri};
use provision::{Route, SandboxName, ServiceState};

use super::sites::Site;
use crate::answer::{Answer, HTML, TEXT, answer, error_lines};
use crate::host::RequestHost;
use crate::page::BASE_STYLE;

/// `Refresh` would not reload an address that has a fragment.
const RELOAD: &str = "<script>setTimeout(() => location.reload(), 200)</script>\
    <noscript><meta http-equiv=refresh content=1></noscript>";

/// Why a request has no response from its sandbox.
pub(super) enum Notice {
    NoSandbox,
    /// The sandbox has only these names.
    NoService(Vec<Route>),
    /// The name is short for this one.
    Moved(String),
    Waking {
        name: SandboxName,
        services: BTreeMap<String, &'static str>,
    },
    Down {
        site: Arc<Site>,
        state: ServiceState,
    },
    NoAnswer {
        site: Arc<Site>,
        reason: String,
    },
    /// The lines of an error.
    Failed(Vec<String>),
}

impl From<provision::Error> for Notice {
    fn from(error: provision::Error) -> Self {
        Self::Failed(error_lines(&error))
    }
}

impl Notice {
    pub(super) fn answer(&self, host: &RequestHost, uri: &Uri, is_browser: bool) -> Answer {
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let url_at = |name: &str| format!("{}{path}", host.origin_of(name));
        let start_page = format!("{}/start#{}", host.origin_of("localhost"), url_at(&host.name));
        let (status, lines) = self.describe(host);

        let mut response = if is_browser {
            let end = match self {
                Self::Waking { .. } => RELOAD.to_owned(),
                Self::Down { .. } => {
                    format!(r#"<a class=button href="{}">Start</a>"#, escape(&start_page))
                }
                _ => String::new(),
            };
            answer(status, HTML, page(&lines, &end))
        } else {
            answer(status, TEXT, lines.join("\n") + "\n")
        };

        let header = match self {
            Self::Moved(name) => Some((LOCATION, url_at(name))),
            // Going there at once saves a click. It starts nothing.
            Self::Down { state: ServiceState::Stopped, .. } if is_browser => {
                Some((REFRESH, format!("0; url={start_page}")))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(header.and_then(|(name, value)| Some((name, value.try_into().ok()?))));
        response
    }

    /// The status, and a heading with the lines below it.
    fn describe(&self, host: &RequestHost) -> (StatusCode, Vec<String>) {
        let subject =
            |site: &Site| format!("`{}` of `{}`", site.route.port.service, site.sandbox.name());
        let command = |words: &str, site: &Site| {
            format!("berth {words} --sandbox {}", site.sandbox.project())
        };
        let under = |heading: String, lines: Vec<String>| [vec![heading], lines].concat();
        match self {
            Self::NoSandbox => (
                StatusCode::NOT_FOUND,
                vec![
                    format!("No sandbox is called {}", host.name),
                    "list them: berth ls --all".to_owned(),
                ],
            ),
            Self::NoService(routes) => {
                let urls = routes.iter().map(|route| host.origin_of(&route.host));
                (
                    StatusCode::NOT_FOUND,
                    under(format!("No service is called {}", host.name), urls.collect()),
                )
            }
            Self::Moved(name) => {
                (StatusCode::TEMPORARY_REDIRECT, vec![format!("This is short for {name}")])
            }
            Self::Waking { name, services } => {
                let lines = services.iter().map(|(service, word)| format!("{service}: {word}"));
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    under(format!("Waking `{name}`…"), lines.collect()),
                )
            }
            Self::Down { site, state } => {
                let words = if *state == ServiceState::Untrusted { "trust" } else { "up" };
                let hint = format!("run: {}", command(words, site));
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    vec![format!("{} is not running ({state})", subject(site)), hint],
                )
            }
            Self::NoAnswer { site, reason } => {
                let hint = format!("see its log: {}", command("logs", site));
                (
                    StatusCode::BAD_GATEWAY,
                    vec![format!("{} does not answer", subject(site)), reason.clone(), hint],
                )
            }
            Self::Failed(lines) => (
                StatusCode::SERVICE_UNAVAILABLE,
                under("The sandbox is not available".to_owned(), lines.clone()),
            ),
        }
    }
}

/// A page whose heading is the first of `lines`, and whose markup ends with `end`.
fn page(lines: &[String], end: &str) -> String {
    let mut lines = lines.iter().map(|line| escape(line));
    let heading = lines.next().unwrap_or_default();
    let text = lines.collect::<Vec<_>>().join("\n");
    format!(
        "<!doctype html><html lang=en><meta name=viewport content='width=device-width'>\
         <link rel=icon href='data:,'><title>{heading}</title><style>{BASE_STYLE}</style>\
         <main class=notice><h1>{heading}</h1><pre>{text}</pre>{end}</main>"
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
