//! A copy is whole: the app shows the same thing on it.

use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::kills::PAUSED;
use super::scene::{Plain, STACK, Scene, wait_until};
use crate::world::{Ran, read, write};

const APP: &str = "
x-quick: &quick {init: true, stop_grace_period: 0s}
services:
  cache:
    <<: *quick
    image: berth-example/redis
  locked:
    <<: *quick
    image: berth-example/redis
    command: sh -c 'exec redis-server --port 7000 --save \"\" --requirepass \"$$SECRET_PASS\"'
    environment: {SECRET_PASS: a b}
    expose: [7000]
  queue:
    <<: *quick
    image: berth-example/base
    command: sleep infinity
    volumes: [queue:/queue]
  app:
    <<: *quick
    image: berth-example/python
    command: sleep infinity
    working_dir: /app
    volumes: [.:/app, /app/node_modules]
volumes:
  queue:
";
const IGNORED: &str = ".env\n*.sqlite3*\nmedia/\nnode_modules/\nnotes/\n*.dat\n.coverage\n";

/// For each service, a script that stores `$V`, and one that prints what is stored.
const STORES: [(&str, &str, &str); 4] = [
    ("cache", "redis-cli set key $V", "redis-cli get key"),
    (
        "locked",
        "REDISCLI_AUTH='a b' redis-cli -p 7000 set key $V",
        "REDISCLI_AUTH='a b' redis-cli -p 7000 get key",
    ),
    ("queue", "echo $V >/queue/node@$(hostname)", "cat /queue/node@$(hostname)"),
    (
        "app",
        // The row is only in the write-ahead log, as the program never closes the database.
        r#"rm -rf media; mkdir -p media/a; echo $V >media/a/$V.png; echo $V >state.dat
        python3 -c "import os, sqlite3; db = sqlite3.connect('db.sqlite3'); db.executescript(
            'pragma journal_mode=wal; drop table if exists t; create table t as select \'$V\''); os._exit(0)""#,
        r#"python3 -c "import sqlite3; print(*sqlite3.connect('db.sqlite3').execute('select * from t').fetchone())" |
        cat - media/a/* state.dat | uniq -c | sed 's/ *3 //'"#,
    ),
];

#[track_caller]
fn expect_everywhere(scene: &Scene, dir: &Path, value: &str) {
    for (service, _, print) in STORES {
        assert_eq!(scene.sh(dir, service, print).ok().stdout.trim_end(), value, "{service}");
    }
}

#[test]
#[ignore = "slow: copies every kind of mount"]
fn memory_source_data_and_host_names_come_along_and_packages_do_not() {
    let config = "[sandbox.data]\ninclude = ['./state.dat']\n";
    let scene =
        Scene::new(&[("compose.yaml", APP), (".gitignore", IGNORED), ("infra.toml", config)]);
    let _plain = Plain::up(&scene, "whole");
    let in_main = |service: &str, script: &str| {
        scene.docker(&format!("compose exec -T -e V=main {service} sh -ec")).arg(script)
    };
    for (service, store, _) in STORES {
        wait_until(service, Duration::from_millis(200), || {
            in_main(service, store).output().code == Some(0)
        });
    }
    in_main(
        "app",
        "mkdir notes; touch node_modules/of-main notes/plan.md other.dat; cp db.sqlite3 .coverage",
    )
    .ok();

    let dir = scene.sandbox("fork --from main").dir;
    expect_everywhere(&scene, &dir, "main");
    assert_eq!(scene.sh(&dir, "app", "ls node_modules").ok().stdout, "");
    assert!(["notes", "other.dat", ".coverage"].iter().all(|name| !dir.join(name).exists()));

    scene.berth(&dir, "snapshot save forked").ok();
    for (service, store, _) in STORES {
        scene.sh(&dir, service, &format!("V=later; {store}")).ok();
    }
    write(dir.join("notes/plan.md"), "mine");
    write(dir.join("new.sqlite3"), "made since");
    scene.berth(&dir, "snapshot restore forked").ok().says("./new.sqlite3 starts empty");
    expect_everywhere(&scene, &dir, "main");
    assert!(!dir.join("new.sqlite3").exists());
    scene.berth(&dir, "snapshot undo").ok();
    expect_everywhere(&scene, &dir, "later");
    assert_eq!(
        [read(dir.join("notes/plan.md")), read(dir.join("new.sqlite3"))],
        ["mine", "made since"]
    );
}

#[test]
#[ignore = "slow: copies data between stacks"]
fn uploads_come_along_where_git_ignores_only_a_part_of_their_folder() {
    let stack = STACK.replace("./folder:/folder", ".:/app");
    let scene = Scene::new(&[
        ("compose.yaml", &stack),
        (".gitignore", "*.jpg\nattachments/x/\n"),
        ("uploads/.gitkeep", ""),
        ("attachments/README", ""),
        ("storage/app/public/.gitignore", "*\n!.gitignore\n"),
        ("storage/logs/.gitignore", "*\n!.gitignore\n"),
    ]);
    let uploads = ["uploads/a.jpg", "attachments/x/a", "storage/app/public/a"];
    let source = scene.sandbox("source").dir;
    for name in uploads.iter().chain(&["storage/logs/a"]) {
        write(source.join(name), "first");
    }
    let fork = scene.sandbox("fork --from source").dir;
    assert_eq!(uploads.map(|name| read(fork.join(name))), ["first"; 3]);
    assert!(!fork.join("storage/logs/a").exists());

    scene.berth(&fork, "snapshot save s").ok();
    uploads.iter().for_each(|name| write(fork.join(name), "later"));
    scene.berth(&fork, "snapshot restore s").ok();
    assert_eq!(uploads.map(|name| read(fork.join(name))), ["first"; 3]);
    assert_eq!(scene.git(&fork, "status --porcelain").ok().stdout, "");
}

#[test]
#[ignore = "slow: saves and restores a database"]
fn a_database_that_is_mounted_by_itself_is_restored_without_its_later_journal() {
    let stack = STACK.replace("./folder:/folder", "./one.db:/one.db");
    let scene =
        Scene::new(&[("compose.yaml", &stack), (".gitignore", "*.db\n"), ("one.db", "main\n")]);
    let dir = scene.sandbox("a").dir;
    scene.sh(&dir, "app", "echo saved >>/one.db; echo saved >/anonymous/mark").ok();
    scene.berth(&dir, "snapshot save s").ok();
    scene.sh(&dir, "app", "echo later | tee -a /one.db /one.db-wal /anonymous/mark").ok();
    scene.berth(&dir, "snapshot restore s").ok();
    let look = || scene.sh(&dir, "app", "cat /one.db* /anonymous/mark").ok().stdout;
    assert_eq!(look(), "main\nsaved\nsaved\n");
    scene.berth(&dir, "snapshot undo").ok();
    assert_eq!(look(), "main\nsaved\nlater\nsaved\nlater\n");
    assert_eq!(scene.berth(&dir, "done --json").ok().json()["kept_count"], 1);
    assert_eq!(read(scene.main.join("one.db")), "main\n");
}

#[test]
fn done_deletes_only_the_folders_that_the_stack_has_filled() {
    let mounts = "./folder:/folder, ./kept:/kept]
  tools: {image: berth-example/base, profiles: [tools], volumes: [./notebooks:/work]}";
    let scene = Scene::new(&[
        ("compose.yaml", &STACK.replace("./folder:/folder]", mounts)),
        (".gitignore", "folder/\nkept/\nnotebooks/\n"),
        ("infra.toml", "[sandbox.data]\nexclude = ['./kept']\n"),
    ]);
    let dir = scene.sandbox("a").dir;
    for folder in ["folder", "kept", "notebooks"] {
        write(dir.join(folder).join("file"), "");
    }
    scene.berth(&dir, "done").ok();
    let list = scene.command(&scene.home, "sh", "-c").arg("cd trash/*/ && find * -type f | sort");
    assert_eq!(list.ok().stdout, "kept/file\nnotebooks/file\n");
}

