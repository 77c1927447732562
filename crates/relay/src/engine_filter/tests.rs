//! What needs no engine. `cli/tests/e2e/watchers.rs` has the rest.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::body::{Body, Framing};
use super::http::Request;
use super::scope::Kind;
use super::*;

/// A sandbox on an engine that does not exist.
fn scope() -> Scope {
    let settings = json!({
        "labels": { "berth.sandbox": "shop-a" },
        "project": "shop-a",
        "main_project": "shop",
        "networks": { "shown": { "edge": "shop-a_edge" }, "shared": ["proxy"] },
        "images": { "app": "shop-a-app", "ghcr.io/shop/api:dev": "shop-a-api" },
    });
    let engine = Engine::new("/nonexistent".into(), mpsc::channel().0);
    Scope { settings: serde_json::from_value(settings).unwrap(), engine }
}

/// The `filters` that the engine would get for a request, or the status of the filter's own answer.
fn filters_sent(method: &str, path: &str, filters: &Value) -> Result<Value, u16> {
    let mut request = Request::new(method, path);
    request.set_parameter("filters", &filters.to_string());
    let mut body = Body::new(&b""[..], Framing::Length(0));
    routes::route(&scope(), &mut request, &mut body).map_err(|reply| reply.status)?;
    Ok(serde_json::from_str(&request.parameter("filters").unwrap()).unwrap())
}

/// All that the filter writes to a client which sends `input` and no more.
fn answers(input: &[u8]) -> String {
    let (mut client, server) = UnixStream::pair().unwrap();
    client.write_all(input).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let _ = connection::serve(&scope(), &server);
    server.shutdown(Shutdown::Write).unwrap();
    let mut output = String::new();
    client.read_to_string(&mut output).unwrap();
    output
}

