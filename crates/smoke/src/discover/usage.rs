//! The usage of a help page: which command it is about, and which arguments that needs.

use crate::pattern::pattern;

/// The ways to call a command, each on one line, such as `shop orders add [-q N] TITLE`.
pub(super) struct Usage {
    pub(super) forms: Vec<String>,
}

/// A word that a command cannot be called without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    /// A flag, as it is typed.
    Flag(String),
    /// A value, by its name in capitals: `ORDER_ID`.
    Value(String),
}

impl Usage {
    /// A line that begins with the program's name is a new form, and any other continues one.
    pub(super) fn parse(lines: &[String]) -> Self {
        let mut forms: Vec<String> = Vec::new();
        for line in lines.iter().map(|line| Self::without_label(line)) {
            let before_comment = pattern!(r"\s{2,}(#|[A-Z][a-z])").split(line).next().unwrap_or("");
            let words: Vec<&str> = before_comment.split_whitespace().collect();
            match forms.last_mut() {
                _ if words.is_empty() => {}
                Some(form) if form.split(' ').next() != words.first().copied() => {
                    form.push(' ');
                    form.push_str(&words.join(" "));
                }
                _ => forms.push(words.join(" ")),
            }
        }
        Self { forms }
    }

    /// A line of the usage without `Usage:`, `or:` or a prompt.
    pub(super) fn without_label(line: &str) -> &str {
        let label = pattern!(r"^\s*((?i:usage|synopsis)$|[^\s:：]+\s?(:(\s|$)|：))?\s*(\$ )?");
        label.find(line).map_or(line, |label| &line[label.end()..])
    }

    /// All forms on one line.
    pub(super) fn text(&self) -> String {
        self.forms.join(" ")
    }

    /// The first form from each of its words on.
    pub(super) fn endings(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(self.forms.first().map(String::as_str), |rest| {
            Some(rest.split_once(' ')?.1)
        })
    }

    /// How many of `words`, from the first on, one form has in their order.
    pub(super) fn count_named(&self, words: &[String]) -> usize {
        self.forms.iter().map(|form| after(form, words).0).max().unwrap_or(0)
    }

    /// The required arguments of the command that `words` end with.
    pub(super) fn required(&self, words: &[String]) -> Vec<Argument> {
        let last = &words[words.len().saturating_sub(1)..];
        self.arguments(words).or_else(|| self.arguments(last)).map(required).unwrap_or_default()
    }

    /// What follows `words` in the first form that has them all.
    pub(super) fn arguments(&self, words: &[String]) -> Option<&str> {
        let mut forms = self.forms.iter().map(|form| after(form, words));
        forms.find(|(count, _)| *count == words.len()).map(|(_, rest)| rest)
    }
}

/// How many of `words` a form has in their order, and what follows the last of those.
fn after<'a>(form: &'a str, words: &[String]) -> (usize, &'a str) {
    let mut count = 0;
    let mut rest = form;
    let mut end = 0;
    for (index, token) in form.split(' ').enumerate() {
        end += token.len() + 1;
        let Some(word) = words.get(count) else { break };
        let is_word = match index {
            // The first is the program, which for a plug-in is `cargo-clippy`.
            0 if token.ends_with(&format!("-{word}")) => true,
            0 if form.split(' ').nth(1) == Some(word) => false,
            _ => token.trim_end_matches([':', ',']).split('|').any(|name| name == word),
        };
        if is_word {
            count += 1;
            rest = form.get(end..).unwrap_or("");
        }
    }
    (count, rest)
}

/// `text` without what is in square brackets.
pub(super) fn without_optional(text: &str) -> String {
    let mut depth = 0_usize;
    let is_required = |c: &char| {
        let was_inside = depth > 0;
        match c {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && !was_inside
    };
    text.chars().filter(is_required).collect()
}

/// The required arguments in the part of a form that follows the command. Of alternatives, it
/// takes the first.
pub(super) fn required(text: &str) -> Vec<Argument> {
    let text = without_optional(text);
    // Several plain words in round brackets are a remark.
    let text = pattern!(r"\([^()|]*( [a-z]+){3}[^()|]*\)").replace_all(&text, "");
    let text = pattern!(r"\{[^{}]*[,|][^{}]*\}").replace_all(&text, "CHOICE");
    let text = pattern!(r"\(([^()|]*)[^()]*\)").replace_all(&text, "$1");
    let text = text.split(" | ").next().unwrap_or("");

    let mut arguments = Vec::new();
    for token in pattern!(r"--?\w[\w-]*(\.[\w-]+)*(\|\S*)?|<[^<>]*>\S*|[^\s=]\S*").find_iter(text) {
        let token = token.as_str().split('|').next().unwrap_or("");
        let name = value_name(token);
        if pattern!(r"^--?\w").is_match(token) {
            arguments.push(Argument::Flag(token.to_owned()));
        } else if !pattern!(r"^(|\d.*|(\w+_)?(FLAGS|OPTIONS))$").is_match(&name) {
            arguments.push(Argument::Value(name));
        }
    }
    arguments
}

/// `ORDER_ID` for `<order id>...` or `--order-id`.
pub(super) fn value_name(token: &str) -> String {
    let parts = token.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("_").to_uppercase()
}
