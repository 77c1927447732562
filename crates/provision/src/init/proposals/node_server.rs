//! The port on which a script of a `package.json` listens, and how it is given another.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::node;
use super::sources::{Sources, folder_of, is_side_folder, without_comments};
use crate::base::pattern::pattern;

/// The reason for a server whose port is not known.
pub(super) const UNKNOWN_PORT: &str = "it is not clear which port it listens on: add that to \
                                       [sandbox.ports], and name its key with `port`";
const UNSET_PORT: &str = "it listens on PORT, and no .env beside it sets that";

const BY_FLAG: &str = "--port $PORT";
/// Vite would move on to the next port by itself.
const BY_STRICT_FLAG: &str = "--port $PORT --strictPort";
/// Each framework's command, its default port, and the arguments for another. One without them
/// reads `PORT`.
const FRAMEWORKS: [(&str, u16, &str); 15] = [
    ("vite", 5173, BY_STRICT_FLAG),
    ("vite dev", 5173, BY_STRICT_FLAG),
    ("vite serve", 5173, BY_STRICT_FLAG),
    ("remix vite:dev", 5173, BY_STRICT_FLAG),
    ("react-router dev", 5173, BY_STRICT_FLAG),
    ("next", 3000, BY_FLAG),
    ("next dev", 3000, BY_FLAG),
    ("nuxt dev", 3000, BY_FLAG),
    ("nuxi dev", 3000, BY_FLAG),
    ("astro dev", 4321, BY_FLAG),
    ("ng serve", 4200, BY_FLAG),
    ("vue-cli-service serve", 8080, BY_FLAG),
    ("webpack serve", 8080, BY_FLAG),
    ("webpack-dev-server", 8080, BY_FLAG),
    ("react-scripts start", 3000, ""),
];
/// The programs that run the project's own server.
const RUNNERS: [&str; 7] = ["node", "nodemon", "tsx", "ts-node", "ts-node-dev", "nest", "bun"];
/// The names of the files in which such a server starts to listen.
const ENTRY_FILES: [&str; 7] = ["app", "config", "db", "index", "main", "server", "www"];
const SCRIPT_ENDINGS: [&str; 5] = ["js", "cjs", "mjs", "ts", "mts"];
/// How many scripts deep one that only calls another is followed.
const SCRIPT_DEPTH: usize = 3;

