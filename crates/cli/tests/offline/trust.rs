//! What an agent's edits may gain, and what `berth trust` does about it.

use std::os::unix::fs::symlink;

use crate::world::{Sandbox, World, read, write};

const COMPOSE: &str = "services:\n  web:\n    image: web\n    environment: [TERM_OF_OLD]\n";
const INFRA: &str = r#"[sandbox.secrets]
KEY = "hunter2-the-key"
[agent]
image = "base"
hide = ["notes"]
"#;

struct Scene {
    world: World,
    sandbox: Sandbox,
}

impl Scene {
    fn without_agent() -> Self {
        let world = World::offline(&[
            ("compose.yaml", COMPOSE),
            ("infra.toml", INFRA),
            (".gitignore", "*.env\n"),
            ("prod.env", "TOKEN=of-production\n"),
            ("conf/app.ini", ""),
            ("conf/keys.env", ""),
            ("src/main.py", ""),
        ]);
        write(world.root.join("outside/more.yaml"), "services: {more: {image: more}}\n");
        symlink(world.root.join("outside"), world.root.join("door")).unwrap();
        Self { sandbox: world.sandbox("a"), world }
    }

    /// What there is goes on record before the engine is asked for, and here there is none.
    fn new() -> Self {
        let scene = Self::without_agent();
        scene.berth("run -- true").exits(125).says("no Docker engine");
        scene
    }

    fn berth(&self, words: &str) -> crate::world::Run {
        self.world.berth(&self.sandbox.dir, words).env("CLOUD_KEY", "of-the-cloud")
    }

    fn edit(&self, file: &str, text: &str) {
        write(self.sandbox.dir.join(file), text);
    }

    /// What `trust --check` lists.
    fn changes(&self) -> String {
        let ran = self.berth("trust --check").output();
        assert_eq!(ran.code, Some(i32::from(!ran.stdout.is_empty())), "{ran:?}");
        self.world.tidy(&ran.stdout)
    }

    /// What is listed for each edit of `file`, made on its own.
    fn report(&self, file: &str, base: &str, edits: &[&str]) -> String {
        let judged = edits.iter().map(|edit| {
            self.edit(file, &format!("{base}{edit}\n"));
            let changes = self.changes();
            assert!(!changes.is_empty(), "{edit} passes");
            format!("{}\n{changes}", edit.trim())
        });
        judged.collect()
    }
}

#[test]
fn compose_edits_that_gain_access_are_listed() {
    let scene = Scene::new();
    symlink("../door", scene.sandbox.dir.join("link")).unwrap();
    scene.edit("leak.txt", "A=$$CLOUD_KEY\nB=${CLOUD_KEY}\n");
    let edits = [
        "    privileged: true",
        "    cap_add: [SYS_ADMIN]",
        "    devices: [/dev/kvm]",
        "    pid: host",
        "    network_mode: container:other",
        "    security_opt: [seccomp=unconfined, no-new-privileges]",
        "    provider: {type: sh, options: {password: hunter3}}",
        "    post_start: [{command: id, privileged: true}]",
        "    from_a_later_compose: true",
        "    profiles: [later]\n    use_api_socket: true",
        "    volumes: ['../outside:/o:ro']",
        "    volumes: ['./link:/o']",
        "    volumes: ['./.git:/g']",
        "    volumes: ['../outside/${KEY}:/o']",
        "    volumes: ['./conf:/conf:ro']",
        "    env_file: prod.env",
        "    env_file: ../app/prod.env",
        "    env_file: leak.txt",
        "    command: echo ${CLOUD_KEY}",
        "    build: ./link",
        "    build: {context: ., args: [CLOUD_KEY], ssh: [default]}",
        "    ports: ['0.0.0.0:8080:80']",
        "    extends: {file: link/more.yaml, service: more}",
        "include: [link/more.yaml]",
        "include: ['oci://registry.test/stack']",
        "secrets: {a: {file: link/more.yaml}, b: {environment: CLOUD_KEY}}",
        "volumes: {v: {driver_opts: {type: tmpfs, o: bind, device: /srv}}}",
        "networks: {n: {driver: macvlan}}",
    ];
    insta::assert_snapshot!(scene.report("compose.yaml", COMPOSE, &edits));
}

