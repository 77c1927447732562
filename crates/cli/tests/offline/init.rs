//! `berth init`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::world::{World, read, write};

const COMPOSE: &str = "\
services:
  api:
    image: app
    volumes:
      - ./config.yaml:/etc/app.yaml:ro
      - ./data:/data
    environment:
      TOKEN: ${TOKEN:?}
      SENTRY_DSN: ${SENTRY_DSN}
      LEVEL: ${LEVEL:-info}
      PASSWORD: ${DB_PASSWORD}
      OWN: $HOME $USER $PWD $COMPOSE_PROJECT_NAME $DOCKER_HOST $LD_PRELOAD
      DEBUG:
";

const FILES: [(&str, &str); 5] = [
    ("compose.yaml", COMPOSE),
    (".gitignore", ".env\n*.yaml\n!compose.yaml\ndata/\n"),
    (".env", "DB_PASSWORD=hunter2\n"),
    ("config.yaml", "a: 1\n"),
    ("data/rows", "1\n"),
];

fn config(world: &World) -> String {
    read(world.main.join("infra.toml"))
}

fn gaps(world: &World, code: i32) -> Vec<Value> {
    let report = world.berth(&world.main, "init --check --json").exits(code).json();
    let gaps = report["gaps"].as_array().unwrap().iter();
    gaps.map(|gap| json!([gap["name"], gap["at"]["line"], gap["entry"]["value"]])).collect()
}

/// Compose for one service with this `environment` and these `volumes`.
fn service(environment: &str, volumes: &str) -> String {
    format!(
        "services:\n  api:\n    image: app\n    environment: {{{environment}}}\n    volumes: [{volumes}]\n"
    )
}

#[test]
fn check_finds_exactly_what_was_added_and_its_suggestion_clears_it() {
    let world = World::offline(&FILES);
    let ran = world.berth(&world.main, "init --auto").env("TOKEN", "hunter2").ok();
    ran.says("data is git-ignored data");
    insta::assert_snapshot!("first_file", config(&world));
    world.berth(&world.main, "init --check").ok().prints("infra.toml has no gaps");

    let mounted = COMPOSE.replace("./data:/data", "./data:/data\n      - ./new.yaml:/new.yaml");
    write(world.main.join("compose.yaml"), &format!("{mounted}      NEW: ${{NEW_KEY:?}}\n"));
    write(world.main.join("new.yaml"), "b: 2\n");
    let before = config(&world);
    assert_eq!(
        gaps(&world, 1),
        [json!(["NEW_KEY", 15, "$NEW_KEY"]), json!(["new.yaml", 7, "new.yaml"])]
    );
    let report = world.berth(&world.main, "init --check").exits(1).stdout;
    insta::assert_snapshot!("two_gaps", report);
    assert_eq!(config(&world), before);

    let suggestion = report.split_once(":\n\n").unwrap().1;
    let pasted = suggestion
        .split("\n\n")
        .fold(before, |text, table| text.replace(table.lines().next().unwrap(), table.trim_end()));
    write(world.main.join("infra.toml"), &pasted);
    assert!(gaps(&world, 0).is_empty());
}

#[test]
fn a_second_run_adds_only_what_is_new() {
    let own = "# ours\n[sandbox.secrets]\nTOKEN = 'hunter2' # for now\nGONE = '$GONE'\n\n\
               [sandbox.env]\nSENTRY_DSN = ''\n\n[sandbox.files]\n'./config.yaml' = 'config.yaml'\n";
    let world = World::offline(&FILES);
    write(world.main.join("infra.toml"), own);

    let dry = world.berth(&world.main, "init --auto --dry-run").ok();
    assert_eq!(dry.stdout, "[sandbox.secrets]\nDEBUG = \"$DEBUG?\"\n");
    assert_eq!(config(&world), own);

    world.berth(&world.main, "init --auto").ok();
    assert_eq!(config(&world), own.replace("'$GONE'\n", "'$GONE'\nDEBUG = \"$DEBUG?\"\n"));
    world.berth(&world.main, "init --auto").ok().says("nothing to add");
    let check = world.berth(&world.main, "init --check").ok();
    check.prints("infra.toml:4: nothing in the Compose project uses GONE");
}

