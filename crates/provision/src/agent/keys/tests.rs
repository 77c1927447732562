use proptest::prelude::*;

use super::replace::Rules;
use super::*;

const TOKEN: &str = "made0up1for2this3test4only";

fn source(file: &str, format: Format, text: &str) -> Source {
    let hosts = BTreeSet::from(["db".to_owned(), "mail".to_owned()]);
    Source::new(file.into(), format, Some(text.replace("TOKEN!", TOKEN)), &hosts)
}

/// What an agent sees of one file, with each stand-in shortened to `***`.
fn seen(rules: &Rules, file: &str, format: Format, text: &str) -> String {
    let source = source(file, format, text);
    let seen = rules.keys(&source.found).replace_in(&text.replace("TOKEN!", TOKEN));
    crate::base::pattern::pattern("berthstandin[0-9a-f]{32}").replace_all(&seen, "***").into()
}

fn env(text: &str) -> String {
    seen(&Rules::default(), ".env", Format::Env, text)
}

#[test]
fn keys_of_third_parties_are_replaced_however_they_are_written() {
    let cases = [
        ("STRIPE_KEY=sk_live_TOKEN!", "STRIPE_KEY=sk_live_***"),
        (
            "\u{feff}export SMTP_PASS='two words' # note\r\n",
            "\u{feff}export SMTP_PASS='***' # note\r\n",
        ),
        ("# OLD_TOKEN=hunter2", "# OLD_TOKEN=***"),
        ("# the old one was ghp_TOKEN!", "# the old one was ghp_***"),
        (r#"A_SECRET="a\"b,c;d$e""#, r#"A_SECRET="***""#),
        ("A_PASSWORD=ab,cd;ef(gh", "A_PASSWORD=***"),
        ("A_PASSWORD=test-hunter2", "A_PASSWORD=***"),
        ("UNNAMED=TOKEN!", "UNNAMED=***"),
        ("A=postgres://me:hunter2@db.example.com/a", "A=postgres://me:***@db.example.com/a"),
        ("HOOK=https://chat.test/hooks/TOKEN!", "HOOK=https://chat.test/hooks/***"),
        ("A=Server=sql.test;Password=hunter2;", "A=Server=sql.test;Password=***;"),
        ("DB_HOST=db.test\nDB_PASSWORD=hunter2", "DB_HOST=db.test\nDB_PASSWORD=***"),
        ("HOST=0.0.0.0\nAPI_KEY=hunter2", "HOST=0.0.0.0\nAPI_KEY=***"),
        ("SECRET_KEY=sk_live_TOKEN!", "SECRET_KEY=sk_live_***"),
        ("CACHE_KEY=session\nSTORE=session", "CACHE_KEY=***\nSTORE=session"),
        ("A=\"-----BEGIN PRIVATE KEY-----\nab\n-----END PRIVATE KEY-----\"", "A=\"***\""),
    ];
    for (text, expected) in cases {
        assert_eq!(env(text), expected);
    }
}

#[test]
fn what_opens_only_the_sandbox_stays_and_so_do_plain_settings() {
    let texts = [
        "DATABASE_URL=postgres://me:hunter2@db:5432/a\nPGPASSWORD=hunter2",
        "A=redis://:hunter2@localhost:6379\nB=amqp://me:hunter3@[::1]/",
        "# DB_HOST=db.test\nDB_HOST=db\nDB_PASSWORD=hunter2",
        "MAIL_HOST=mail\nMAIL_PASSWORD=hunter2",
        "A=Server=db;Password=hunter2;",
        "MAILGUN_API_KEY=fake-key\nA_TOKEN=your_token_here",
        "DJANGO_SECRET_KEY=hunter2\nAPP_KEY=base64:abcdefgh\nJWT_SECRET=hunter3",
        "TOKEN_EXPIRY=15minutes\nAUTH_STRATEGY=session\nA_KEY=$OTHER_KEY\nB_KEY=${OTHER}",
    ];
    for text in texts {
        assert_eq!(env(text), text);
    }
    let deployed = seen(&Rules::default(), ".env.production", Format::Env, "JWT_SECRET=hunter2");
    assert_eq!(deployed, "JWT_SECRET=***");
}

#[test]
fn other_formats_keep_their_shape() {
    let pem = r"-----BEGIN PRIVATE KEY-----\nab\n-----END PRIVATE KEY-----";
    let account = format!(r#"{{"id": "1", "private_key": "{pem}\n"}}"#);
    let cases = [
        (Format::Other, account.as_str(), r#"{"id": "1", "private_key": "***\n"}"#),
        (Format::Settings, "//npm.test:81/:_authToken=hunter2", "//npm.test:81/:_authToken=***"),
        (Format::Settings, "machine a login b password hunter2", "machine a login b password ***"),
        (
            Format::Settings,
            r#"<add key="ApiKey" value="hunter2"/>"#,
            r#"<add key="ApiKey" value="***"/>"#,
        ),
        (
            Format::Settings,
            "a:\n host: db\n password: hunter2\n\nb:\n host: b.test\n password: hunter3",
            "a:\n host: db\n password: hunter2\n\nb:\n host: b.test\n password: ***",
        ),
        (Format::Settings, "password: <%= ENV['A'] %>", "password: <%= ENV['A'] %>"),
        (
            Format::Code,
            "token: process.env.A, apiKey: 'hunter2'",
            "token: process.env.A, apiKey: '***'",
        ),
        (Format::Code, "define('SMTP_PASS', 'hunter2');", "define('SMTP_PASS', '***');"),
        (Format::Key, "two words\n", "***\n"),
        (Format::Key, "abcdefghijk=\n", "***\n"),
        (Format::Key, "https://me:hunter2@git.test\n", "https://me:***@git.test\n"),
    ];
    for (format, text, expected) in cases {
        assert_eq!(seen(&Rules::default(), "file", format, text), expected);
    }
}

#[test]
fn the_rules_beat_what_a_file_says() {
    let check = |rules: Rules, text| seen(&rules, ".env", Format::Env, text);
    let values = || BTreeSet::from(["hunter2".to_owned()]);
    let plain = "A_KEY=hunter2";
    assert_eq!(check(Rules { given: values(), ..Rules::default() }, plain), plain);
    assert_eq!(check(Rules { own: values(), ..Rules::default() }, plain), plain);
    assert_eq!(check(Rules { public: plain.into(), ..Rules::default() }, plain), plain);

    let known = Rules { known: values(), ..Rules::default() };
    assert_eq!(check(known, "A_KEY=hunter2\nA_HOST=db"), "A_KEY=***\nA_HOST=db");

    let credentials = [("hunter2".to_owned(), "MODEL_KEY".to_owned())].into();
    let keys = Rules { credentials, given: values(), ..Rules::default() }.keys([]);
    assert_eq!(keys.replace_in("A=hunter2"), format!("A={}", stand_in("", "MODEL_KEY", "")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(17),
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_around_a_key_uncovers_it(before in "[ -~é\n]{0,40}", after in "[ -~é\n]{0,40}") {
        let seen = env(&format!("{before}\nSERVICE_KEY=TOKEN!\n{after}"));
        prop_assert!(!seen.contains(TOKEN));
    }
}
