//! Three real databases, copied while they are being written to.

use std::path::Path;
use std::time::Duration;

use super::scene::{Scene, wait_until};
use crate::world::Ran;

const STACK: &str = "
services:
  db:
    image: berth-example/postgres
    environment:
      POSTGRES_PASSWORD: ${DB_PASSWORD}
      POSTGRES_INITDB_ARGS: --no-sync
      PGPASSWORD: ${DB_PASSWORD}
      PGHOST: db
      PGUSER: postgres
    volumes: [pg:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready], interval: 1s, retries: 60}
  cache:
    image: berth-example/redis
    command: redis-server --appendonly yes
    healthcheck: {test: [CMD, redis-cli, ping], interval: 1s, retries: 60}
  app:
    image: berth-example/python
    init: true
    command: sleep infinity
    volumes: [./sqlite:/sqlite, ./ledger.py:/ledger.py:ro]
volumes:
  pg:
";

/// Each store has a writer that keeps two figures equal, and a query that prints the number of
/// writes and whether they are.
struct Store {
    service: &'static str,
    write: &'static str,
    audit: &'static str,
}

const STORES: [Store; 3] = [
    Store {
        service: "db",
        write: "until [ -e /tmp/enough ]; do pgbench -n -c 2 -T 2 -R 200; done",
        audit: "psql -AtF ' ' -c 'select count(*), (
            sum(delta) = (select sum(abalance) from pgbench_accounts) and
            sum(delta) = (select sum(bbalance) from pgbench_branches))::int from pgbench_history'",
    },
    Store {
        service: "cache",
        write: r#"until [ -e /tmp/enough ]; do redis-cli -e -r 100 -i 0.005 eval \
            "redis.call('incr', 'a') redis.call('incr', 'b')" 0 >/dev/null; done"#,
        audit: r#"a=$(redis-cli get a); echo "$a" $((a == $(redis-cli get b)+0))"#,
    },
    Store { service: "app", write: "python3 /ledger.py write", audit: "python3 /ledger.py audit" },
];

fn audit(scene: &Scene, dir: &Path, store: &Store) -> Option<(u64, bool)> {
    let answer = scene.sh(dir, store.service, store.audit).output().stdout;
    let (writes, agrees) = answer.trim().split_once(' ')?;
    Some((writes.parse().ok()?, agrees == "1"))
}

#[test]
#[ignore = "slow: copies real databases under load"]
fn databases_under_load_are_forked_saved_and_restored() {
    let scene = Scene::new(&[
        ("compose.yaml", STACK),
        ("ledger.py", include_str!("ledger.py")),
        (".gitignore", "sqlite/\n"),
        ("infra.toml", "[sandbox.secrets]\nDB_PASSWORD = 'generate://'\n"),
    ]);
    let source = scene.sandbox("source").dir;
    scene.sh(&source, "db", "pgbench -iq").ok();
    let clients = STORES.map(|store| scene.sh(&source, store.service, store.write).spawn());
    for store in &STORES {
        let has_written = || audit(&scene, &source, store).is_some_and(|(writes, _)| writes > 0);
        wait_until(store.service, Duration::from_millis(200), has_written);
    }

    let made = scene.berth(&scene.main, "new fork --from source").ok().says("paused 3 container");
    let fork = Path::new(made.stdout.trim_end());
    for (store, client) in STORES.iter().zip(clients) {
        scene.sh(&source, store.service, "touch /tmp/enough").ok();
        let client = Ran::from(client);
        assert_eq!((client.code, client.stderr.as_str()), (Some(0), ""), "{}", store.service);
        // Postgres is reached over TCP, so this also shows that the password came along.
        let (copied, agrees) = audit(&scene, fork, store).expect(store.service);
        let (written, _) = audit(&scene, &source, store).unwrap();
        assert!(agrees && 0 < copied && copied < written, "{}: {copied}/{written}", store.service);
    }

    let state = |dir| STORES.each_ref().map(|store| audit(&scene, dir, store));
    let (at_source, at_fork) = (state(&source), state(fork));
    scene.berth(fork, "snapshot save full").ok();
    scene.sh(fork, "db", "psql -c 'drop table pgbench_accounts, pgbench_history'").ok();
    scene.sh(fork, "cache", "redis-cli flushall").ok();
    scene.sh(fork, "app", "rm /sqlite/*").ok();
    assert_eq!(state(fork), [None; 3]);
    assert_eq!(state(&source), at_source);
    scene.berth(fork, "snapshot restore full").ok();
    assert_eq!(state(fork), at_fork);
}