#[test]
fn a_prune_reaches_only_the_sandbox() {
    let mut request = Request::new("POST", "/networks/prune");
    request.set_parameter("filters", r#"{"label": {"job=1": true}, "until": ["1h"]}"#);
    let limited = filters::for_prune(&scope(), &request, "made").unwrap().parameter("filters");
    assert_eq!(
        serde_json::from_str::<Value>(&limited.unwrap()).unwrap(),
        json!({
            "label": ["berth.hidden.job=1", "berth.sandbox=shop-a", "made"],
            "label!": ["berth.relay"],
            "until": ["1h"],
        })
    );
    for path in ["/containers/prune", "/v1.41/networks/prune", "//volumes/prune/"] {
        let prune = |filters| filters_sent("POST", path, &filters);
        assert_eq!(prune(json!({ "label!": ["keep"] })), Err(403));
        assert_eq!(prune(json!({ "label": 1 })), Err(400));
    }
    for path in ["/v1.41/images/prune", "/build/prune"] {
        assert_eq!(filters_sent("POST", path, &json!({})), Err(200));
    }
}

#[test]
fn a_name_that_the_project_builds_means_the_sandboxs_image() {
    let sent = |line: &str| {
        let head = format!("{line} HTTP/1.1\r\n\r\n");
        let mut request = Request::read(&mut head.as_bytes()).unwrap().unwrap();
        let mut body = Body::new(&b""[..], Framing::Length(0));
        if let Err(reply) = routes::route(&scope(), &mut request, &mut body) {
            return reply.status.to_string();
        }
        let mut head = Vec::new();
        request.write(&mut head).unwrap();
        String::from_utf8(head).unwrap().split(' ').nth(1).unwrap().to_owned()
    };
    for (line, expected) in [
        ("POST /build?t=app%3Alatest&t=other&q=1", "/build?t=shop-a-app&t=other&q=1"),
        ("GET /v1.41/images/docker.io/library/app/json", "/v1.41/images/shop-a-app/json"),
        ("DELETE /images/ghcr.io%2Fshop%2Fapi%3Adev?force=1", "/images/shop-a-api?force=1"),
        ("DELETE /images/app:old", "/images/app:old"),
        ("POST /images/app/tag?repo=app&tag=old", "/images/shop-a-app/tag?repo=app&tag=old"),
        (
            "POST /images/x/tag?repo=ghcr.io/shop/api&tag=dev",
            "/images/x/tag?repo=shop-a-api&tag=latest",
        ),
        ("GET /images/get?names=app&names=x", "/images/get?names=shop-a-app&names=x"),
        ("POST /images/create?fromImage=x&tag=1", "/images/create?fromImage=x&tag=1"),
        ("POST /images/create?fromImage=app&tag=latest", "403"),
        (r#"POST /build?outputs=[{"Type":"image","Attrs":{"name":"x,app"}}]"#, "403"),
        ("POST /images/ghcr.io/shop/api/push?tag=dev", "403"),
    ] {
        assert_eq!(sent(line), expected, "{line}");
    }
    let listed = filters_sent("GET", "/images/json", &json!({ "reference": { "app": true } }));
    assert_eq!(listed, Ok(json!({ "reference": ["shop-a-app"] })));
}

#[test]
fn a_refusal_leaves_the_connection_usable() {
    let output = answers(
        b"POST /swarm/leave HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n\
          POST /volumes/create HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n[]\
          HEAD /_ping HTTP/1.1\r\n\r\n\
          GET /libpod/containers/json HTTP/1.0\r\n\r\n\
          GET /secrets HTTP/1.1\r\n\r\n",
    );
    let statuses: Vec<_> = output.split("HTTP/1.1 ").skip(1).map(|rest| &rest[..3]).collect();
    assert_eq!(statuses, ["403", "100", "400", "502", "403"]);
}

#[test]
fn only_the_sandboxs_events_are_shown() {
    let shown = |kind: &str, id: &str, attributes: Value| {
        let mut event = json!({ "Type": kind, "Actor": { "ID": id, "Attributes": attributes } });
        view::edit_event(&scope(), &[], &mut event).then(|| event["Actor"].take())
    };
    let own = json!({ "berth.sandbox": "shop-a", "berth.hidden.a": "1", "name": "shop-a.job" });
    let as_written = json!({ "berth.sandbox": "shop-a", "a": "1", "name": "job" });
    assert_eq!(shown("container", "1", own).unwrap()["Attributes"], as_written);
    let network = shown("network", "2", json!({ "name": "shop-a_edge" }));
    assert_eq!(network.unwrap()["Attributes"]["name"], "edge");
    assert_eq!(shown("volume", "shop-a.cache", json!({})).unwrap()["ID"], "cache");

    let relay = json!({ "berth.sandbox": "shop-a", "berth.relay": "filter" });
    assert_eq!(shown("container", "3", relay), None);
    let keeper = json!({ "berth.sandbox": "shop-a", "berth.keeper": "x" });
    assert_eq!(shown("container", "3", keeper), None);
    assert_eq!(shown("volume", "shop-a-undo-x-0", json!({})), None);
    assert_eq!(shown("container", "4", json!({ "berth.sandbox": "shop-ab" })), None);
    assert_eq!(shown("network", "5", json!({ "name": "shop-ab_edge" })), None);
    assert_eq!(shown("image", "6", json!({ "berth.sandbox": "shop-a" })), None);
}

#[test]
fn a_hidden_variable_takes_the_place_of_its_mask() {
    let mut variables = vec!["HOST=".into(), "BERTH_HIDDEN_HOST=a=b".into(), "HOSTS=".into()];
    labels::reveal_variables(&mut variables);
    assert_eq!(variables, ["HOSTS=", "HOST=a=b"]);
}

/// JSON of any shape, with the keys that the filter looks for.
fn any_spec() -> impl Strategy<Value = Value> {
    let keys = "HostConfig|Binds|Mounts|Type|Source|VolumeOptions|[Ll]abels|NetworkMode|Links|\
                NetworkingConfig|EndpointsConfig|Aliases|Image|Name|default";
    let text = "volume|default|container:|[/:é]{0,3}".prop_map(Value::from);
    let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), text];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((keys, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_chunked_body_is_read_back_and_nothing_after_it(
        chunks in prop::collection::vec("[0\r\n;a]{1,20}", 0..5),
    ) {
        let mut wire = Vec::new();
        for chunk in &chunks {
            Framing::Chunked.write(chunk.as_bytes(), &mut wire).unwrap();
        }
        Framing::Chunked.finish(&mut wire).unwrap();
        wire.extend(b"next");

        let mut rest = wire.as_slice();
        let content = io::read_to_string(Body::new(&mut rest, Framing::Chunked)).unwrap();
        prop_assert_eq!(content, chunks.concat());
        prop_assert_eq!(rest, b"next");
    }

    #[test]
    fn hidden_labels_are_shown_as_written(
        written in prop::collection::btree_map(
            r"traefik\.enable|berth\.(masks|relay|hidden\.a)|com\.docker\.compose\.oneoff|\PC{0,4}",
            r"\PC{0,4}",
            0..5,
        ),
    ) {
        let scope = scope();
        let mut labels = labels::hide(&scope.settings, Kind::Container, &json!(written));
        prop_assert!(scope.owns(&labels));
        prop_assert_eq!(&labels["traefik.enable"], "false");

        labels::reveal(&scope.settings, &mut labels);
        labels.as_object_mut().unwrap().remove("berth.sandbox");
        prop_assert_eq!(labels, json!(written));
    }

    #[test]
    fn a_new_container_is_the_sandboxs_or_is_refused(spec in any_spec()) {
        let scope = scope();
        let text = spec.to_string();
        let mut body = Body::new(text.as_bytes(), Framing::UntilClose);
        let mut request = Request::new("POST", "/containers/create");
        if let Ok(route) = routes::route(&scope, &mut request, &mut body) {
            prop_assert!(scope.owns(&route.new_body.unwrap()["Labels"]));
        }
    }
}
