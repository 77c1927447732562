//! Recognising secrets in the text of env and settings files, by their names and shapes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::pattern::pattern;
use crate::config::is_variable_name;

/// A name holds a secret if one of its words ends in one of these.
const SECRET_WORDS: &str = "AUTH CREDENTIAL CREDENTIALS DSN KEY KEYS PASS PASSPHRASE PASSWD \
    PASSWORD PAT PEPPER PW PWD SALT SECRET SECRETS SIGNATURE TOKEN TOKENS WEBHOOK";
/// A name that ends in one of these only says something about a secret, or holds a public hash.
const DESCRIBING_WORDS: &str = "ALGORITHM BACKEND COMMIT DIGEST DIR DOMAIN DRIVER EMAIL FILE \
    HEADER HOST IMAGE METHOD MODE NAME PATH PREFIX PROVIDER REVISION SHA TAG TYPE USER USERNAME \
    VERSION";
/// The usual passwords of development. Masking them would blot out ordinary words in every log.
const COMMON_VALUES: &str = "changeme database default development disabled elastic enabled \
    example localhost mariadb minioadmin mongodb password postgres postgresql production \
    rabbitmq secret testing";
/// Shorter values turn up by chance.
const SHORTEST_SECRET: usize = 6;
/// A run of letters and digits of this length is taken for a token, whatever its name.
const SHORTEST_TOKEN: usize = 20;

/// A name and its value, as JSON, YAML, INI, code or a connection string writes them.
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"([\w.-]+)["'\]]*[ \t]*(?:=>|[:=])[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s;,{}"']+))"#)
});

/// The names and values in settings of any format. A call, such as `getenv(…)`, is no value.
pub(crate) fn pairs(text: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for captures in PAIR.captures_iter(text) {
        let bare = captures.get(4).filter(|value| !value.as_str().contains(['(', '[', '<']));
        if let Some(value) = captures.get(2).or(captures.get(3)).or(bare) {
            found.push((captures[1].to_owned(), value.as_str().to_owned()));
        }
    }
    found
}

/// The names and values of an env file, and those inside its values, such as a connection string's.
///
/// A value may also come as it is written: that is the value in a file of `format: raw`, and all
/// there is to go by in a file that needs the shell's variables.
pub(super) fn assignments(text: &str) -> Vec<(String, String)> {
    let parsed = detect::dotenv::parse(text, |_| None).unwrap_or_default();
    let mut found: Vec<_> =
        parsed.iter().map(|entry| (entry.key.clone(), entry.value.clone())).collect();

    for line in text.lines() {
        let Some((name, value)) = line.trim_start().split_once('=') else { continue };
        if is_variable_name(name) && (parsed.is_empty() || value.contains('$')) {
            found.push((name.to_owned(), value.trim_matches(['"', '\'']).to_owned()));
        }
    }

    for entry in parsed.iter().filter(|entry| !entry.value.contains("://")) {
        found.extend(pairs(&entry.value));
    }
    found
}

/// The values among `entries`, or the parts of them, that look like secrets.
pub(super) fn secret_looking<'a>(
    entries: &'a [(String, String)],
    services: &BTreeSet<String>,
) -> Vec<&'a str> {
    secrets_by_entry(entries, services).into_iter().map(|(_, secret)| secret).collect()
}

/// Each secret-looking part of a value, after the index of its entry.
pub(crate) fn secrets_by_entry<'a>(
    entries: &'a [(String, String)],
    services: &BTreeSet<String>,
) -> Vec<(usize, &'a str)> {
    // A password that is also a user's, a database's or a service's name is all over the logs.
    let names = entries.iter().filter(|(name, _)| is_describing(name) || name.ends_with("_DB"));
    let names: BTreeSet<_> =
        names.map(|(_, value)| value).chain(services).map(String::as_str).collect();
    let is_common = |value: &str| {
        value.len() < SHORTEST_SECRET
            || names.contains(value)
            || is_listed(COMMON_VALUES, value)
            || value.starts_with("${")
    };
    let parts = entries.iter().enumerate().flat_map(|(index, (name, value))| {
        secret_parts(name, value).into_iter().map(move |part| (index, part))
    });
    parts.filter(|(_, part)| !is_common(part)).collect()
}