#[test]
fn an_entry_that_is_used_indirectly_is_not_called_unused() {
    let compose = "services:\n  api:\n    image: app\n    env_file: app.env\n    build: ./api\n\
                   secrets:\n  key: {environment: BY_SECRET}\n";
    let own = "[sandbox.env]\nBY_FILE = ''\nBY_SECRET = ''\nDOCKER_BUILDKIT = 1\n\
               [sandbox.files]\n'api/.npmrc' = 'app.env'\n'old.txt' = 'app.env'\n";
    let files = [("compose.yaml", compose), ("app.env", "A=${BY_FILE}\n"), ("infra.toml", own)];
    let world = World::offline(&files);
    let unused = &world.berth(&world.main, "init --check --json").ok().json()["unused"];
    assert_eq!(unused.as_array().unwrap().len(), 1, "{unused}");
    assert_eq!(unused[0]["at"]["line"], 7);
}

#[test]
fn the_sample_tells_required_from_optional() {
    let compose = service("A: $FILLED, B: $EMPTY, C: $ABSENT", "");
    let sample = (".env.example", "FILLED=change-me\nEMPTY=\n");
    let world = World::offline(&[("compose.yaml", &compose), sample]);
    let values = || gaps(&world, 1).iter().map(|gap| gap[2].clone()).collect::<Vec<_>>();
    assert_eq!(values(), ["$ABSENT?", "$EMPTY?", "$FILLED"]);
    world.berth(&world.main, "init --dry-run").ok().says("FILLED must be set").says(".env.example");

    // This project is set up, and runs without it.
    write(world.main.join(".env"), "OTHER=1\n");
    assert_eq!(values(), ["$ABSENT?", "$EMPTY?", "$FILLED?"]);
}

#[test]
fn what_cannot_be_copied_is_reported_and_not_listed() {
    let compose = service("", "./app.yaml:/a.yaml, ./linked.yaml:/b.yaml, ./data:/data");
    let world = World::offline(&[("compose.yaml", &compose), FILES[1], ("app.yaml.dist", "")]);
    write(world.root.join("outside.yaml"), "");
    symlink(world.root.join("outside.yaml"), world.main.join("linked.yaml")).unwrap();
    let ran = world.berth(&world.main, "init --auto").ok().says("with 0 new entries");
    let ran =
        ran.says("app.yaml is missing").says("app.yaml.dist").says("leads out of the checkout");
    assert!(!ran.stderr.contains("data is"), "{}", ran.stderr);
}

#[test]
fn files_as_people_save_them_give_the_clean_result_and_keep_their_form() {
    let resave = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let own = ("infra.toml", "# ours\n[sandbox.secrets]\nTOKEN = '$TOKEN'\n");
    let [clean, saved] = [(); 2].map(|()| World::offline(&[&FILES[..], &[own]].concat()));
    for (name, text) in [FILES[0], FILES[2], own] {
        write(saved.main.join(name), resave(text).trim_end());
    }
    assert_eq!(gaps(&saved, 1), gaps(&clean, 1));
    for world in [&clean, &saved] {
        world.berth(&world.main, "init --auto").ok();
    }
    assert_eq!(config(&saved), resave(&config(&clean)));
}

