//! The requests that list and inspect objects. Whatever the engine, their answers read as Docker's.

use std::fmt::Display;
use std::time::Duration;

use bollard::models::{
    ContainerInspectResponse, ContainerSummary, ExecInspectResponse, ImageInspect, ImageSummary,
    Network, NetworkInspect, Volume, VolumeListResponse,
};
use hyper::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{BULK_TIMEOUT, Engine, QUERY_TIMEOUT, lenient, podman};
use crate::error::none_if_missing;
use crate::{Error, Labels, Result};

/// What is escaped of a name in a request's path.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/').remove(b':').remove(b'@');

impl Engine {
    /// Inspects a container by name or id; `None` if there is none.
    pub(crate) async fn inspect(&self, id: &str) -> Result<Option<ContainerInspectResponse>> {
        let path = format!("/containers/{}/json", escape(id));
        let mut found =
            self.find(format!("inspect container {id}"), &path, podman::container).await?;
        if let Some(container) = found.as_mut().filter(|_| self.is_podman) {
            self.drop_anonymous_binds(container).await?;
        }
        Ok(found)
    }

    /// Inspects an exec; `None` if there is none.
    pub(crate) async fn inspect_exec(&self, id: &str) -> Result<Option<ExecInspectResponse>> {
        self.find("inspect a command", &format!("/exec/{}/json", escape(id)), podman::exec).await
    }

    /// Inspects an image by name or id; `None` if there is none.
    pub(crate) async fn inspect_image(&self, image: &str) -> Result<Option<ImageInspect>> {
        let path = format!("/images/{}/json", escape(image));
        self.find(format!("inspect image {image}"), &path, podman::image).await
    }

    /// Inspects a volume; `None` if there is none.
    pub(crate) async fn inspect_volume(&self, name: &str) -> Result<Option<Volume>> {
        let path = format!("/volumes/{}", escape(name));
        self.find(format!("inspect volume {name}"), &path, |_| {}).await
    }

    /// Inspects the network `id`, which is called `name`; `None` if there is none.
    pub(crate) async fn inspect_network(
        &self,
        id: &str,
        name: &str,
    ) -> Result<Option<NetworkInspect>> {
        let path = format!("/networks/{}", escape(id));
        self.find(format!("inspect network {name}"), &path, |_| {}).await
    }

    /// The containers that carry `labels`, in any state.
    pub(crate) async fn list_containers(&self, labels: &Labels) -> Result<Vec<ContainerSummary>> {
        let path = format!("/containers/json?all=true&{}", filter(labels));
        let list = || self.get("list containers", QUERY_TIMEOUT, &path, podman::listed_container);
        let mut listed: Vec<ContainerSummary> = match list().await {
            // Podman can fail on one that goes meanwhile.
            Err(error) if error.is_not_found() => list().await?,
            other => other?,
        };
        // Docker 20.10 can go on listing a removed one, without a name, until it restarts.
        listed.retain(|container| container.names.as_ref().is_some_and(|names| !names.is_empty()));
        Ok(listed)
    }

    /// The containers that carry `labels`, each with the size of what it has written.
    pub(crate) async fn measure_containers(
        &self,
        labels: &Labels,
    ) -> Result<Vec<ContainerSummary>> {
        let path = format!("/containers/json?all=true&size=true&{}", filter(labels));
        self.get("measure containers", BULK_TIMEOUT, &path, podman::listed_container).await
    }

    /// The images that carry `labels`.
    pub(crate) async fn images(&self, labels: &Labels) -> Result<Vec<ImageSummary>> {
        let path = format!("/images/json?{}", filter(labels));
        self.get("list images", QUERY_TIMEOUT, &path, podman::image).await
    }

    /// Every image, with those that are only steps of a build.
    pub(crate) async fn images_and_steps(&self) -> Result<Vec<ImageSummary>> {
        self.get("list images", QUERY_TIMEOUT, "/images/json?all=true", podman::image).await
    }

    pub(crate) async fn list_networks(&self, labels: &Labels) -> Result<Vec<Network>> {
        let path = format!("/networks?{}", filter(labels));
        self.get("list networks", QUERY_TIMEOUT, &path, |_| {}).await
    }

    pub(crate) async fn list_volumes(&self, labels: &Labels) -> Result<Vec<Volume>> {
        let path = format!("/volumes?{}", filter(labels));
        let listed: VolumeListResponse =
            self.get("list volumes", QUERY_TIMEOUT, &path, |_| {}).await?;
        Ok(listed.volumes.unwrap_or_default())
    }

    async fn find<T: DeserializeOwned>(
        &self,
        operation: impl Display,
        path: &str,
        from_podman: fn(&mut Value),
    ) -> Result<Option<T>> {
        none_if_missing(self.get(operation, QUERY_TIMEOUT, path, from_podman).await)
    }

    /// Asks for `path`, and reads the answer leniently. `from_podman` first rewords what Podman says
    /// of one object.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        operation: impl Display,
        deadline: Duration,
        path: &str,
        from_podman: fn(&mut Value),
    ) -> Result<T> {
        let operation = operation.to_string();
        let path = format!("/v{}{path}", self.api);
        let text = self.send(&operation, deadline, Method::GET, &path).await?;
        let read = |mut answer: Value| {
            match &mut answer {
                _ if !self.is_podman => {}
                Value::Array(objects) => objects.iter_mut().for_each(from_podman),
                object => from_podman(object),
            }
            lenient::read(answer)
        };
        let unreadable = |error: serde_json::Error| Error::Connection {
            operation,
            reason: format!("its answer cannot be read: {error}"),
        };
        serde_json::from_str(&text).and_then(read).map_err(unreadable)
    }

    /// Makes a request without a body, and returns the text of the answer.
    ///
    /// bollard has no call for that. Its ping returns the text, and is turned into this request on
    /// its way out, so that it travels as all others do.
    pub(super) async fn send(
        &self,
        operation: &str,
        deadline: Duration,
        method: Method,
        path: &str,
    ) -> Result<String> {
        let path: hyper::http::uri::PathAndQuery =
            path.parse().map_err(|error| Error::Invalid(format!("cannot {operation}: {error}")))?;
        let docker = self.docker.clone().with_request_modifier(move |mut request| {
            let mut parts = request.uri().clone().into_parts();
            parts.path_and_query = Some(path.clone());
            if let Ok(uri) = parts.try_into() {
                *request.uri_mut() = uri;
            }
            *request.method_mut() = method.clone();
            request
        });
        self.call(operation, deadline, |_| docker.ping()).await
    }
}

pub(super) fn escape(name: &str) -> impl Display {
    utf8_percent_encode(name, ESCAPED)
}

/// The parameter that selects the objects with `labels`.
pub(super) fn filter(labels: &Labels) -> String {
    let filters = json!(labels.filters().unwrap_or_default()).to_string();
    format!("filters={}", utf8_percent_encode(&filters, NON_ALPHANUMERIC))
}
