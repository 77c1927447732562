//! Where secrets come from, and when they are fetched again.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::world::{World, read, write};

fn world(secrets: &str) -> World {
    let config = format!("[sandbox]\nsecret_timeout = 1\n[sandbox.secrets]\n{secrets}");
    World::offline(&[
        ("compose.yaml", "services: {app: {image: x}}"),
        ("infra.toml", &config),
        (".gitignore", ".env\nprivate/"),
    ])
}

/// The `S_…` variables that a sandbox has.
fn secrets(world: &World, dir: &Path) -> Value {
    let mut all = world.berth(dir, "env --secrets --json").ok().json();
    all.as_object_mut().unwrap().retain(|name, _| name.starts_with("S_"));
    all
}

#[test]
fn every_source_gives_its_value() {
    let world = world(
        r#"S_SHELL = "$BOTH"
           S_DOTENV = "${ONLY_IN_FILE}"
           S_OPTIONAL = "$NOWHERE?"
           S_ENV = "env://BOTH"
           S_KEY = "dotenv://private/keys#KEY"
           S_FILE = "file://private/token"
           S_COMMAND = "cmd://printf 'two\\nlines\\n'"
           S_OP = "op://dev/stripe/key"
           S_LITERAL = "redis://user:pass@cache""#,
    );
    write(world.main.join(".env"), "BOTH=file\nONLY_IN_FILE='a #b'\n");
    write(world.main.join("private/keys"), "\u{feff}KEY=value\r\n");
    write(world.main.join("private/token"), "\u{feff}token\r\n");
    let op = world.root.join("bin/op");
    write(&op, "#!/bin/sh\necho \"op $*\"\n");
    fs::set_permissions(&op, Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", world.root.display(), std::env::var("PATH").unwrap());

    let made = world
        .berth(&world.main, "new --no-start --json a")
        .env("BOTH", "shell")
        .env("PATH", path)
        .ok();
    let sandbox = crate::world::Sandbox::from(made.json());
    let expected = json!({
        "S_SHELL": "shell", "S_DOTENV": "a #b", "S_ENV": "shell", "S_KEY": "value",
        "S_FILE": "token", "S_COMMAND": "two\nlines", "S_OP": "op read op://dev/stripe/key",
        "S_LITERAL": "redis://user:pass@cache",
    });
    assert_eq!(secrets(&world, &sandbox.dir), expected);
    assert!(!world.berth(&sandbox.dir, "env").ok().stdout.contains("export S_"));
    let mode = sandbox.slot_dir.join(".env.secrets").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_secret_is_fetched_again_only_on_request_or_when_its_reference_changes() {
    let world = world("S_A = 'cmd://cat private/a'\nS_NEW = 'generate://'");
    write(world.main.join("private/a"), "first");
    write(world.main.join("private/b"), "other");
    let dir = world.sandbox("a").dir;
    let generated = secrets(&world, &dir)["S_NEW"].as_str().unwrap().to_owned();
    assert!(generated.len() == 32 && generated.chars().all(|c| c.is_ascii_alphanumeric()));
    assert_ne!(secrets(&world, &world.sandbox("b").dir)["S_NEW"], generated);
    let after = |flags: &str, code, value: &str| {
        world.berth(&dir, &format!("up --no-start {flags}")).exits(code);
        assert_eq!(secrets(&world, &dir), json!({"S_A": value, "S_NEW": generated}));
    };

    write(world.main.join("private/a"), "second");
    after("", 0, "first");
    after("--refresh-secrets", 0, "second");
    fs::remove_file(world.main.join("private/a")).unwrap();
    after("--refresh-secrets", 1, "second");

    // A generated value outlasts a spell on a branch whose config lacks it.
    let config = read(dir.join("infra.toml"));
    write(dir.join("infra.toml"), "");
    world.berth(&dir, "up --no-start").ok();
    write(dir.join("infra.toml"), &config.replace("private/a", "private/b"));
    world.berth(&dir, "trust").ok();
    after("", 0, "other");
}

#[test]
fn a_secret_from_a_file_follows_it_at_each_up() {
    let world = world("S_A = '$A'\nS_B = 'dotenv://private/env#B'\nS_C = 'file://private/c'");
    let set = |value: &str| {
        write(world.main.join(".env"), &format!("A={value}"));
        write(world.main.join("private/env"), &format!("B={value}"));
        write(world.main.join("private/c"), value);
    };
    set("first");
    let dir = world.sandbox("a").dir;
    let second = json!({"S_A": "second", "S_B": "second", "S_C": "second"});
    set("second");
    world.berth(&dir, "up --no-start").ok();
    assert_eq!(secrets(&world, &dir), second);

    // A value that cannot be had any more stays.
    write(world.main.join(".env"), "");
    fs::remove_dir_all(world.main.join("private")).unwrap();
    world.berth(&dir, "up --no-start").ok();
    assert_eq!(secrets(&world, &dir), second);
}

#[test]
fn programs_that_hang_fail_or_print_no_text_are_problems() {
    let world = world(
        r#"S_BINARY = "cmd://printf '\\377'"
           S_FAILS = "cmd://echo hunter2; echo hunter2 is wrong >&2; exit 3"
           S_HANGS = "cmd://sleep 600""#,
    );
    let failure = world.berth(&world.main, "new --no-start a").exits(1).stderr;
    insta::assert_snapshot!(world.tidy(&failure[failure.find("error:").unwrap()..]));
}

#[test]
fn a_shell_reads_the_variables_back_as_they_are() {
    let value = "a$b 'c' \"d\" #e \\f\n`g`!é";
    let world = world("S_ODD = '$ODD'");
    world.berth(&world.main, "new --no-start a").env("ODD", value).ok();
    let script = world.berth(&world.main, "env --secrets --sandbox a").ok().stdout;
    let shell = world.command(&world.main, "sh", "-c").arg(script + "printf %s \"$S_ODD\"");
    assert_eq!(shell.ok().stdout, value);
}
