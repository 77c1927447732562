//! Files as people save and paste them: read right, or refused with the cause.

use serde_json::{Value, json};

use crate::world::{World, write};

const COMPOSE: &str = "services:\n  web:\n    image: web\n    ports: ['${PORT:-3000}:80']\n";

#[test]
fn a_port_may_be_quoted() {
    let config = "[sandbox.ports]\nPORT = \"3000\"\n";
    let world = World::offline(&[("compose.yaml", COMPOSE), ("infra.toml", config)]);
    let sandbox = world.sandbox("a");
    let variables = world.berth(&sandbox.dir, "env --json").ok().json();
    assert_ne!(sandbox.port("web", 80), 3000);
    assert_eq!(variables["PORT"], json!(sandbox.port("web", 80).to_string()));
}

#[test]
fn what_cannot_be_read_as_meant_is_named() {
    let fenced = |text: &str| format!("```\n{text}```\n");
    let cases = [
        (".env", "A=1\rPORT=4000\r".to_owned(), ".env:1:3", "carriage return"),
        (".env", "# ports\rPORT=4000\r".to_owned(), ".env:1:1", "carriage return"),
        (".env", "A=1\nexport\u{a0}PORT=4000\n".to_owned(), ".env:2:", "no-break space"),
        (".env", fenced("PORT=4000\n"), ".env:1:1", "Markdown code fence"),
        ("compose.yaml", String::new(), "compose.yaml:1:1", "is empty"),
        ("compose.yaml", "# to do\n".to_owned(), "compose.yaml:1:1", "is empty"),
        ("compose.yaml", fenced(COMPOSE), "compose.yaml:1:1", "Markdown code fence"),
        ("compose.yaml", COMPOSE.replace("  ", "\u{a0}\u{a0}"), "compose.yaml:2:1", "no-break"),
        ("compose.yaml", COMPOSE.replace("e: ", "e:\u{a0}"), "compose.yaml:3:11", "no-break"),
        ("infra.toml", fenced("[sandbox]\n"), "infra.toml:1:", "Markdown code fence"),
        ("infra.toml", "[project]\nname\u{a0}= 'a'\n".to_owned(), "infra.toml:2:", "no-break"),
    ];
    for (file, text, place, cause) in cases {
        let world = World::offline(&[("compose.yaml", COMPOSE)]);
        write(world.main.join(file), &text);
        world.berth(&world.main, "detect").exits(2).says(place).says(cause);
    }

    let world = World::offline(&[("compose.yaml", COMPOSE), ("compose.override.yaml", "")]);
    let text = "    environment:\n      GREETING: Note:\u{a0}bonjour\u{a0}!\n";
    write(world.main.join("compose.yaml"), &format!("{COMPOSE}{text}"));
    world.berth(&world.main, "detect").ok();
    for (text, cause) in [(fenced("[program]\n"), "code fence"), ("a\u{a0}= 1".into(), "no-break")]
    {
        write(world.main.join("smoke.toml"), &text);
        let ran = world.berth(&world.main, "smoke check").output();
        assert!([ran.stdout, ran.stderr].concat().contains(cause), "{cause}");
    }
}

/// The dotted path of each key in a JSON Schema, with `X` for a name of the user's choosing.
fn keys(root: &Value, schema: &Value, path: &str, all: &mut Vec<String>) {
    if let Some(target) = schema["$ref"].as_str().and_then(|to| root.pointer(&to[1..])) {
        return keys(root, target, path, all);
    }
    let named = schema["properties"].as_object().into_iter().flatten();
    let free = Some(("X", &schema["additionalProperties"])).filter(|(_, any)| any.is_object());
    for (key, inner) in named.map(|(key, inner)| (key.as_str(), inner)).chain(free) {
        all.push(format!("{path}{key}"));
        keys(root, inner, &format!("{path}{key}."), all);
    }
}

#[test]
fn no_message_about_infra_toml_names_a_rust_type() {
    let world = World::offline(&[("compose.yaml", COMPOSE)]);
    let schema = world.berth(&world.main, "schema infra").ok().json();
    let mut all = Vec::new();
    keys(&schema, &schema, "", &mut all);
    assert!(all.contains(&"sandbox.ports.X".to_owned()), "{all:?}");

    let jargon =
        "u16 u32 u64 i64 f64 usize nonzero struct enum variant sequence map spanned invalid wanted";
    for key in all {
        for value in ["-1", "'x'", "[[]]", "{a = 1}"] {
            write(world.main.join("infra.toml"), &format!("{key} = {value}\n"));
            let said = world.berth(&world.main, "trust --check").output().stderr;
            let mut words = said.split(|c: char| !c.is_alphanumeric());
            let is_jargon = |word: &str| jargon.split(' ').any(|name| name == word);
            assert!(!words.any(is_jargon), "{key} = {value}: {said}");
        }
    }
}