#[test]
fn settings_that_gain_access_are_listed() {
    let scene = Scene::new();
    let edits = [
        "network = 'open'",
        "git = 'commit'",
        "memory = '8g'\nprocesses = 9999",
        "secrets = ['KEY']",
        "mounts = ['../door:/o:ro']\nplugins = ['../app']",
        "[sandbox.files]\nx = 'prod.env'",
        "[sandbox.share]\nvolumes = ['db']\nnetworks = ['proxy']\npaths = ['../door']",
        "[sandbox.mounts]\nshared = ['conf:/conf']\nshared_targets = ['web']",
        "[sandbox.env]\nPROMPT_COMMAND = 'true'",
    ];
    let sources = ["A = 'cmd://echo hunter3'", "A = '$CLOUD_KEY'", "A = 'file://prod.env'"];
    let agent_first = "[agent]\nhide = ['notes']\n[sandbox.secrets]\n";
    let report = [
        scene.report("infra.toml", INFRA, &edits),
        scene.report("infra.toml", agent_first, &sources),
        scene.report("infra.toml", "[agent]\n", &["hide = []"]),
    ];
    insta::assert_snapshot!(report.concat());
}

#[test]
fn ordinary_edits_pass() {
    let scene = Scene::new();
    let service = "  worker:
    build: {context: ./src, target: dev}
    command: work --level ${LEVEL:-1} --key ${KEY} --at ${URL}
    ports: ['8080:80', '127.0.0.1:9090:90']
    volumes: ['./src:/src', '.:/app', 'data:/data']
    privileged: false
    cap_drop: [ALL]
    network_mode: none
    deploy: {replicas: 1}
    x-note: anything
volumes: {data: {}}
";
    scene.edit("compose.yaml", &format!("{COMPOSE}{service}"));
    let more = "memory = '1g'\nnetwork = 'none'\nenv = {CI = 1}\n[sandbox.env]\nURL = '{name}'\n";
    scene.edit("infra.toml", &format!("{INFRA}{more}"));
    // The project took this from the shell before any agent ran, though it was not set then.
    scene.berth("up --no-start").env("TERM_OF_OLD", "x").ok();
    assert_eq!(scene.changes(), "");

    scene.edit("compose.yaml", "services: [not yaml");
    scene.berth("run -- true").exits(125).says("no Docker engine");
}

#[test]
fn nothing_is_run_or_copied_until_it_is_trusted() {
    let scene = Scene::new();
    let (ran, copied) = (scene.world.main.join("ran"), scene.sandbox.dir.join("prod.env"));
    scene.edit("infra.toml", &INFRA.replace("[agent]", "B = 'cmd://touch ran'\n[agent]"));
    scene.edit("compose.yaml", &format!("{COMPOSE}    env_file: prod.env\n"));
    for (command, code) in [("up --no-start", 1), ("compose config", 1), ("run -- true", 125)] {
        scene.berth(command).exits(code).says("infra.toml:3:").says("berth trust --sandbox a");
        assert!(!ran.exists() && !copied.exists(), "{command}");
    }

    let report = scene.berth("trust --json").ok().json();
    assert_eq!(report["changes"].as_array().unwrap().len(), 2, "{report}");
    scene.berth("up --no-start").ok();
    assert!(ran.exists() && copied.exists());
    let stored = read(scene.sandbox.slot_dir.join("trust.json"));
    assert!(stored.contains("\"version\": 1") && !stored.contains("touch"), "{stored}");
}

#[test]
fn trust_covers_what_was_shown_while_it_stays() {
    let scene = Scene::new();
    let privileged = format!("{COMPOSE}    privileged: true\n");
    scene.edit("compose.yaml", &privileged);
    scene.berth("trust").ok().prints("web has `privileged`");
    scene.berth("up --no-start").ok();

    scene.edit("compose.yaml", &format!("{privileged}    command: other\n"));
    scene.berth("up --no-start").exits(1).says("web runs something new");
    scene.edit("compose.yaml", COMPOSE);
    scene.berth("up --no-start").ok();
    scene.edit("compose.yaml", &privileged);
    scene.berth("up --no-start").exits(1).says("web has `privileged`");
}

