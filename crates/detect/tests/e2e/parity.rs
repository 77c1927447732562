//! What we accept goes to Compose in one batch. Compose stops at the first thing that it refuses,
//! so of what we refuse only a few are tried, one at a time.

use detect::{dotenv, interpolate};
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::folder::Folder;
use crate::seeded::{ENV_VALUE, TEMPLATE, samples, soup};
use crate::{cases, compose};

const VARIABLES: &[(&str, &str)] = &[("SET", "a $b {c}"), ("EMPTY", ""), ("Lower_1", "low")];
const REFUSALS: usize = 12;

fn lookup(name: &str) -> Option<String> {
    VARIABLES.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
}

#[test]
fn the_merge_cases_are_what_compose_does() {
    for case in cases::all() {
        let folder = Folder::with(&[]);
        case.files.iter().for_each(|(name, text)| folder.write(name, text));
        let services = compose::services(&folder, &[]);
        case.check(
            &folder.redact(&services.unwrap_or_else(|e| panic!("{}: {e}", case.name))["app"]),
        );
    }
}

#[test]
fn templates_give_what_compose_gives() {
    let project = |templates: &[String]| {
        let yaml = json!({"services": {"app": {"image": "x", "command": templates}}});
        Folder::with(&[("compose.yaml", &yaml.to_string())])
    };
    let (accepted, refused): (Vec<_>, Vec<_>) =
        samples(soup(TEMPLATE, 8), 8000).into_iter().partition(|t| interpolate(t, lookup).is_ok());
    assert!(accepted.len() > 2000);

    let services = compose::services(&project(&accepted), VARIABLES).unwrap();
    for (index, template) in accepted.iter().enumerate() {
        let ours = interpolate(template, lookup).unwrap();
        assert_eq!(services["app"]["command"][index], ours, "{template:?}");
    }
    for template in refused[..REFUSALS].chunks(1) {
        let refusal = compose::services(&project(template), VARIABLES).expect_err(&template[0]);
        assert!(refusal.contains("interpolat"), "{refusal}");
    }
}

/// A project with one service, `sN`, for each env file.
fn with_env_files(texts: &[String]) -> Folder {
    let folder = Folder::with(&[]);
    let mut services = Map::new();
    for (index, text) in texts.iter().enumerate() {
        folder.write(&format!("{index}.env"), text);
        services
            .insert(format!("s{index}"), json!({"image": "x", "env_file": format!("{index}.env")}));
    }
    folder.write("compose.yaml", json!({"services": services}).to_string());
    folder
}

fn env_file() -> impl Strategy<Value = String> {
    const STARTS: &[&str] = &[
        "K=",
        "K=",
        "K = ",
        "export K=",
        "a.b-c[0]: ",
        "SET=",
        "exported=",
        "# ",
        "SET\nUNSET\nK=",
    ];
    let quote = prop::sample::select(&["", "'", "\""][..]);
    let line =
        (prop::sample::select(STARTS), quote, soup(ENV_VALUE, 5), soup(&[" ", " # c", "\r"], 2))
            .prop_map(|(start, quote, value, end)| format!("{start}{quote}{value}{quote}{end}\n"));
    prop::collection::vec(line, 1..3).prop_map(|lines| format!("FIRST=1\n{}", lines.concat()))
}

#[test]
fn env_files_are_read_as_compose_reads_them() {
    let (accepted, refused): (Vec<_>, Vec<_>) =
        samples(env_file(), 1200).into_iter().partition(|text| dotenv::parse(text, lookup).is_ok());
    assert!(accepted.len() > 600);

    let folder = with_env_files(&accepted);
    let services = compose::services(&folder, VARIABLES).unwrap();
    let project = folder.loader().env(VARIABLES.iter().copied()).load().unwrap();
    for (index, text) in accepted.iter().enumerate() {
        let name = format!("s{index}");
        let ours = serde_json::to_value(&project.services[&name].attributes).unwrap();
        assert_eq!(ours["environment"], services[&name]["environment"], "{text:?}");
    }
    // Compose joins the lines around a bare CR in silence, which is refused here on purpose.
    let has_bare_cr = |text: &String| text.replace("\r\n", "").contains('\r');
    let refused: Vec<_> = refused.into_iter().filter(|text| !has_bare_cr(text)).collect();
    for text in refused[..REFUSALS].chunks(1) {
        let refusal = compose::services(&with_env_files(text), VARIABLES).expect_err(&text[0]);
        assert!(refusal.contains("0.env"), "{refusal}");
    }
}

#[test]
fn compose_reads_back_what_we_write() {
    let values = samples(prop_oneof![3 => soup(ENV_VALUE, 8), 1 => "[^\0]{0,12}"], 2000);
    let keys: Vec<_> = (0..values.len()).map(|index| format!("K{index}")).collect();
    let text: String =
        keys.iter().zip(&values).map(|(key, value)| dotenv::line(key, value)).collect();
    let references: Vec<_> = keys.iter().map(|key| format!("${key}")).collect();
    let yaml =
        json!({"services": {"app": {"image": "x", "env_file": ".env", "command": references}}});

    let folder = Folder::with(&[("compose.yaml", &yaml.to_string()), (".env", &text)]);
    let app: Value = compose::services(&folder, VARIABLES).unwrap()["app"].take();
    for (index, value) in values.iter().enumerate() {
        assert_eq!(app["environment"][&keys[index]], *value);
        assert_eq!(app["command"][index], *value);
    }
}
