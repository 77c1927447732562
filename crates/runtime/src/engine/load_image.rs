//! Makes an image of one layer, without a builder or a registry.
//!
//! It is sent as `docker save` would write it. `docker import` would be shorter, but Podman reads
//! that request's settings in another way, and would lose the labels and the entry point.

use std::io;
use std::time::SystemTime;

use bollard::models::ImageConfig;
use bollard::query_parameters::ImportImageOptions;
use futures_util::TryStreamExt;
use serde_json::json;

use super::{CHANGE_TIMEOUT, Engine};
use crate::Result;
use crate::digest::sha256_hex;

impl Engine {
    /// Makes an image of `programs`, each a name at its root and the content. Returns its id.
    pub(crate) async fn load_image(
        &self,
        programs: &[(&str, &[u8])],
        config: ImageConfig,
    ) -> Result<String> {
        let load = async |docker: &bollard::Docker| {
            let architecture = docker.version().await?.arch.unwrap_or_default();
            let body = bollard::body_full(saved_image(programs, &config, &architecture)?.into());
            let options = ImportImageOptions { quiet: true, ..Default::default() };
            let messages: Vec<_> = docker.import_image(options, body, None).try_collect().await?;
            // Each engine has its own words before the id.
            let text: String = messages.into_iter().filter_map(|message| message.stream).collect();
            let id = text.split_whitespace().next_back().map(str::to_owned);
            Ok(id.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?)
        };
        self.call("load an image", CHANGE_TIMEOUT, load).await
    }
}

/// The image's archive. Its layer is the same for the same programs, so an engine stores it once.
fn saved_image(
    programs: &[(&str, &[u8])],
    config: &ImageConfig,
    architecture: &str,
) -> io::Result<Vec<u8>> {
    let layer = tar_of(programs)?;
    let image = json!({
        "architecture": architecture,
        "os": "linux",
        "created": humantime::format_rfc3339(SystemTime::now()).to_string(),
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256_hex(&layer))]},
    });
    let manifest = json!([{"Config": "image.json", "Layers": ["layer.tar"]}]);
    tar_of(&[
        ("layer.tar", &layer),
        ("image.json", image.to_string().as_bytes()),
        ("manifest.json", manifest.to_string().as_bytes()),
    ])
}

fn tar_of(files: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o555);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, *content)?;
    }
    archive.into_inner()
}
