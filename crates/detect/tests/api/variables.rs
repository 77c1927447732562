use std::fmt::Write;

use detect::{Supplier, interpolate};

use crate::folder::Folder;

#[test]
fn templates_mean_what_they_do_in_compose() {
    let lookup = |name: &str| match name {
        "SET" | "lower" => Some("$v".to_owned()),
        "EMPTY" => Some(String::new()),
        _ => None,
    };
    for (template, expected) in [
        ("$SET ${SET} $lower $Lower.", Some("$v $v $v .")),
        ("$$SET $$$SET $ $1 a$", Some("$SET $$v $ $1 a$")),
        ("${EMPTY:-a}|${EMPTY-a}|${UNSET-a}", Some("a||a")),
        ("${EMPTY:+a}|${EMPTY+a}|${UNSET+a}", Some("|a|")),
        ("${EMPTY?}${SET:?}", Some("$v")),
        ("${UNSET:-${EMPTY:-${SET}}x}y", Some("$vxy")),
        ("${SET:-${UNSET:?}}", Some("$v")),
        ("${UNSET:-{a}}|${SET:-{a}}", Some("{a}|$v")),
        ("${EMPTY:?}", None),
        ("${UNSET:-${UNSET?}}", None),
        ("${}", None),
        ("${SET:1}", None),
        ("${SET:-a\n}", None),
    ] {
        assert_eq!(interpolate(template, lookup).ok().as_deref(), expected, "{template}");
    }
}

#[test]
fn every_reference_is_found_and_combined() {
    let folder = Folder::with(&[
        (
            "compose.yaml",
            r#"x-shared: &shared
  image: app:${TAG:-latest}  # not $COMMENT
x-unused: $ORPHAN
include: [db/compose.yaml]
services:
  api:
    <<: *shared
    user: ${REPLACED:?say who}
    command: |
      echo $$ESCAPED
      echo $$ ${SHELL_SET:-${UNTAKEN:?}} ${FLAG:+--on}
    environment: [BARE, FROM_FILE, "MIXED=${mixed:-1}"]
  web:
    <<: *shared
    hostname: ${mixed}-${COMPOSE_PROJECT_NAME}-$INNER
    build: {args: [BARE]}
"#,
        ),
        ("compose.override.yaml", "services: {api: {user: root}}"),
        (".env", "FROM_FILE=\nTAG=$NOT_IN_YAML"),
        ("db/compose.yaml", "services: {db: {image: $INNER$DB_ONLY}}"),
        ("db/.env", "INNER=1\nDB_ONLY=1"),
    ]);
    let project = folder.loader().env([("SHELL_SET", "1")]).load().unwrap();
    let mut out = String::new();
    for v in &project.variables {
        let need = if v.required {
            "required"
        } else if v.needed {
            "needed"
        } else {
            "optional"
        };
        let (default, message, supplied) = (&v.default, &v.message, &v.supplied);
        writeln!(
            out,
            "{} {need} {} {:?}\n  default {default:?}, message {message:?}, from {supplied:?}",
            v.name, v.at, v.services
        )
        .unwrap();
    }
    insta::assert_snapshot!(folder.redact(out));

    let [bare, from_file] = &project.passthrough[..] else { panic!("{:?}", project.passthrough) };
    assert_eq!(
        (&*bare.name, &bare.supplied, bare.services.join(" ")),
        ("BARE", &None, "api web".into())
    );
    assert_eq!(from_file.supplied, Some(Supplier::File(folder.root.join(".env"))));
}
