//! What gets through, and what does not.

use std::net::Ipv4Addr;

use egress::{Refusal, Report};

use crate::origin::Origin;
use crate::world::{World, assert_has, exchange};

#[tokio::test]
async fn listed_hosts_are_reached_and_measured() {
    let world = World::new().await;
    // curl trusts only the hosts' authority here, so the proxy has not opened this TLS.
    assert_has(&world.curl("--cacert hosts.pem https://FILES/a").await, "GET /a HTTP");
    let sizes = world.report(|report| match report {
        Report::Closed { destination, sent, received } if destination.port == world.files.port => {
            Some((*sent, *received))
        }
        _ => None,
    });
    assert!(matches!(sizes.await, (100.., 100..)));

    assert_has(&world.curl("http://PLAIN/b http://PLAIN/c?d").await, "GET /c?d HTTP");
    assert_has(&world.curl("--proxytunnel http://PLAIN/e").await, "GET /e HTTP");
    assert!(!world.requests().concat().to_lowercase().contains("proxy"));
}

#[tokio::test]
async fn other_hosts_ports_and_addresses_get_a_reason() {
    let world = World::new().await;
    let port = world.api.port;
    for (host, reason) in [
        ("unlisted.test", format!("unlisted.test:{port} is not among the allowed hosts")),
        ("files.test", format!("files.test:{port} is not among")),
        ("notapi.test", "is not among".into()),
        ("api.test.other.test", "is not among".into()),
        ("127.0.0.1", "an address is never allowed".into()),
        ("[::1]", "an address is never allowed".into()),
    ] {
        for scheme in ["http", "https"] {
            let said = world.curl(&format!("{scheme}://{host}:{port}/")).await;
            assert_has(&said, "403 berth: ");
            assert_has(&said, &reason);
        }
    }
    assert_eq!(world.requests(), [""; 0]);

    let said = world.curl("--location https://FILES/redirect").await;
    assert_has(&said, "berth: unlisted.test is not among the allowed hosts");
}

#[tokio::test]
async fn a_listed_name_of_this_machine_is_refused() {
    let local = Origin::start(None).await;
    let address = format!("localhost:{}", local.port);
    let world = World::with(|policy, _| policy.allow.push(address.parse().unwrap())).await;
    for scheme in ["http", "https"] {
        assert_has(&world.curl(&format!("{scheme}://{address}/")).await, "is not on the internet");
    }
    assert_eq!(local.requests(), [""; 0]);
}

#[tokio::test]
async fn a_connection_serves_no_other_host_than_it_named() {
    let world = World::new().await;
    for to in ["FILES", "API"] {
        for name in ["unlisted.test", "plain.test", "127.0.0.1"] {
            assert!(world.tls(to, name).await.is_err(), "{to} as {name}");
        }
    }
    assert!(matches!(world.refusal().await, Refusal::OtherHost(_)));

    for target in ["https://API/", "http://PLAIN/", "--proxytunnel http://PLAIN/"] {
        let said = world.curl(&format!("-H Host:files.test {target}")).await;
        assert_has(&said, "cannot be used for another host");
    }
    let said = world.curl("--request-target https://files.test/ https://API/").await;
    assert_has(&said, "cannot be used for another host");
    let said =
        exchange(&mut world.tunnel("PLAIN").await, "\0\0\0\x08no protocol\r\n\r\n", "\0").await;
    assert_has(&said, "400");
    assert_eq!(world.requests(), [""; 0]);
}

#[tokio::test]
async fn another_host_inside_tls_that_is_passed_on_changes_no_destination() {
    let world = World::new().await;
    world.curl("-H Host:api.test https://FILES/").await;
    assert_has(&world.files.requests().concat(), "api.test");
    assert_eq!(world.requests().len(), 1);
}

#[tokio::test]
async fn a_host_that_is_down_is_named() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = format!("files.test:{}", socket.local_addr().unwrap().port());
    let world = World::with(|policy, _| policy.allow.push(address.parse().unwrap())).await;
    let said = world.curl(&format!("https://{address}/")).await;
    assert_has(&said, &format!("502 berth: cannot reach {address}: Connection refused"));
}

#[tokio::test]
async fn the_machines_own_proxy_is_used_for_names_without_a_fixed_address() {
    let outer = Origin::start(None).await;
    let world = World::with(|policy, settings| {
        // The resolver refuses a name that starts with a dash, without asking a server.
        policy.allow.push("-far.test".parse().unwrap());
        settings.http_proxy = format!("http://me:word@127.0.0.1:{}", outer.port);
        settings.https_proxy = settings.http_proxy.clone();
    })
    .await;
    for request in ["GET http://-far.test/a HTTP/1.1", "CONNECT -far.test:443 HTTP/1.1"] {
        exchange(&mut world.connect().await, &format!("{request}\r\n\r\n"), "\r\n").await;
        let seen = outer.requests().pop().unwrap();
        assert_eq!(seen.replace(":80/", "/").lines().next(), Some(request));
        assert_has(&seen, "Basic bWU6d29yZA==");
    }

    assert_has(&world.curl("https://FILES/").await, "GET / HTTP");
    assert_eq!(outer.requests().len(), 2);
}