/// The secret parts of a value: all of it or nothing, or the credentials in it if it is a URL.
fn secret_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    if let Some((_, address)) = value.split_once("://") {
        return credentials_in(address);
    }
    let is_public =
        is_describing(name) || words(name).any(|word| is_listed("PUBLIC PUBLISHABLE", word));
    let is_secret = names_a_secret(name) || has_token(value);
    if is_secret && !is_public { vec![value] } else { Vec::new() }
}

/// The password, tokens and secret parameters in a URL that has lost its scheme.
fn credentials_in(address: &str) -> Vec<&str> {
    let (location, query) = address.split_once('?').unwrap_or((address, ""));
    let mut found = Vec::new();

    if let Some((user, _)) = location.rsplit_once('@')
        && let Some((_, password)) = user.split_once(':')
    {
        found.push(password);
    }

    // One webhook's token in seventy has no digit.
    let is_random = |part: &str| {
        part.len() >= SHORTEST_TOKEN
            && part.chars().all(|c| c.is_ascii_alphabetic())
            && part.chars().filter(char::is_ascii_uppercase).count() > part.len() / 5
    };
    let parts = location.split([':', '@', '/']).filter(|part| !part.contains('.'));
    found.extend(parts.filter(|part| has_token(part) || is_random(part)));

    for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
        if names_a_secret(name) || has_token(value) {
            found.push(value);
        }
    }
    found
}

pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    words(&name).any(|word| SECRET_WORDS.split_whitespace().any(|ending| word.ends_with(ending)))
}

fn is_describing(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_listed(DESCRIBING_WORDS, word))
}

pub(crate) fn has_token(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= SHORTEST_TOKEN
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['_', '-', '.'])
}

pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        let entries = assignments(text);
        let services = BTreeSet::from(["keycloak".to_owned()]);
        secret_looking(&entries, &services).into_iter().map(str::to_owned).collect()
    }

    #[test]
    fn values_with_a_secrets_name_or_shape_are_found() {
        let cases = [
            ("STRIPE_KEY=sk_test_made_up", "sk_test_made_up"),
            ("export PGPASSWORD='hunter2'", "hunter2"),
            ("jwt.secret=\"two words\" # note", "two words"),
            ("STRIPE=made0up1for2this3test4only", "made0up1for2this3test4only"),
            ("DATABASE_URL=postgres://shop:s3cr@t!@db:5432/shop", "s3cr@t!"),
            (
                "HOOK=https://chat.test/hooks/made0up1for2this3test4only",
                "made0up1for2this3test4only",
            ),
            ("HOOK=https://chat.test/T0/mAdeUPforThIsTeStOnLYxyz", "mAdeUPforThIsTeStOnLYxyz"),
            ("FEED=https://feed.test/v1?page=100000&api_key=abcdefg", "abcdefg"),
            ("CONNECTION=Server=db;Password=hunter2;", "hunter2"),
            (r#"ACCOUNT={"user": "someone", "password": "two words"}"#, "two words"),
            ("NEEDS=${SHELLS:?}\nAPI_TOKEN=abc-def", "abc-def"),
        ];
        for (text, secret) in cases {
            assert_eq!(found(text), [secret], "{text}");
        }
    }

    #[test]
    fn settings_of_any_format_give_their_secrets() {
        let text = "api_key: of-yaml\n'password' => 'of-the-php',\nSECRET_KEY = getenv('NAME')\n\
                    config['TOKEN'] = \"of-python\"\nlog_level: warning";
        let entries = pairs(text);
        let found = secret_looking(&entries, &BTreeSet::new());
        assert_eq!(found, ["of-yaml", "of-the-php", "of-python"]);
    }

    #[test]
    fn ordinary_values_are_left() {
        let text = "POSTGRES_PASSWORD=postgres\nUSE_AUTH=true\nADMIN_PASS=admin\nLOG_LEVEL=warning
            POSTGRES_USER=webshop\nDB_PASSWORD=webshop\nKC_PASSWORD=keycloak
            DATABASE_URL=postgres://postgres:postgres@db:5432/postgres
            TLS_KEY_FILE=/run/secrets/tls\nAUTH_URL=http://localhost:8080/realms/shop
            NEXT_PUBLIC_MAP_KEY=shown-to-all\nGIT_SHA=0123456789abcdef0123456789abcdef01234567";
        assert_eq!(found(text), [""; 0]);
    }
}
