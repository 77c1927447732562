//! Files as people save them, and files as nobody would.

use std::io;

use detect::{Loader, dotenv, interpolate};
use proptest::prelude::*;

use crate::folder::Folder;
use crate::seeded::{ENV_VALUE, TEMPLATE, samples, soup};

const COMPOSE: &str = r#"name: shop
include: [{path: other.yaml, env_file: .env}]
x-base: &base {restart: always, dns: 1.1.1.1}
services:
  app:
    <<: *base
    extends: {file: other.yaml, service: db}
    build: {context: ., args: [A], additional_contexts: {x: ../x}}
    ports: ["${PORT:-80}:80", {target: 1, published: 2-3}]
    volumes: [./é:/data:ro, {type: volume, source: data, target: /v}]
    env_file: [.env, {path: .env, format: raw}, {path: raw.env, format: raw}]
    depends_on: !override {db: {condition: service_healthy}}
    networks: {default: {aliases: [a]}}
    extra_hosts: {h: ["::1"]}
    secrets: [key]
    environment:
      QUOTED: "one
        two"
      SCRIPT: |
        echo $A
        echo ${B:?b}
networks: {default: {ipam: {config: [{subnet: 10.0.0.0/24}]}}}
volumes: {data: }
secrets: {key: {file: ~/key}}
x-last: |
  $A
"#;
const OTHER: &str = "services:\n  db:\n    image: db\n    user: $A\n";
const ENV: &str = "A=é\n# c\nB=\"b\"\nPORT=81\nHOME\n";

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    type Save = fn(&str) -> Vec<u8>;
    let saves: [Save; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let results = saves.map(|save| {
        let folder = Folder::with(&[]);
        let files =
            [("compose.yaml", COMPOSE), ("other.yaml", OTHER), (".env", ENV), ("raw.env", "R=r\n")];
        files.iter().for_each(|(name, text)| folder.write(name, save(text)));
        let project = folder.loader().env([("HOME", "/home/me")]).load().unwrap();
        assert_eq!(project.problems, []);
        let values = serde_json::to_string(&project.services["app"].attributes).unwrap();
        let places = format!("{project:?}");
        folder.redact(values + &places).replace(folder.root.parent().unwrap().to_str().unwrap(), "")
    });
    results.iter().for_each(|result| assert_eq!(result, &results[0]));
}

const YAML: &[&str] = &[
    "[",
    "]",
    "{",
    "}",
    ": ",
    ", ",
    "- ",
    "-",
    "\n",
    "\n    ",
    "\t",
    "#",
    "'",
    "\"",
    "\\'",
    "|",
    "~",
    "&base ",
    "*base",
    "<<: ",
    "!reset ",
    "!override ",
    "\n---\n",
    "${",
    "$A",
    "é",
    "0",
    "99999",
    ":",
    "/",
    "..",
    "compose.yaml",
    "app",
    "\0",
    "\r",
    "2024-02-01",
];

#[test]
fn no_damage_to_a_project_causes_a_panic() {
    let edits = prop::collection::vec((0..COMPOSE.len(), 0..12_usize, soup(YAML, 2)), 1..3);
    let mut loaded = 0;
    for edits in samples(edits, 1500) {
        let mut bytes = COMPOSE.as_bytes().to_vec();
        for (start, length, text) in edits {
            let end = bytes.len();
            bytes.splice(start.min(end)..(start + length).min(end), text.bytes());
        }
        let loader =
            Loader::new("/p").files(["compose.yaml", "compose.yaml"]).read_with(move |path| {
                match path.to_str().unwrap() {
                    "/p/compose.yaml" => Ok(bytes.clone()),
                    "/p/other.yaml" => Ok(OTHER.into()),
                    "/p/.env" => Ok(ENV.into()),
                    _ => Err(io::ErrorKind::NotFound.into()),
                }
            });
        match loader.load() {
            Ok(_) => loaded += 1,
            Err(error) => assert!(error.location().is_some(), "{error}"),
        }
    }
    assert!(loaded > 150, "only {loaded} got past the parser");
}

#[test]
fn no_text_makes_the_small_parsers_panic() {
    let lookup = |name: &str| (name == "SET").then(|| "é".to_owned());
    for text in samples(prop_oneof![soup(TEMPLATE, 12), soup(ENV_VALUE, 12), ".*"], 6000) {
        if !text.contains('$') {
            assert_eq!(interpolate(&text, lookup).unwrap(), text);
        }
        assert_eq!(interpolate(&text.replace('$', "$$"), lookup).unwrap(), text);
        drop(interpolate(&text, lookup));
        for text in [format!("K={text}"), format!("K=\"{text}\""), text] {
            for entry in dotenv::parse(&text, lookup).unwrap_or_default() {
                assert!(text.get(entry.span).is_some(), "{text:?}");
            }
        }
    }
}
