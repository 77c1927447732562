//! Decides at which of its two addresses a page is opened.
//!
//! Both lead to the sandbox, but the one in the address bar is the page's origin. An API whose
//! allowed origin is hard-coded accepts only the original address. One that has it from a variable
//! which berth has rewritten accepts only the sandbox's own.

use std::time::Duration;

use futures_util::future::join_all;
use hyper::Request;
use hyper::header::{ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

use super::page::Page;
use crate::model::{Result, Status};
use crate::state::{Slot, SlotDir};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// The most ports that are asked. A published range may have thousands.
const ASKED_LIMIT: usize = 32;

/// Whether the app expects `page` at the sandbox's own address. The other `pages` are asked, and
/// where none prefers an origin, it does if one of its variables holds that port. `None` if nothing
/// tells.
pub(super) async fn expects_own_origin(
    slot: &Slot,
    page: &Page,
    pages: &[Page],
    status: &Status,
) -> Result<Option<bool>> {
    let others = pages.iter().filter(|other| other.own_port != page.own_port).take(ASKED_LIMIT);
    let answers = join_all(others.map(|server| prefers_own_origin(server, page))).await;
    if let Some(answer) = answers.into_iter().flatten().next() {
        return Ok(Some(answer));
    }

    let port = format!(":{}", page.own_port);
    let variables = SlotDir::read_env(&slot.dir.variables_file())?;
    let is_in_variable =
        status.isolation.rewrites.iter().any(|rewrite| rewrite.to == page.own_port)
            || variables.values().any(|value| value.contains(&port));
    Ok(is_in_variable.then_some(true))
}

/// `None` unless `server` allows exactly one of the two origins of `page`.
async fn prefers_own_origin(server: &Page, page: &Page) -> Option<bool> {
    let original = page.original_url.as_ref()?;
    let (own, original) = tokio::join!(allows(server, &page.own_url), allows(server, original));
    (own != original).then_some(own)
}

/// Sends the preflight request that a browser would.
async fn allows(server: &Page, origin: &str) -> bool {
    let request = Request::options(&server.own_url)
        .header(ORIGIN, origin)
        .header(ACCESS_CONTROL_REQUEST_METHOD, "GET")
        .body(String::new());
    let Ok(request) = request else { return false };
    let client = Client::builder(TokioExecutor::new()).build_http();
    let Ok(Ok(answer)) = tokio::time::timeout(ANSWER_TIMEOUT, client.request(request)).await else {
        return false;
    };
    answer.headers().get(ACCESS_CONTROL_ALLOW_ORIGIN).is_some_and(|allowed| allowed == origin)
}
