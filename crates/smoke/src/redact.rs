//! Masks secrets in everything that is reported.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::printable::printable;

const MASK: &str = "[redacted]";

const URL_COMPONENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const JAVASCRIPT_URL_COMPONENT: &AsciiSet =
    &URL_COMPONENT.remove(b'!').remove(b'\'').remove(b'(').remove(b')').remove(b'*');

/// Characters kept from each end of a long text.
const EXCERPT_END: usize = 2000;

/// Hides secrets, in the spellings that programs print them in.
#[derive(Clone, Default)]
pub(crate) struct Redactor {
    spellings: Vec<String>,
}

impl Redactor {
    pub(crate) fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut spellings: Vec<String> = secrets.into_iter().flat_map(spellings).collect();
        spellings.retain(|spelling| !spelling.is_empty());
        spellings.sort();
        spellings.dedup();
        Self { spellings }
    }

    /// `text` with every secret masked.
    pub(crate) fn redact(&self, text: &str) -> String {
        // Matches are merged first: masking one secret must not uncover the rest of another.
        let hits = self.spellings.iter().flat_map(|spelling| text.match_indices(spelling.as_str()));
        let mut spans: Vec<_> = hits.map(|(start, hit)| (start, start + hit.len())).collect();
        spans.sort_unstable();

        let mut clean = String::new();
        let mut done = 0;
        for (start, end) in spans {
            if start >= done {
                clean.push_str(&text[done..start]);
                clean.push_str(MASK);
            }
            done = done.max(end);
        }
        clean + &text[done..]
    }

    /// Redacts, then shortens; the other way round would leave half a secret at the cut. The result
    /// is [`printable`].
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let text = self.redact(text);
        let head = text.char_indices().nth(EXCERPT_END).map(|(at, _)| at);
        let tail = text.char_indices().nth_back(EXCERPT_END).map(|(at, _)| at);
        printable(&match head.zip(tail) {
            Some((head, tail)) if head < tail => {
                format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
            }
            _ => text,
        })
    }
}

/// The ways in which a program may print `secret`: as it is, escaped for JSON, or percent-encoded.
fn spellings(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    // Python escapes all but ASCII, and Go what has a meaning in HTML.
    let ascii_json = escaped(json, |c| !c.is_ascii());
    let go_json = escaped(json, |c| "<>&\u{2028}\u{2029}".contains(c));
    let mut all = vec![
        secret.trim().to_owned(),
        secret.trim().replace("\r\n", "\n"),
        json.to_owned(),
        json.replace('/', "\\/"),
        ascii_json.replace('/', "\\/"),
        ascii_json,
        go_json,
    ];
    for set in [URL_COMPONENT, JAVASCRIPT_URL_COMPONENT] {
        let in_url = utf8_percent_encode(secret, set).to_string();
        all.extend([in_url.replace("%20", "+"), in_url.replace("%2F", "/"), in_url]);
    }
    // A key of several lines is often printed indented, or one line at a time.
    all.extend(secret.lines().map(str::trim).filter(|line| line.len() >= 8).map(str::to_owned));
    all
}

/// `json` with some of its characters as `\uXXXX`.
fn escaped(json: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let mut text = String::new();
    for c in json.chars() {
        if is_escaped(c) {
            text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            text.push(c);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::Redactor;

    #[test]
    fn every_spelling_is_hidden() {
        let redactor = Redactor::new(["p\"é/ x", "abcd", "cdef", ""]);
        let text = r#"p"é/ x, p\"é/ x, p\"\u00e9/ x, p%22%C3%A9%2F+x, abcdef."#;
        assert_eq!(redactor.redact(text), ["[redacted]"; 5].join(", ") + ".");
    }

    #[test]
    fn so_are_those_of_go_php_and_javascript() {
        let text = r"a\u0026é/!, a&\u00e9\/!, a%26%C3%A9%2F!";
        assert_eq!(Redactor::new(["a&é/!"]).redact(text), ["[redacted]"; 3].join(", "));
    }

    #[test]
    fn a_cut_never_shows_part_of_a_secret() {
        let text = format!("{}hunter2hunter2{}", "é".repeat(1995), "x".repeat(9000));
        let excerpt = Redactor::new(["hunter2hunter2"]).excerpt(&text);
        assert!(!excerpt.contains("hunt") && excerpt.contains("bytes left out"));
    }
}