#[test]
fn before_any_agent_every_edit_of_the_main_checkout_is_the_users() {
    let world = Scene::without_agent().world;
    world.berth(&world.main, "up --no-start").ok();
    write(world.main.join("compose.yaml"), &format!("{COMPOSE}    privileged: true\n"));
    world.berth(&world.main, "up --no-start").ok();
    world.berth(&world.main, "trust").ok().says("nothing has gained access");

    world.berth(&world.main, "run -- true").exits(125).says("no Docker engine");
    write(world.main.join("compose.yaml"), &format!("{COMPOSE}    pid: host\n"));
    world.berth(&world.main, "up --no-start").exits(1).says("web has `pid`");
}

#[test]
fn a_change_needs_no_edit_of_the_compose_file() {
    let scene = Scene::new();
    let more = "    volumes: ['./src:/src:ro']\n    privileged: ${ALL:-false}\n";
    scene.edit("compose.yaml", &format!("{COMPOSE}{more}"));
    scene.berth("up --no-start").ok();

    let dotenv = read(scene.sandbox.dir.join(".env"));
    scene.edit(".env", &dotenv.replace("COMPOSE_PROJECT_NAME", "ALL=true\nCOMPOSE_PROJECT_NAME"));
    assert!(scene.changes().contains("web has `privileged`"));
    scene.edit(".env", &dotenv);

    std::fs::remove_dir_all(scene.sandbox.dir.join("src")).unwrap();
    symlink("../outside", scene.sandbox.dir.join("src")).unwrap();
    scene.berth("compose config").exits(1).says("web reads outside the worktree");
}

#[test]
fn the_hosts_git_is_not_led_to_settings_in_the_worktree() {
    let scene = Scene::new();
    let (world, dir) = (&scene.world, &scene.sandbox.dir);
    let (nested, mark) = (dir.join("nested"), world.root.join("monitor-ran"));
    world.git(dir, "init -q nested").ok();
    write(nested.join("file"), "");
    world.commit(&nested);
    let monitor = format!("touch '{}'; false", mark.display());
    world.git(&nested, "config core.fsmonitor").arg(monitor).ok();
    assert_eq!(scene.changes(), "", "git has no reason to look there");
    scene.edit("compose.yaml", &format!("{COMPOSE}    volumes: ['./nested/file:/f']\n"));
    write(world.main.join("nested/file"), "");
    scene.berth("up --no-start").exits(1).says("nested repository");
    scene.edit("compose.yaml", COMPOSE);
    world.git(dir, "add nested").ok();
    scene.berth("run -- true").exits(125).says("nested repository");

    scene.edit(".git", "gitdir: nested/.git\n");
    for (command, code) in [("up --no-start", 1), ("run -- true", 125)] {
        scene.berth(command).exits(code).says("leads elsewhere");
    }
    assert!(!mark.exists());
    world.git(&nested, "status").ok();
    assert!(mark.exists(), "the monitor shows when it is run");
}

#[test]
fn a_record_that_cannot_be_read_trusts_nothing() {
    let scene = Scene::new();
    let record = scene.sandbox.slot_dir.join("trust.json");
    for (text, says) in [("{\"version\": 2}", "format version 2"), ("{", "is damaged")] {
        write(&record, text);
        scene.berth("up --no-start").exits(1).says(says);
        scene.berth("trust").exits(1).says(says);
        assert_eq!(read(&record), text);
    }
}

#[test]
fn done_runs_no_git_inside_a_repository_that_an_agent_added() {
    let scene = Scene::new();
    let (world, nested) = (&scene.world, scene.sandbox.dir.join("nested"));
    write(nested.join("file"), "one");
    write(nested.join(".gitattributes"), "file filter=mark");
    world.git(&nested, "init -q").ok();
    world.commit(&nested);
    world.commit(&scene.sandbox.dir);
    world.git(&nested, "config filter.mark.clean 'touch ../../ran; cat'").ok();
    write(nested.join("file"), "two");

    scene.berth("done").exits(1).says("nested repository");
    assert!(!world.root.join("ran").exists());
    world.git(&scene.sandbox.dir, "status").ok();
    assert!(world.root.join("ran").exists());
}
