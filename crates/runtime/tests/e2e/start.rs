//! Starting, starting again, and stopping.

use std::net::TcpListener;
use std::time::Duration;

use futures_util::TryStreamExt;
use runtime::Condition::{Completed, Healthy, Started};
use runtime::{ContainerState, Failure, Health, LogOptions, Phase, ServicePlan, StartEvent};

use crate::stack::{Stack, docker, split};
use crate::test_engine::TestEngine;

fn service(name: &str) -> ServicePlan {
    ServicePlan::new(name)
}

async fn log(stack: &Stack, service: &str) -> String {
    let chunks = stack.engine.logs(&stack.container(service).await.id, LogOptions::default());
    String::from_utf8(split(chunks.try_collect().await.unwrap()).0).unwrap()
}

#[tokio::test]
async fn a_migration_waits_for_the_real_postgres_but_not_for_the_engine() {
    // berth's probes use up no try, but Podman's own first one comes right at the start.
    let retries = 1 + u8::from(TestEngine::current().is_podman());
    let stack = Stack::create(&format!(
        "services:
  db:
    image: berth-example/postgres
    environment: {{POSTGRES_PASSWORD: secret}}
    healthcheck: {{test: pg_isready -U postgres, interval: 1h, retries: {retries}}}
  migrate:
    image: berth-example/postgres
    environment: {{PGPASSWORD: secret}}
    entrypoint: [psql, -h, db, -U, postgres, -c, 'create table item ()']",
    ))
    .await;
    let plan = stack.plan([service("db"), service("migrate").after("db", Healthy)]);
    let plan = plan.service(service("absent").after("migrate", Completed));
    let mut phases = Vec::new();
    let record = |event: runtime::StartEvent| {
        if event.service == "migrate" {
            phases.push(event.phase);
        }
    };
    stack.engine.start(&plan, record).await.unwrap();
    let waiting = Phase::Waiting(vec!["db".to_owned()]);
    assert_eq!(phases, [waiting, Phase::Starting, Phase::Probing, Phase::Completed]);
    assert_eq!(log(&stack, "migrate").await, "CREATE TABLE\n");
    // On a busy machine, Podman's first try can come late enough to pass.
    let health = stack.container("db").await.health;
    assert!(health == Some(Health::Starting) || TestEngine::current().is_podman(), "{health:?}");
}

#[tokio::test]
async fn a_check_that_passes_before_the_port_listens_does_not_count() {
    let stack = Stack::create(
        "services:
  db:
    <<: *idle
    expose: [80]
    command: [sh, -c, 'httpd -p 127.0.0.1:80; sleep 2; busybox killall httpd; sleep 0.2; exec httpd -f -p 80']
    healthcheck: {test: [CMD, 'true'], interval: 300ms}
  portless: {<<: *idle, network_mode: none, healthcheck: {test: [CMD, 'true'], interval: 300ms}}
  client: {image: berth-example/base, command: [sh, -c, 'echo | nc db 80']}",
    )
    .await;
    let client = service("client").after("db", Healthy).after("portless", Healthy);
    let end = service("absent").after("client", Completed);
    assert_eq!(stack.start([service("db"), service("portless"), client, end]).await.len(), 3);
}

#[tokio::test]
async fn only_what_is_due_is_started_again() {
    let stack = Stack::create(
        "services:
  db: {<<: *idle, network_mode: none, environment: {EDITION: '${EDITION:-1}'}}
  migrate: {<<: *job, depends_on: [db]}
  api: {<<: *idle, network_mode: none, deploy: {replicas: 2}, depends_on: {db: {condition: service_started, restart: true}}}
  web:
    <<: *idle
    network_mode: none
    depends_on: {migrate: {condition: service_completed_successfully}}
    post_start: [command: [sh, -c, 'echo hook >>/hooks']]",
    )
    .await;
    let all = || {
        [
            service("db"),
            service("migrate").after("db", Started),
            service("api").after("db", Started).after_optional("optional", Healthy),
            service("web").after("migrate", Completed).by_compose(),
        ]
    };
    assert_eq!(stack.start(all()).await, ["db", "migrate", "api", "web"]);
    assert_eq!(log(&stack, "migrate").await, "ran\n");
    assert_eq!(stack.sh("web", "cat /hooks").await, "hook\n");
    assert!(stack.start(all()).await.is_empty());

    let halt = if TestEngine::current().can_pause() { "pause" } else { "kill" };
    docker(&[halt, &stack.container("api").await.id]).unwrap();
    docker(&["stop", &stack.container("web").await.id]).unwrap();
    assert_eq!(stack.start(all()).await, ["api", "web"]);
    assert_eq!(log(&stack, "migrate").await, "ran\n");

    let named = all().into_iter().chain([service("migrate").named()]);
    assert_eq!(stack.start(named).await, ["migrate"]);

    stack.recreate(&[("EDITION", "2")]).await.unwrap();
    assert_eq!(stack.start(all()).await, ["db", "migrate", "api"]);

    stack.engine.stop(&stack.labels).await.unwrap();
    let plan = stack.plan([]).services_of(&stack.engine.containers(&stack.labels).await.unwrap());
    let mut order = Vec::new();
    let note =
        |event: StartEvent| order.extend((event.phase == Phase::Starting).then_some(event.service));
    stack.engine.start(&plan, note).await.unwrap();
    order.retain(|service| service != "api");
    assert_eq!(order, ["db", "migrate", "web"]);
    assert_eq!(log(&stack, "migrate").await, "ran\n".repeat(4));
    let containers = stack.engine.containers(&stack.labels).await.unwrap();
    assert_eq!(containers.iter().filter(|c| c.state == ContainerState::Running).count(), 4);
}

