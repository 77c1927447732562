//! Connecting, against sockets that the tests own.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use runtime::{Endpoint, Engine, Error, Labels};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::sync::mpsc;

/// What Docker 20.10 goes on listing of a container whose removal has raced with its exit.
const REMOVED_CONTAINER: &str = r#"[{"Id":"198382a33759","Names":[],"State":"removing"}]"#;

pub(crate) fn socket() -> (TempDir, PathBuf, Endpoint) {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("docker.sock");
    let endpoint = Endpoint::parse(&format!("unix://{}", path.display())).unwrap();
    (dir, path, endpoint)
}

/// An engine that speaks `api` and has no objects. Returns the paths asked for.
pub(crate) fn serve(listener: UnixListener, api: &'static str) -> mpsc::UnboundedReceiver<String> {
    let (sender, paths) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = Vec::new();
            stream.read_buf(&mut request).await.unwrap();
            let request = String::from_utf8(request).unwrap();
            let path = request.split([' ', '?']).nth(1).unwrap();
            let body = match path.rsplit('/').next() {
                Some("version") => r#"{"Version":"19.03"}"#,
                _ if path.ends_with("/containers/json") => REMOVED_CONTAINER,
                _ => "[]",
            };
            let _ = sender.send(path.to_owned());
            let answer = format!(
                "HTTP/1.1 200 OK\r\nApi-Version: {api}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    paths
}

#[tokio::test]
async fn a_missing_socket_and_a_dead_one_mean_no_engine() {
    let (_dir, path, endpoint) = socket();
    assert!(matches!(Engine::connect(&endpoint).await, Err(Error::NoEngine { .. })));
    drop(UnixListener::bind(path).unwrap());
    let error = Engine::connect(&endpoint).await.unwrap_err();
    assert!(error.to_string().contains("Connection refused"), "{error}");
    assert!(error.hint().unwrap().contains("start Docker"));
}

#[tokio::test]
async fn a_closed_socket_means_no_permission_except_to_root() {
    let (_dir, path, endpoint) = socket();
    serve(UnixListener::bind(&path).unwrap(), "1.41");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o000)).unwrap();
    let result = Engine::connect(&endpoint).await;
    if rustix::process::geteuid().is_root() {
        assert!(result.is_ok());
    } else {
        assert!(matches!(result, Err(Error::NoPermission { .. })), "{result:?}");
    }
}

#[tokio::test]
async fn an_old_engine_is_refused() {
    let (_dir, path, endpoint) = socket();
    serve(UnixListener::bind(path).unwrap(), "1.40");
    insta::assert_snapshot!(Engine::connect(&endpoint).await.unwrap_err(), @"Docker Engine 19.03 is too old: 20.10 or later is needed");
}

#[tokio::test]
async fn requests_carry_the_agreed_version_and_no_labels_mean_no_removal() {
    let (_dir, path, endpoint) = socket();
    let mut paths = serve(UnixListener::bind(path).unwrap(), "1.43");
    let engine = Engine::connect(&endpoint).await.unwrap();
    assert!(matches!(engine.remove(&Labels::new()).await, Err(Error::Invalid(_))));
    assert!(matches!(engine.stop(&Labels::new()).await, Err(Error::Invalid(_))));
    engine.containers(&Labels::new()).await.unwrap();
    assert_eq!(paths.recv().await.unwrap(), "/_ping");
    assert_eq!(paths.recv().await.unwrap(), "/v1.43/containers/json");
}

#[tokio::test]
async fn a_removed_container_that_is_still_listed_does_not_count() {
    let (_dir, path, endpoint) = socket();
    serve(UnixListener::bind(path).unwrap(), "1.41");
    let engine = Engine::connect(&endpoint).await.unwrap();
    assert_eq!(engine.containers(&Labels::new()).await.unwrap().len(), 0);
}
