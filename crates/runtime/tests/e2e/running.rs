//! Waiting for a stack that plain Compose has started.

use std::time::Duration;

use runtime::{ContainerState, Error, Failure};

use crate::stack::Stack;

#[tokio::test]
async fn a_database_is_waited_for_until_its_first_start_is_over() {
    let stack = Stack::write(
        "services:
  db:
    image: berth-example/postgres
    environment: {POSTGRES_PASSWORD: secret}
    volumes: ['./init:/docker-entrypoint-initdb.d:ro']
    healthcheck: {test: 'true', interval: 300ms}
  worker: {image: berth-example/redis, init: true, command: [sh, -c, 'while sleep 1; do :; done']}
  ended: *job",
    )
    .await;
    let init = stack.dir.path().join("init");
    std::fs::create_dir(&init).unwrap();
    let script = "until [ -e /tmp/go ]; do sleep 0.2; done; psql -c 'create table seeded ()'";
    std::fs::write(init.join("seed.sh"), script).unwrap();
    let up = stack.compose.command(&stack.project).args(["up", "--detach"]).output().unwrap();
    assert!(up.status.success(), "{up:?}");

    let early = stack.engine.wait_until_ready(&stack.labels, Duration::from_secs(4)).await;
    assert!(matches!(early, Err(Error::ServiceFailed { cause: Failure::TimedOut(_), .. })));

    stack.sh("db", "touch /tmp/go").await;
    stack.engine.wait_until_ready(&stack.labels, Duration::from_secs(120)).await.unwrap();
    stack.sh("db", "PGPASSWORD=secret psql -h db -U postgres -c 'table seeded'").await;
    assert_eq!(stack.container("ended").await.state, ContainerState::Exited);
}
