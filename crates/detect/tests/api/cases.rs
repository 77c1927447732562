//! What Compose makes of several files. The end-to-end tests hold these against Compose too.

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) files: Vec<(&'static str, String)>,
    /// Some attributes of the service `app`, as JSON. `null` means absent.
    pub(crate) expected: &'static str,
}

/// A name, the attributes of `app` in the base file and in the override file, and the result.
const OVERRIDES: &[(&str, &str, &str, &str)] = &[
    (
        "a scalar is replaced",
        "hostname: a, user: u",
        "hostname: b",
        r#"{"hostname":"b","user":"u"}"#,
    ),
    (
        "null changes nothing",
        "hostname: a, dns: [1.1.1.1]",
        "hostname: , dns: ",
        r#"{"hostname":"a","dns":["1.1.1.1"]}"#,
    ),
    ("a command is replaced", "command: [a, b]", "command: [c]", r#"{"command":["c"]}"#),
    (
        "a health test is replaced and its settings kept",
        "healthcheck: {test: [CMD, a], retries: 3}",
        "healthcheck: {test: [CMD, b]}",
        r#"{"healthcheck":{"test":["CMD","b"],"retries":3}}"#,
    ),
    (
        "pairs merge across forms",
        "environment: [A=1, B=2, C=a=b]",
        "environment: {B: 3, A: }",
        r#"{"environment":{"A":null,"B":"3","C":"a=b"}}"#,
    ),
    (
        "one value is a list, and repeats go",
        "dns: 1.1.1.1, cap_add: [A, B]",
        "dns: [8.8.8.8], cap_add: [B, C]",
        r#"{"dns":["1.1.1.1","8.8.8.8"],"cap_add":["A","B","C"]}"#,
    ),
    (
        "ports are unique once ranges are written out",
        "ports: ['80-81:90-91']",
        "ports: ['81:91', '81:91/udp']",
        r#"{"ports":[{"mode":"ingress","published":"80","target":90,"protocol":"tcp"},
                     {"mode":"ingress","published":"81","target":91,"protocol":"tcp"},
                     {"mode":"ingress","published":"81","target":91,"protocol":"udp"}]}"#,
    ),
    (
        "a mount replaces the one on its target",
        "volumes: ['./a:/data/:ro']",
        "volumes: [{type: bind, source: b, target: /data}]",
        r#"{"volumes":[{"type":"bind","source":"ROOT/b","target":"/data"}]}"#,
    ),
    (
        "a build's short form is its context",
        "build: {context: a, target: dev, args: [X=1]}",
        "build: b",
        r#"{"build":{"context":"ROOT/b","dockerfile":"Dockerfile","target":"dev","args":{"X":"1"}}}"#,
    ),
    (
        "a listed dependency undoes a condition",
        "depends_on: {db: {condition: service_healthy, restart: true}}",
        "depends_on: [db]",
        r#"{"depends_on":{"db":{"condition":"service_started","required":true,"restart":true}}}"#,
    ),
    (
        "a listed network keeps its aliases",
        "networks: {back: {aliases: [a]}}",
        "networks: [back, default]",
        r#"{"networks":{"back":{"aliases":["a"]},"default":null}}"#,
    ),
    (
        "hosts add up across forms",
        "extra_hosts: {a: [1.1.1.1], b: 2.2.2.2}",
        "extra_hosts: ['c:[::1]']",
        r#"{"extra_hosts":["a=1.1.1.1","b=2.2.2.2","c=::1"]}"#,
    ),
    (
        "another log driver drops the options",
        "logging: {driver: a, options: {x: y}}",
        "logging: {driver: b}",
        r#"{"logging":{"driver":"b"}}"#,
    ),
    (
        "!reset removes and !override replaces",
        "container_name: one, dns: [1.1.1.1], environment: {A: 1, B: 2}",
        "container_name: !reset null, dns: !override [8.8.8.8], environment: {A: !reset null}",
        r#"{"container_name":null,"dns":["8.8.8.8"],"environment":{"B":"2"}}"#,
    ),
    (
        "!reset cannot reach into a list",
        "environment: [A=1]",
        "environment: {A: !reset null}",
        r#"{"environment":{"A":"1"}}"#,
    ),
    (
        "numbers are respelt unless tagged",
        "environment: {A: 1.10, B: 010, C: 0x1F, D: 1_000, E: 1e7, F: True, G: no, H: 2024-02-01}",
        "environment: {I: !!str 010, J: !override 1.10}",
        r#"{"environment":{"A":"1.1","B":"8","C":"31","D":"1000","E":"1e+07","F":"true","G":"no",
                           "H":"2024-02-01 00:00:00 +0000 UTC","I":"010","J":"1.10"}}"#,
    ),
    (
        "sharing a namespace is a dependency",
        "links: ['db:alias']",
        "network_mode: 'service:db'",
        r#"{"networks":null,
            "depends_on":{"db":{"condition":"service_started","required":true,"restart":true}}}"#,
    ),
];

type Files = &'static [(&'static str, &'static str)];