#[test]
fn a_config_that_cannot_be_kept_whole_is_left_alone() {
    let world = World::offline(&FILES);
    let path = world.main.join("infra.toml");
    for (bytes, cause) in
        [(&b"# caf\xe9\n"[..], "not UTF-8"), (b"[sandbox.secret]\n", "`secrets`?")]
    {
        fs::write(&path, bytes).unwrap();
        world.berth(&world.main, "init --auto").exits(2).says(cause);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn nothing_is_asked_or_written_without_a_terminal() {
    let world = World::offline(&FILES);
    world.berth(&world.main, "init").exits(2).says("berth init --auto");
    world.berth(&world.main, "init --dry-run").ok().prints("[sandbox.env]");
    assert!(!world.main.join("infra.toml").exists() && !world.home.exists());
}

#[test]
fn a_project_below_the_root_gets_its_project_dir() {
    let compose = service("", "./app.yaml:/a.yaml");
    let world =
        World::offline(&[("deploy/compose.yaml", &compose), FILES[1], ("deploy/app.yaml", "")]);
    world.berth(&world.main.join("deploy"), "init --auto").ok();
    assert!(config(&world).contains("project_dir = \"deploy\""));
    assert!(world.sandbox("one").dir.join("deploy/app.yaml").is_file());
}

#[test]
fn a_worktree_gets_a_file_of_its_own() {
    let world = World::offline(&FILES);
    write(world.main.join("infra.toml"), "# uncommitted\n");
    world.git(&world.main, "worktree add -q ../other").ok();
    world.berth(&world.root.join("other"), "init --auto").ok();
    let own = read(world.root.join("other/infra.toml"));
    assert!(own.starts_with("# uncommitted\n") && own.contains("\"config.yaml\" ="), "{own}");
    assert!(!own.contains("DB_PASSWORD"), "the main checkout's .env supplies it: {own}");
    assert_eq!(config(&world), "# uncommitted\n");
}

#[test]
fn a_kinfra_file_with_every_section_works_unchanged() {
    let compose = "services:\n  api:\n    image: app\n    ports: ['${PORT}:80']\n    \
                   environment: [E=$APP_ENV, U=$URL, S=$APP_SECRET, P=$DB_PASSWORD]\n    \
                   volumes: ['./config.yaml:/c.yaml', 'pip-cache:/pip']\n    networks: [proxy]\n\
                   volumes: {pip-cache: {name: pip-cache}}\nnetworks: {proxy: {name: proxy}}\n";
    let kinfra = r#"
        [project]
        name = "shop"
        prefix = "shop"
        [sandbox]
        project_dir = "."
        compose_file = "compose.yaml"
        profiles = []
        [sandbox.ports]
        PORT = 3000
        [sandbox.env]
        APP_ENV = "sandbox"
        URL = "http://localhost:{port.api}"
        [sandbox.secrets]
        APP_SECRET = "$APP_SECRET"
        DB_PASSWORD = "generate://"
        [sandbox.files]
        "config.yaml" = "config.yaml"
        [sandbox.health]
        endpoint = "/health"
        port_var = "PORT"
        timeout = 60
        [sandbox.mounts]
        code = ["src:/app/src"]
        code_targets = ["api"]
        shared = ["models:/models:ro"]
        shared_targets = ["api"]
        [sandbox.share]
        volumes = ["pip-cache"]
        networks = ["proxy"]
        paths = ["~/.cache/models"]
        [sandbox.otel]
        enabled = true
        [agent]
        image = "debian:stable-slim"
        memory = "2g"
        network = "stack"
        git = "read"
    "#;
    let own =
        [("compose.yaml", compose), (".devops-ai/infra.toml", kinfra), (".env", "APP_SECRET=x\n")];
    let world = World::offline(
        &[&own[..], &[FILES[1], FILES[3], ("src/a", ""), ("models/a", "")]].concat(),
    );
    let warning = "berth runs no shared telemetry stack";
    let check = world.berth(&world.main, "init --check").ok().says(warning);
    assert_eq!(check.stdout, ".devops-ai/infra.toml has no gaps, but mind the warnings above\n");
    world.berth(&world.main, "init --auto").ok().says("nothing to add");
    world.berth(&world.main, "new one --no-start").ok().says(warning);
    assert_eq!(world.git(&world.main, "status --porcelain").ok().stdout, "");
}

#[test]
fn an_agent_is_set_up_beside_what_the_file_has() {
    let old = "\u{feff}# ours\r\n[agent]\r\nimage = 'tools:1'\r\nallow = ['@pypi']\r\n";
    let world =
        World::offline(&[("infra.toml", old), ("compose.yaml", "services: {a: {image: a}}")]);
    let (settings, dockerfile) =
        (world.main.join("infra.toml"), world.main.join(".berth/agent/Dockerfile"));
    world.berth(&world.main, "init --agent claude --dry-run").ok().prints("claude-code");
    assert!(read(&settings) == old && !dockerfile.exists());

    world.berth(&world.main, "init --agent claude").ok().says("berth run --new BRANCH -- claude");
    let new = read(&settings);
    assert!(new.starts_with("\u{feff}# ours\r\n") && !new.replace("\r\n", "").contains('\n'));
    insta::assert_snapshot!(new.replace(['\r', '\u{feff}'], ""));
    assert!(read(&dockerfile).contains("ARG BASE=tools:1\n"));
    let check = world.berth(&world.main, "init --check --json").ok().json();
    assert_eq!(check["unused"], json!([]));

    let again = world.berth(&world.main, "init --agent claude --json").ok().json();
    assert_eq!(again["files"], json!([]));
    world.berth(&world.main, "init --agent codex").ok().says("to install codex, add");
    assert!(read(&settings).contains("@openai"));
}

#[test]
fn an_agent_is_like_the_app_if_that_image_has_apt() {
    let stack = "services: {db: {image: postgres}, jobs: {build: .}, web: {build: .}}";
    let world = World::offline(&[("compose.yaml", stack), ("Dockerfile", "FROM python:3-slim")]);
    let init = || world.berth(&world.main, "init --agent claude --dry-run").ok();
    init().prints("like = \"web\"");

    write(world.main.join("Dockerfile"), "FROM python:3-alpine");
    let ran = init().says("the agent lacks the variables of `web`");
    assert!(!ran.stdout.contains("like = "), "{}", ran.stdout);
}
