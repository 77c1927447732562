//! Creating with Compose, and seeing what it made.

use std::net::Ipv4Addr;

use runtime::{Compose, ContainerState, Error, MountKind, Protocol, ServicePlan};

use crate::stack::{Stack, engine};
use crate::test_engine::TestEngine;

#[tokio::test]
async fn the_installed_compose_is_accepted() {
    assert_ne!(Compose::new(engine().await.endpoint()).check().await.unwrap(), "");
}

#[tokio::test]
async fn the_inventory_shows_what_was_created() {
    let stack = Stack::create(
        "services:
  app:
    <<: *idle
    ports: ['127.0.0.1:21053:53/udp', '80']
    volumes: [/anonymous, 'data:/data', '.:/source:ro']
volumes: {data: {}}",
    )
    .await;
    let inventory = stack.engine.inventory(&stack.labels).await.unwrap();
    let [app] = &inventory.containers[..] else { panic!("{inventory:?}") };
    assert_eq!((app.service.as_deref(), app.state), (Some("app"), ContainerState::Created));
    assert_eq!(stack.engine.image_id(&app.image).await.unwrap().as_ref(), Some(&app.image_id));
    assert_eq!(stack.engine.image_id(&stack.name).await.unwrap(), None);

    let ports: Vec<_> =
        app.ports.iter().map(|p| (p.host_ip, p.host_port, p.target, p.protocol)).collect();
    let loopback = Some(Ipv4Addr::LOCALHOST.into());
    assert_eq!(ports[0], (loopback, Some(21053), 53, Protocol::Udp));
    // Podman picks a free port as it creates the container, and Docker as it starts it.
    let [_, (_, picked, 80, Protocol::Tcp)] = ports[..] else { panic!("{ports:?}") };
    assert_eq!(picked.is_some(), TestEngine::current().is_podman());
    let mounts: Vec<_> = app.mounts.iter().map(|m| (m.kind, m.anonymous, m.writable)).collect();
    let volume = MountKind::Volume;
    let bind = MountKind::Bind;
    assert_eq!(mounts, [(volume, true, true), (volume, false, true), (bind, false, false)]);
    assert_eq!(app.mounts[1].source, inventory.volumes[0].name);

    let network = &inventory.networks[0];
    assert_eq!(app.networks, [network.name.as_str()]);

    let rival = Stack::write(&format!(
        "services: {{app: *idle}}\nnetworks: {{default: {{ipam: {{config: [subnet: {}]}}}}}}",
        network.subnets[0]
    ))
    .await;
    let overlap = rival.recreate(&[]).await;
    assert!(matches!(overlap, Err(Error::SubnetOverlap { .. })), "{overlap:?}");
}

#[tokio::test]
async fn a_failure_carries_the_words_of_compose() {
    let stack = Stack::write("services: {app: {image: '${IMAGE:?name an image}'}}").await;
    let error = stack.recreate(&[]).await.unwrap_err();
    assert!(error.to_string().contains("name an image"), "{error}");
}

#[tokio::test]
async fn values_arrive_whole_and_a_changed_volume_keeps_its_data() {
    const SECRET: &str = "a$b 'c' \"d\" #e \\f\ng";
    let yaml = "services:
  app: {<<: *idle, network_mode: none, environment: {SECRET: '${SECRET:-}'}, volumes: ['data:/data']}
volumes: {data: {labels: {edition: '${EDITION:-1}'}}}";
    let stack = Stack::running(yaml, &["app"]).await;
    stack.sh("app", "echo kept >/data/row").await;
    stack.recreate(&[("SECRET", SECRET), ("EDITION", "2")]).await.unwrap();
    stack.start([ServicePlan::new("app")]).await;
    assert_eq!(
        stack.sh("app", "cat /data/row; printenv SECRET").await,
        format!("kept\n{SECRET}\n")
    );
}
