//! The fleet's page, at plain `localhost`.
//!
//! Its `assets/` are the same for everyone, and tell nothing. Whatever shows or changes a sandbox is
//! in the [`api`], which only a call that passes the [`guard`] reaches.

mod api;
mod guard;

use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use provision::{Berth, ServeSettings};

use crate::answer::{Answer, HTML, TEXT, answer};
use crate::host::RequestHost;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// The colours and type of every page, which the proxy's notices have too.
pub(crate) const BASE_STYLE: &str = include_str!("assets/base.css");

/// Each file's path, media type and content.
const ASSETS: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("assets/fleet.html")),
    ("/api.js", SCRIPT, include_str!("assets/api.js")),
    ("/base.css", STYLE, BASE_STYLE),
    ("/dialogs.js", SCRIPT, include_str!("assets/dialogs.js")),
    ("/fleet.css", STYLE, include_str!("assets/fleet.css")),
    ("/fleet.js", SCRIPT, include_str!("assets/fleet.js")),
    ("/format.js", SCRIPT, include_str!("assets/format.js")),
    ("/keyboard.js", SCRIPT, include_str!("assets/keyboard.js")),
    ("/row.js", SCRIPT, include_str!("assets/row.js")),
    ("/start", HTML, include_str!("assets/start.html")),
    ("/start.js", SCRIPT, include_str!("assets/start.js")),
    ("/status.js", SCRIPT, include_str!("assets/status.js")),
];

/// Answers the requests for the page's own host.
pub(crate) struct Page {
    berth: Berth,
    settings: ServeSettings,
}

impl Page {
    pub(crate) fn new(berth: Berth, settings: ServeSettings) -> Self {
        Self { berth, settings }
    }

    pub(crate) async fn answer(&self, request: Request<Incoming>, host: &RequestHost) -> Answer {
        let mut response = if request.uri().path().starts_with("/api/") {
            match guard::admit(request.headers(), host, self.settings.token()) {
                Ok(()) => api::answer_call(self.berth.clone(), request).await,
                Err(refusal) => api::failure(refusal.status(), &[refusal.to_string()]),
            }
        } else {
            asset(request.uri().path())
        };
        guard::protect(response.headers_mut());
        response
    }
}

fn asset(wanted: &str) -> Answer {
    match ASSETS.iter().find(|(path, ..)| *path == wanted) {
        Some((_, media_type, content)) => answer(StatusCode::OK, media_type, *content),
        None => answer(StatusCode::NOT_FOUND, TEXT, "there is no such page\n"),
    }
}
