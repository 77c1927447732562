const MASK: &str = "[redacted]";

/// Characters kept from each end of a long text.
const EXCERPT_END: usize = 2000;

/// Hides secrets, in the spellings that programs print them in.
#[derive(Default)]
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

    /// Redacts, then shortens; the other way round would leave half a secret at the cut.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let text = self.redact(text);
        let head = text.char_indices().nth(EXCERPT_END).map(|(at, _)| at);
        let tail = text.char_indices().nth_back(EXCERPT_END).map(|(at, _)| at);
        match head.zip(tail) {
            Some((head, tail)) if head < tail => {
                format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
            }
            _ => text,
        }
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let ascii_json = json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    let in_url: String = secret
        .bytes()
        .map(|byte| match byte {
            b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        })
        .collect();
    let mut all = vec![
        secret.trim().to_owned(),
        secret.trim().replace("\r\n", "\n"),
        json.to_owned(),
        json.replace('/', "\\/"),
        ascii_json.collect(),
        in_url.replace("%20", "+"),
        in_url.replace("%2F", "/"),
        in_url,
    ];
    // A key of several lines is often printed indented, or one line at a time.
    all.extend(secret.lines().map(str::trim).filter(|line| line.len() >= 8).map(str::to_owned));
    all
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
    fn a_cut_never_shows_part_of_a_secret() {
        let text = format!("{}hunter2hunter2{}", "é".repeat(1995), "x".repeat(9000));
        let excerpt = Redactor::new(["hunter2hunter2"]).excerpt(&text);
        assert!(!excerpt.contains("hunt") && excerpt.contains("bytes left out"));
    }
}