static PORT_IN_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:\bPORT=|\s--port[= ]|\s-p ?|(?:0\.0\.0\.0|localhost|127\.0\.0\.1|runserver)[: ])([0-9]{4,5})\b",
    )
});
static PORT_IN_CONFIG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bport:\s*([0-9]{4,5})\b"));
static PORT_IN_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:env\.PORT\b[^\n;]*?|\.listen\(\s*|\b(?:port|PORT)\s*=\s*)["']?\b([0-9]{4,5})\b"#)
});
static PORT_IN_LISTEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.listen\(\s*([0-9]{4,5})\b"));
static PORT_IN_DOTENV: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^PORT=["']?([0-9]{4,5})\b"#));

/// A server's port in the main checkout, or why that is not known.
pub(super) type UsualPort = Result<u16, &'static str>;

/// A script that starts one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeServer {
    pub(super) port: UsualPort,
    /// What to add to the script so that it listens on `$PORT`.
    pub(super) arguments: &'static str,
}

impl NodeServer {
    /// The server that the script `name` of `dir` starts. `None` if that is not one known server.
    pub(super) fn of(sources: &Sources, dir: &Path, name: &str) -> Option<Self> {
        let manifest = node::manifest(sources, dir);
        let mut script = manifest["scripts"][name].as_str()?;
        let mut takes_arguments = true;
        for _ in 0..SCRIPT_DEPTH {
            let Some(inner) = called_script(script).and_then(|it| manifest["scripts"][it].as_str())
            else {
                break;
            };
            script = inner;
            takes_arguments = false;
        }
        let server = Self::of_command(sources, dir, script)?;
        Some(if takes_arguments { server } else { Self { arguments: "", ..server } })
    }

    /// The server that the line `script` starts in `dir`.
    pub(super) fn of_command(sources: &Sources, dir: &Path, script: &str) -> Option<Self> {
        if script.replace("&&", "").contains(['&', '|']) || script.contains("NODE_ENV=production") {
            return None;
        }

        let fixed = port_in_command(script);
        let words = last_command(script);
        let command = words.iter().take_while(|word| !word.starts_with('-')).copied();
        let command = command.collect::<Vec<_>>().join(" ");
        if let Some((_, usual, arguments)) = FRAMEWORKS.iter().find(|(it, ..)| *it == command) {
            let port = fixed.or_else(|| port_in_config(sources, dir)).unwrap_or(*usual);
            return Some(Self { port: Ok(port), arguments });
        }

        let is_built = words.iter().any(|word| word.contains("dist/") || word.contains("build/"));
        if !RUNNERS.contains(words.first()?) || (is_built && !script.contains("&&")) {
            return None;
        }
        let (usual, reads_variable) = port_in_code(sources, dir, &words)?;
        let dotenv = || number(&PORT_IN_DOTENV, &sources.read(&dir.join(".env")));
        let given = fixed.or_else(dotenv).filter(|_| reads_variable);
        let reason = if reads_variable { UNSET_PORT } else { UNKNOWN_PORT };
        Some(Self { port: given.or(usual).ok_or(reason), arguments: "" })
    }
}

/// The port that a command names as its own.
pub(super) fn port_in_command(command: &str) -> Option<u16> {
    number(&PORT_IN_COMMAND, command)
}

/// The script that `line` ends by running, as `dev` in `npm run dev`.
pub(super) fn called_script(line: &str) -> Option<&str> {
    match last_command(line)[..] {
        ["npm" | "pnpm" | "yarn" | "bun", "run", name] | ["npm" | "pnpm" | "yarn", name] => {
            Some(name)
        }
        _ => None,
    }
}

/// The words of the last command of `line`, from its program on.
pub(super) fn last_command(line: &str) -> Vec<&str> {
    let last = line.rsplit("&&").next().and_then(|last| last.rsplit(';').next()).unwrap_or(line);
    let is_prefix = |word: &&str| {
        word.contains('=') || ["env", "cross-env", "dotenv", "npx", "exec"].contains(word)
    };
    last.split_whitespace().skip_while(is_prefix).collect()
}

fn port_in_config(sources: &Sources, dir: &Path) -> Option<u16> {
    let is_config = |file: &&Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let tools = ["vite", "astro", "nuxt", "webpack", "vue"];
        folder_of(file) == dir
            && tools.iter().any(|tool| name.starts_with(&format!("{tool}.config.")))
    };
    let mut files = sources.below(dir).filter(is_config);
    files.find_map(|file| number(&PORT_IN_CONFIG, &without_comments(&sources.read(file))))
}

/// The port that the server's code falls back on, and whether it reads `PORT` first. `None` if no
/// code listens.
fn port_in_code(sources: &Sources, dir: &Path, words: &[&str]) -> Option<(Option<u16>, bool)> {
    let named = words.iter().map(|word| detect::clean_path(&dir.join(word)));
    let named = named.filter(|file| sources.is_tracked(file));
    let code: String = named.map(|file| without_comments(&sources.read(&file))).collect();
    // Code that names several, as one for its tests, picks among them as it runs.
    let fixed: BTreeSet<_> =
        PORT_IN_LISTEN.captures_iter(&code).map(|it| it[1].to_owned()).collect();
    let code = code + &entry_code(sources, dir);
    let usual = number(&PORT_IN_CODE, &code).filter(|_| fixed.len() <= 1);
    code.contains("listen(").then(|| (usual, code.contains("env.PORT")))
}

/// The code of the files in which the server of `dir` is likely to start.
pub(super) fn entry_code(sources: &Sources, dir: &Path) -> String {
    let is_entry = |file: &&Path| {
        let relative = file.strip_prefix(dir).unwrap_or(file);
        file.extension().is_none_or(|it| SCRIPT_ENDINGS.iter().any(|ending| it == *ending))
            && relative.iter().count() <= 2
            && !is_side_folder(folder_of(relative))
            && file.file_stem().is_some_and(|stem| ENTRY_FILES.iter().any(|name| stem == *name))
    };
    sources.below(dir).filter(is_entry).map(|file| without_comments(&sources.read(file))).collect()
}

fn number(pattern: &Regex, text: &str) -> Option<u16> {
    pattern.captures(text)?[1].parse().ok().filter(|port| *port > 0)
}
