//! A request for a sandbox's host name.
//!
//! 1. [`sites`] finds the port behind the name.
//! 2. [`waking`] starts the sandbox if it is parked.
//! 3. [`headers`] readies the request, [`backends`] sends it, and [`headers`] readies the response.
//!
//! Where one of these cannot go on, the client gets a [`notice`].

mod backends;
mod headers;
mod notice;
mod sites;
mod waking;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Either;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use provision::{Berth, RouteState};

use self::backends::{Backends, Outgoing};
use self::notice::Notice;
use self::sites::{Check, Site, Sites};
use self::waking::Waker;
use crate::answer::Answer;
use crate::host::RequestHost;
use crate::server::Reporter;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Passes requests on to the sandboxes.
pub(crate) struct Proxy {
    sites: Sites,
    backends: Backends,
    waker: Waker,
}

impl Proxy {
    pub(crate) fn new(berth: Berth, report: Reporter) -> Self {
        Self { sites: Sites::new(berth), backends: Backends::default(), waker: Waker::new(report) }
    }

    /// Closes idle connections and forgets old answers, for as long as it is polled.
    pub(crate) async fn drop_what_is_unused(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.sites.sweep();
            self.backends.sweep();
            self.waker.sweep();
        }
    }

    pub(crate) async fn answer(
        &self,
        mut request: Request<Incoming>,
        host: &RequestHost,
        client: IpAddr,
    ) -> Answer {
        let is_browser = headers::is_navigation(&request);
        let uri = request.uri().clone();
        let upgrade = hyper::upgrade::on(&mut request);
        headers::prepare_request(&mut request, host, client);

        match self.forward(backends::outgoing(request), host, is_browser).await {
            Ok((mut response, site)) => {
                if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                    tokio::spawn(tunnel(upgrade, hyper::upgrade::on(&mut response)));
                }
                headers::prepare_response(&mut response, host, &site);
                response.map(Either::Left)
            }
            Err(notice) => notice.answer(host, &uri, is_browser),
        }
    }

    async fn forward(
        &self,
        request: Outgoing,
        host: &RequestHost,
        is_browser: bool,
    ) -> Result<(Response<Incoming>, Arc<Site>), Notice> {
        let site = self.open_site(host, Check::Recent, is_browser).await?;
        let failure = match self.backends.send(&site, request).await {
            Ok(response) => return Ok((response, site)),
            Err(failure) => failure,
        };

        // It may have been parked, stopped, moved or removed just now.
        let site = self.open_site(host, Check::Engine, is_browser).await?;
        let failure = match failure.request {
            Some(request) => match self.backends.send(&site, *request).await {
                Ok(response) => return Ok((response, site)),
                Err(failure) => failure.reason,
            },
            None => failure.reason,
        };
        Err(Notice::NoAnswer { site, reason: failure })
    }

    /// The site of `host`, once its service runs. A browser is not kept waiting for that.
    async fn open_site(
        &self,
        host: &RequestHost,
        check: Check,
        is_browser: bool,
    ) -> Result<Arc<Site>, Notice> {
        let mut site = self.sites.find(&host.name, check).await?;
        while site.route.state == RouteState::Parked {
            self.waker.wake(&site.sandbox, is_browser).await?;
            site = self.sites.find(&host.name, Check::Files).await?;
        }
        match site.route.state {
            RouteState::Down(state) => Err(Notice::Down { site, state }),
            _ => Ok(site),
        }
    }
}

/// Passes bytes both ways between two connections that have left HTTP, as for a WebSocket.
async fn tunnel(client: OnUpgrade, backend: OnUpgrade) {
    if let Ok((client, backend)) = tokio::try_join!(client, backend) {
        // The other side learns of a failure as its connection closes.
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(backend))
                .await;
    }
}