#[test]
fn a_source_that_is_initialising_is_waited_for_and_goes_on_after_ctrl_z() {
    let slow = "command: sh -c 'cd /named; seq 3000 | xargs touch; sleep 4; touch initialised; exec httpd -f -p 80'\n    expose: [80]";
    let scene = Scene::small(&[("compose.yaml", &STACK.replace("command: sleep infinity", slow))]);
    let plain = Plain::up(&scene, "suspended");
    write(scene.main.join("compose.yaml"), STACK);
    scene.commit(&scene.main);

    let child = scene.signal_at(PAUSED, Signal::TSTP, &scene.main, "new fork --from main");
    let state =
        || scene.command(&scene.root, "ps", &format!("-o stat= -p {}", child.id())).ok().stdout;
    wait_until("berth is suspended", Duration::from_millis(50), || state().starts_with('T'));
    let paused = scene.paused(&plain.project);
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    let made = Ran::from(child);
    assert_eq!((made.code, paused.as_str()), (Some(0), ""), "{}", made.stderr);
    let fork = Path::new(made.stdout.trim_end());
    assert_eq!(
        scene.sh(fork, "app", "ls /named/initialised; ls /named | wc -l").ok().stdout,
        "/named/initialised\n3001\n"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn holes_and_extended_attributes_are_kept_with_only_busybox_at_hand() {
    let image = "FROM berth-example/python\nRUN ln -sf busybox /usr/bin/cp\n";
    let stack = STACK.replace("image: berth-example/base", "build: .");
    let scene = Scene::small(&[("compose.yaml", &stack), ("Dockerfile", image)]);
    let source = scene.sandbox("source").dir;
    let set = r#"truncate -s 300M /named/sparse; python3 -c "import os; os.setxattr('/named/sparse', 'user.mark', b'kept')""#;
    scene.sh(&source, "app", set).ok();
    let fork = scene.sandbox("fork --from source").dir;
    let get = r#"python3 -c "import os; f = '/named/sparse'; print(os.getxattr(f, 'user.mark'), os.stat(f).st_size >> 20, os.stat(f).st_blocks >> 11)""#;
    assert_eq!(scene.sh(&fork, "app", get).ok().stdout, "b'kept' 300 0\n");
}
