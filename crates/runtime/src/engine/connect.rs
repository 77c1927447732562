//! Reaches the engine and agrees on an API version.

use std::io;
use std::time::Duration;

use bollard::{API_DEFAULT_VERSION, ClientVersion, Docker};

use super::{BULK, Engine, root_cause};
use crate::endpoint::Address;
use crate::{Endpoint, Error, Result};

const DEADLINE: Duration = Duration::from_secs(20);
const OLDEST_API: ClientVersion = ClientVersion { major_version: 1, minor_version: 41 };

impl Engine {
    /// Connects, and settles on the newest API version that both sides speak.
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let absent = |reason: String| Error::NoEngine { endpoint: endpoint.clone(), reason };
        let explain = |error: &(dyn std::error::Error + 'static)| {
            let cause = root_cause(error);
            match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(io::ErrorKind::PermissionDenied) => {
                    Error::NoPermission { endpoint: endpoint.clone() }
                }
                _ => absent(cause.to_string()),
            }
        };

        // Each call has a deadline of its own, so bollard's must not cut in first.
        let patience = BULK.as_secs() * 2;
        let docker = match &endpoint.0 {
            Address::Unix(path) => {
                // bollard would call a socket in a closed folder missing.
                std::fs::metadata(path).map_err(|error| explain(&error))?;
                Docker::connect_with_unix(path, patience, API_DEFAULT_VERSION)
            }
            Address::Tcp { .. } => {
                Docker::connect_with_http(&endpoint.to_string(), patience, API_DEFAULT_VERSION)
            }
        }
        .map_err(|error| explain(&error))?;

        let about = tokio::time::timeout(DEADLINE, docker.version())
            .await
            .map_err(|_| absent(format!("no answer within {} s", DEADLINE.as_secs())))?
            .map_err(|error| explain(&error))?;
        let version = about.version.unwrap_or_default();
        let newest = parse_version(about.api_version)
            .ok_or_else(|| absent("the answer names no API version".to_owned()))?;
        if newest < OLDEST_API {
            return Err(Error::EngineTooOld { version });
        }
        let oldest = parse_version(about.min_api_version).unwrap_or(OLDEST_API);
        let ours = if oldest > *API_DEFAULT_VERSION { oldest } else { *API_DEFAULT_VERSION };
        let agreed = if newest < ours { newest } else { ours };

        let rootless = about.components.iter().flatten().any(|part| part.name == "rootlesskit");
        Ok(Self { docker: pin(docker, agreed), endpoint: endpoint.clone(), version, rootless })
    }
}

fn parse_version(text: Option<String>) -> Option<ClientVersion> {
    let (major, minor) = text.as_deref()?.split_once('.')?;
    Some(ClientVersion { major_version: major.parse().ok()?, minor_version: minor.parse().ok()? })
}

/// Puts the version in each request's path. bollard 0.21 loses it while joining the URL, and a
/// newer engine would then answer in a format that bollard does not know.
fn pin(docker: Docker, version: ClientVersion) -> Docker {
    docker.with_request_modifier(move |mut request| {
        let mut parts = request.uri().clone().into_parts();
        parts.path_and_query =
            parts.path_and_query.and_then(|path| format!("/v{version}{path}").parse().ok());
        if let Ok(uri) = parts.try_into() {
            *request.uri_mut() = uri;
        }
        request
    })
}