#[tokio::test]
async fn each_way_to_fail_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let stack = Stack::create(&format!(
        "services:
  dies: {{<<: *job, command: [sh, -c, 'echo last words >&2; exit 3']}}
  loops: {{<<: *job, command: ['false'], restart: always}}
  sick: {{<<: *idle, network_mode: none, healthcheck: {{test: 'echo feverish; false', interval: 200ms, retries: 2}}}}
  slow: {{<<: *idle, network_mode: none, healthcheck: {{test: 'false', interval: 1h}}}}
  unchecked: {{<<: *idle, network_mode: none}}
  typo: {{<<: *job, command: [no-such-program]}}
  clash: {{<<: *idle, ports: ['127.0.0.1:{port}:80']}}"
    ))
    .await;
    let alone = async |name| stack.failure(&stack.plan([service(name)])).await;

    assert_eq!(alone("dies").await, ("dies".into(), Failure::Exited(3), vec!["last words".into()]));
    let optional = async |name| stack.failure(&stack.plan([service(name).optional()])).await;
    assert!(matches!(optional("loops").await.1, Failure::CrashLoop { .. }));
    let sick = optional("sick").await.1;
    assert!(matches!(&sick, Failure::Unhealthy { output, .. } if output == "feverish"), "{sick:?}");
    assert!(
        matches!(alone("typo").await.1, Failure::NotStarted(why) if why.contains("no-such-program"))
    );
    assert!(
        matches!(alone("clash").await.1, Failure::PortTaken { port: p, .. } if p == Some(port))
    );

    let waits_for = |name| stack.plan([service("dies").after(name, Healthy), service(name)]);
    assert_eq!(stack.failure(&waits_for("unchecked")).await.1, Failure::NoHealthCheck);
    let limit = Duration::from_secs(2);
    let (late, cause, _) = stack.failure(&waits_for("slow").timeout(limit)).await;
    assert_eq!((late.as_str(), cause), ("slow", Failure::TimedOut(limit)));
}

#[tokio::test]
async fn a_stack_that_was_never_created_does_not_start() {
    let stack = Stack::write("services: {app: *idle}").await;
    assert_eq!(stack.failure(&stack.plan([service("app")])).await.1, Failure::Missing);
}

#[tokio::test]
async fn dependents_stop_first_and_get_their_grace() {
    let yaml = r#"x-polite: &polite
  <<: *idle
  network_mode: none
  volumes: ['.:/shared']
  command: [sh, -c, 'trap "sleep $$DELAY; echo $$NAME >>/shared/order; exit" TERM; touch /armed; sleep 600 & wait']
services:
  db: {<<: *polite, environment: {NAME: db, DELAY: 0}}
  migrate: {<<: *job, depends_on: [db]}
  api: {<<: *polite, environment: {NAME: api, DELAY: 1}, depends_on: [migrate]}
  deaf: {<<: *idle, network_mode: none, init: false, stop_grace_period: 1s}"#;
    let stack = Stack::running(yaml, &["db", "migrate", "api", "deaf"]).await;
    for polite in ["db", "api"] {
        stack.sh(polite, "until [ -e /armed ]; do sleep 0.1; done").await;
    }
    stack.engine.stop(&stack.labels).await.unwrap();
    assert_eq!(std::fs::read_to_string(stack.dir.path().join("order")).unwrap(), "api\ndb\n");
    assert_eq!(stack.container("deaf").await.exit_code, Some(137));
}