/// A name, a project's files, and the result.
const PROJECTS: &[(&str, Files, &str)] = &[
    (
        "own keys beat merged ones, and earlier merged ones beat later",
        &[(
            "compose.yaml",
            "x-a: &a {user: a, hostname: a}\nx-b: &b {user: b, image: b}\n\
             services: {app: {hostname: own, <<: [*a, *b]}}",
        )],
        r#"{"user":"a","hostname":"own","image":"b"}"#,
    ),
    (
        "a later document overrides, with tags that come through an anchor",
        &[(
            "compose.yaml",
            "services: {app: {image: a, user: u}}\n---\n\
             x-r: &r {user: !reset null}\nservices: {app: {<<: *r, image: b}}",
        )],
        r#"{"image":"b","user":null}"#,
    ),
    (
        "an include has its own folder and .env, beneath ours",
        &[
            ("compose.yaml", "include: [sub/c.yaml]\nservices: {app: {user: top}}"),
            (".env", "A=top"),
            ("sub/.env", "A=sub\nB=sub-$A\nC=c"),
            (
                "sub/c.yaml",
                "services: {app: {build: {args: [C]}, user: sub, environment: [X=$A $B, C]}}",
            ),
        ],
        r#"{"user":"top","environment":{"X":"top sub-top","C":"c"}}"#,
    ),
    (
        "a nested include's settings start from the including project",
        &[
            ("compose.yaml", "include: [a/c.yaml]"),
            (
                "a/c.yaml",
                "include: [{path: [b/c.yaml, o.yaml], project_directory: p, env_file: e}]",
            ),
            ("a/e", "USER_NAME=e"),
            ("a/p/.env", "USER_NAME=unread"),
            ("a/b/c.yaml", "services: {app: {build: {target: t}}}"),
            ("a/o.yaml", "services: {app: {user: $USER_NAME}}"),
        ],
        r#"{"user":"e","build":{"context":"ROOT/a/p","dockerfile":"Dockerfile","target":"t"}}"#,
    ),
    (
        "a file included twice counts once",
        &[
            ("compose.yaml", "include: [a.yaml, b.yaml]"),
            ("a.yaml", "include: [c.yaml]"),
            ("b.yaml", "include: [c.yaml]"),
            ("c.yaml", "services: {app: {image: x, group_add: [g]}}"),
        ],
        r#"{"group_add":["g"]}"#,
    ),
    (
        "an override file resets what was included",
        &[
            ("compose.yaml", "include: [c.yaml]"),
            ("c.yaml", "services: {app: {image: x, ports: ['1:1']}}"),
            ("compose.override.yaml", "services: {app: {ports: !reset []}}"),
        ],
        r#"{"image":"x","ports":null}"#,
    ),
    (
        "each extended file has its own folder",
        &[
            (
                "compose.yaml",
                "services: {app: {extends: {file: a/c.yaml, service: one}, user: !reset null}}",
            ),
            ("a/c.yaml", "services: {one: {extends: {file: b/c.yaml, service: two}, env_file: e}}"),
            ("a/e", "E=1"),
            ("a/b/c.yaml", "services: {two: {extends: three}, three: {build: ., user: u}}"),
        ],
        r#"{"user":null,"extends":null,"environment":{"E":"1"},
            "build":{"context":"ROOT/a/b","dockerfile":"Dockerfile"}}"#,
    ),
    (
        "env files lie beneath environment and see it",
        &[
            (
                "compose.yaml",
                "services: {app: {image: x, environment: [OWN=own, BARE], label_file: l,
                   env_file: [a, b, {path: r, format: raw}, {path: none, required: false}]}}",
            ),
            (".env", "TOP=top"),
            ("a", "A=1\nOWN=a\nTOP=a\nBARE=a"),
            ("b", "B=$A $OWN $TOP\nA=2"),
            ("r", "R='$A' # r"),
            ("l", "L=l$TOP"),
        ],
        r#"{"labels":{"L":"l"},
            "environment":{"A":"2","B":"1 own top","BARE":null,"OWN":"own","R":"'$A' # r","TOP":"a"}}"#,
    ),
    (
        "slips that Compose forgives",
        &[(
            "compose.yaml",
            "services:\n  app:\n    image: \"é\"# one\n    user: \"\\\\'s \\'\"# two\n    \
             command: [\n\ttar,\n\t-, 'a'\n\t]\n",
        )],
        r#"{"image":"é","user":"\\'s '","command":["tar","-","a"]}"#,
    ),
];

pub(crate) fn all() -> impl Iterator<Item = Case> {
    let overrides = OVERRIDES.iter().map(|&(name, base, over, expected)| {
        let base = format!(
            "services: {{app: {{image: x, {base} }}, db: {{image: x}}}}\nnetworks: {{back: }}"
        );
        let over = format!("services: {{app: {{ {over} }}}}");
        Case {
            name,
            files: vec![("compose.yaml", base), ("compose.override.yaml", over)],
            expected,
        }
    });
    overrides.chain(PROJECTS.iter().map(|&(name, files, expected)| Case {
        name,
        files: files.iter().map(|&(path, text)| (path, text.into())).collect(),
        expected,
    }))
}

impl Case {
    /// Checks the JSON of `app`'s attributes.
    pub(crate) fn check(&self, actual: &str) {
        let actual: serde_json::Value = serde_json::from_str(actual).unwrap();
        let expected: serde_json::Map<_, _> = serde_json::from_str(self.expected).unwrap();
        for (key, expected) in expected {
            assert_eq!(actual[&key], expected, "{}: {key}", self.name);
        }
    }
}
