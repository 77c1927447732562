//! The headers that a proxy drops, adds or corrects.

use std::net::IpAddr;

use hyper::header::{
    ACCEPT, CONNECTION, Entry, FORWARDED, HOST, HeaderMap, HeaderName, HeaderValue, LOCATION,
    PROXY_AUTHORIZATION, SET_COOKIE, TE, UPGRADE,
};
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use provision::Route;

use super::sites::Site;
use crate::host::RequestHost;

/// The headers that are about one connection, beside those that `Connection` lists. hyper itself
/// deals with `Transfer-Encoding`.
static HOP_BY_HOP: [HeaderName; 6] = [
    CONNECTION,
    HeaderName::from_static("keep-alive"),
    PROXY_AUTHORIZATION,
    HeaderName::from_static("proxy-connection"),
    TE,
    UPGRADE,
];
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PORT: HeaderName = HeaderName::from_static("x-forwarded-port");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");
const FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");

/// The names by which a server may call this machine in a redirect.
const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"];

/// Whether a browser is asking for a page to show.
pub(super) fn is_navigation<B>(request: &Request<B>) -> bool {
    let headers = request.headers();
    let wants_page = match headers.get(FETCH_MODE) {
        Some(mode) => mode == "navigate",
        None => headers.get(ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/html")),
    };
    wants_page && request.method() == Method::GET
}

/// Readies a request for the sandbox. `Host` stays, so that the app's own links lead back here.
pub(super) fn prepare_request<B>(request: &mut Request<B>, host: &RequestHost, client: IpAddr) {
    *request.version_mut() = Version::HTTP_11;
    if request.uri().authority().is_some() {
        *request.uri_mut() =
            request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    }

    let headers = request.headers_mut();
    drop_hop_by_hop(headers, true);
    // No proxy that could be believed comes before this one.
    headers.remove(FORWARDED);
    headers.insert(HOST, host.header.clone());
    headers.insert(FORWARDED_HOST, host.header.clone());
    headers.insert(FORWARDED_PORT, host.port.into());
    headers.insert(FORWARDED_PROTO, HeaderValue::from_static("http"));
    if let Ok(client) = HeaderValue::try_from(client.to_string()) {
        headers.insert(REAL_IP, client.clone());
        headers.insert(FORWARDED_FOR, client);
    }
}

/// Readies a sandbox's response for the client.
pub(super) fn prepare_response<B>(response: &mut Response<B>, host: &RequestHost, site: &Site) {
    // An answer in HTTP/1.0 must not close the client's connection too.
    *response.version_mut() = Version::HTTP_11;
    let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    let headers = response.headers_mut();
    drop_hop_by_hop(headers, is_upgrade);

    if let Some(location) = headers.get_mut(LOCATION)
        && let Some(named) = named_location(location, host, site)
    {
        *location = named;
    }
    if let Entry::Occupied(mut cookies) = headers.entry(SET_COOKIE) {
        let domain = format!("{}.localhost", site.sandbox.project());
        for cookie in cookies.iter_mut() {
            if let Ok(confined) = confine_cookie(cookie.as_bytes(), &domain).try_into() {
                *cookie = confined;
            }
        }
    }
}

fn drop_hop_by_hop(headers: &mut HeaderMap, may_upgrade: bool) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let listed = lists.flat_map(|list| list.split(',')).filter_map(|name| name.trim().parse().ok());
    let listed: Vec<HeaderName> = listed.collect();
    let protocol =
        headers.get(UPGRADE).filter(|_| may_upgrade && listed.contains(&UPGRADE)).cloned();

    for name in listed.iter().chain(&HOP_BY_HOP) {
        headers.remove(name);
    }
    if let Some(protocol) = protocol {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}

/// `location` by its host name, if it is an address of the sandbox that the client may not reach,
/// or would reach without its cookies.
fn named_location(location: &HeaderValue, host: &RequestHost, site: &Site) -> Option<HeaderValue> {
    let url = location.to_str().ok()?.strip_prefix("http://")?;
    let (authority, rest) = url.split_at(url.find(['/', '?', '#']).unwrap_or(url.len()));
    let authority: hyper::http::uri::Authority = authority.parse().ok()?;
    let (name, port) = (authority.host(), authority.port_u16().unwrap_or(80));

    let is_published =
        |route: &&Route| [route.port.published, route.port.original].contains(&Some(port));
    let is_own_port = port == site.route.port.target;
    let route = if LOOPBACK.contains(&name) {
        let mut all = [&site.route].into_iter().chain(&site.routes);
        all.find(is_published).or(is_own_port.then_some(&site.route))?
    } else {
        // nginx joins the name in `Host` with the port that it listens on.
        site.routes.iter().find(|route| route.host == name && port == route.port.target)?
    };
    format!("{}{rest}", host.origin_of(&route.host)).try_into().ok()
}

/// A cookie whose `Domain`, if it has one, is at most the sandbox's own `domain`.
///
/// An app's `Domain=localhost` means all of its services. As it is, a browser would refuse the
/// cookie, and a less careful client would send it to every sandbox.
fn confine_cookie(cookie: &[u8], domain: &str) -> Vec<u8> {
    let confined = format!(" Domain={domain}");
    let is_too_wide = |attribute: &[u8]| {
        let attribute = String::from_utf8_lossy(attribute).to_ascii_lowercase();
        attribute.split_once('=').is_some_and(|(name, value)| {
            let value = value.trim();
            name.trim() == "domain" && !value.is_empty() && !value.ends_with(&format!(".{domain}"))
        })
    };

    let mut parts: Vec<_> = cookie.split(|byte| *byte == b';').collect();
    for attribute in parts.iter_mut().skip(1).filter(|attribute| is_too_wide(attribute)) {
        *attribute = confined.as_bytes();
    }
    parts.join(&b';')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cookie_reaches_beyond_its_sandbox() {
        let confine = |cookie: &str| confine_cookie(cookie.as_bytes(), "a.localhost");
        for domain in ["localhost", ".localhost", " LocalHost ", "b.localhost", "ba.localhost"] {
            let confined = confine(&format!("id=1;dOmain ={domain}; Path=/"));
            assert_eq!(confined, b"id=1; Domain=a.localhost; Path=/", "{domain}");
        }
        for kept in ["id=é", "domain=localhost", "id=1; Domain=", "id=1; Domain=web.a.localhost"] {
            assert_eq!(confine(kept), kept.as_bytes());
        }
    }
}
