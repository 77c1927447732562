//! Removal by label.

use std::fs;

use runtime::data::Location;
use runtime::{CreateOptions, Error, Labels, ServicePlan};

use crate::stack::{BASE, Stack, docker, remove_with_images};
use crate::test_engine::TestEngine;

#[tokio::test]
async fn everything_of_a_stack_goes_and_nothing_else() {
    let yaml = "services:
  app: {<<: *idle, environment: {EDITION: '${EDITION:-1}'}, volumes: [/anonymous, 'data:/data']}
volumes: {data: {}}";
    let stack = Stack::running(yaml, &["app"]).await;
    stack.recreate(&[("EDITION", "2")]).await.unwrap();
    stack.start([ServicePlan::new("app")]).await;
    let before = stack.engine.inventory(&stack.labels).await.unwrap();
    let inherited = &before.containers[0].mounts[0].source;

    let neighbour =
        Stack::running("services: {app: {<<: *idle, network_mode: bridge}}", &["app"]).await;
    let guest = neighbour.container("app").await.id;
    docker(&["network", "connect", &before.networks[0].name, &guest]).unwrap();

    stack.engine.remove(&stack.labels).await.unwrap();
    assert!(stack.engine.inventory(&stack.labels).await.unwrap().is_empty());
    assert!(docker(&["volume", "inspect", inherited]).is_err());
    assert_eq!(neighbour.sh("app", "echo alive").await, "alive\n");
}

#[tokio::test]
async fn a_volume_that_a_stranger_uses_is_reported() {
    let stack =
        Stack::create("services: {app: {<<: *job, volumes: ['data:/data']}}\nvolumes: {data: {}}")
            .await;
    let _stranger = Stack::create(&format!(
        "services: {{app: {{<<: *job, volumes: ['data:/data']}}}}
volumes: {{data: {{external: true, name: {}_data}}}}",
        stack.name
    ))
    .await;
    let error = stack.engine.remove(&stack.labels).await.unwrap_err();
    assert!(matches!(error, Error::Leftovers { .. }));
    assert!(error.to_string().contains(&format!("{}_data", stack.name)), "{error}");
}

#[tokio::test]
async fn own_images_go_and_their_layers_stay_as_cache() {
    let yaml = "services:
  app:
    network_mode: none
    command: [cat, /stamp]
    build:
      context: .
      network: none
      labels: ['z.owner=${COMPOSE_PROJECT_NAME}', 'com.docker.compose.project=${COMPOSE_PROJECT_NAME}']";
    let first = Stack::write(yaml).await;
    let second = Stack::write(yaml).await;
    let dockerfile = format!("FROM {BASE}\nRUN cat /proc/sys/kernel/random/uuid >/stamp\n");
    let stamp = async |stack: &Stack| {
        fs::write(stack.dir.path().join("Dockerfile"), &dockerfile).unwrap();
        let build = CreateOptions::default().build(true);
        stack.compose.create(&stack.project, &build, |_| {}).await.unwrap();
        docker(&["start", "--attach", &stack.container("app").await.id]).unwrap()
    };
    let images_of = |stack: &Stack| {
        docker(&[
            "images",
            "--all",
            "--quiet",
            "--filter",
            &format!("label=z.owner={}", stack.name),
        ])
    };

    let built = stamp(&first).await;
    assert_ne!(images_of(&first).unwrap(), "");
    remove_with_images(&first.engine, &first.labels, &first.name).await;
    assert_eq!(images_of(&first).unwrap(), "");
    assert_eq!(stamp(&second).await, built);

    let own = format!("{}-app", second.name);
    let kept = format!("kept-{}", second.name);
    docker(&["tag", &own, &kept]).unwrap();
    remove_with_images(&second.engine, &second.labels, &second.name).await;
    assert_eq!(second.engine.image_id(&own).await.unwrap(), None);
    docker(&["rmi", &kept]).unwrap();
}

#[tokio::test]
async fn an_image_is_built_from_a_folder() {
    let stack = Stack::write("").await;
    fs::write(stack.dir.path().join("Dockerfile"), format!("FROM {BASE}\n")).unwrap();
    // Podman's builder expands variables in labels.
    let dollar = if TestEngine::current().is_podman() { "" } else { "$" };
    let labels = Labels::new().with("owner", format!("{dollar}{}", stack.name));
    stack.compose.build_image(stack.dir.path(), &stack.name, &labels, |_| {}).await.unwrap();
    assert!(stack.engine.image_id(&stack.name).await.unwrap().is_some());
    remove_with_images(&stack.engine, &labels, &stack.name).await;
    assert_eq!(stack.engine.image_id(&stack.name).await.unwrap(), None);
}

#[tokio::test]
async fn files_that_a_container_wrote_are_removed_and_links_are_not_followed() {
    let yaml = "services: {app: {<<: *idle, network_mode: none, volumes: ['./dätä dir:/data']}}";
    let stack = Stack::write(yaml).await;
    let (folder, outside) =
        (stack.dir.path().join("dätä dir"), stack.dir.path().join("compose.yaml"));
    fs::create_dir(&folder).unwrap();
    stack.recreate(&[]).await.unwrap();
    stack.start([ServicePlan::new("app")]).await;
    let script = "cd /data; mkdir -p a/b .c ..d; touch a/b/f ./-rf; ln -s .. up; chmod 0 a/b";
    stack.sh("app", script).await;
    stack.engine.stop(&stack.labels).await.unwrap();

    let storage = stack.engine.storage(&stack.labels, [&stack.name, BASE]).unwrap();
    storage.empty(&[Location::folder(&folder)]).await.unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert!(outside.exists());
    assert_eq!(stack.engine.containers(&stack.labels).await.unwrap().len(), 1);
}
