//! Puts new keys into the text of a TOML file. It only inserts, so every byte that was there stays.

use toml::de::DeTable;

/// A key for one of the top-level tables.
pub(super) struct Addition {
    pub(super) table: &'static str,
    /// As TOML.
    pub(super) key: String,
    /// Its value is a table with these keys, each with its value as TOML.
    pub(super) fields: Vec<(&'static str, String)>,
    pub(super) comment: String,
    /// Whether it is to have a header of its own, where the file allows that.
    pub(super) has_header: bool,
}

/// How a file has written a top-level table, and the offset at which keys can be added to it.
enum Written {
    /// `[safe]`
    Header(usize),
    /// `safe = { … }`
    Inline(usize),
    /// `safe.list = …`
    Dotted(usize),
    /// Not at all, or only in headers such as `[safe.list]`.
    Nowhere,
}

/// `text` with the additions, which are sorted by table. They go at the top of their tables.
pub(super) fn insert(text: &str, additions: &[Addition]) -> String {
    let body = text.trim_start_matches('\u{feff}');
    let (root, _) = DeTable::parse_recoverable(body);
    let ends_line = body.ends_with('\n');
    let mut inserts = Vec::new();
    let mut appended = String::new();
    for additions in additions.chunk_by(|a, b| a.table == b.table) {
        let Some(Addition { table, has_header, .. }) = additions.first() else { continue };
        let each = |write: &dyn Fn(&Addition) -> String| additions.iter().map(write).collect();
        let lines = |prefix: &str| -> String { each(&|new| format!("{prefix}{}\n", new.line())) };
        match written(body, root.get_ref(), table) {
            Written::Inline(at) => inserts.push((at, each(&|new| format!(" {},", new.pair())))),
            _ if *has_header => appended += &each(&Addition::with_header),
            Written::Header(at) if at == body.len() => appended.insert_str(0, &lines("")),
            Written::Header(at) => inserts.push((at, lines(""))),
            Written::Dotted(at) => inserts.push((at, lines(&format!("{table}.")))),
            Written::Nowhere => appended += &format!("\n[{table}]\n{}", lines("")),
        }
    }
    if !appended.is_empty() && !ends_line {
        appended.insert(0, '\n');
    }
    inserts.push((body.len(), appended));
    inserts.sort_by_key(|(at, _)| *at);

    let has_crlf = body.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    let mut text = text.to_owned();
    let bom = text.len() - body.len();
    for (at, new) in inserts.into_iter().rev() {
        text.insert_str(bom + at, &if has_crlf { new.replace('\n', "\r\n") } else { new });
    }
    text
}

fn written(text: &str, root: &DeTable<'_>, table: &str) -> Written {
    let Some((_, value)) = root.iter().find(|(key, _)| key.get_ref() == table) else {
        return Written::Nowhere;
    };
    let span = value.span();
    let line_start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
    let next_line = text[span.end..].find('\n').map_or(text.len(), |at| span.end + at + 1);
    match text[span.start..].chars().next() {
        Some('[') => Written::Header(next_line),
        Some('{') => Written::Inline(span.start + 1),
        _ if text[line_start..].trim_start().starts_with('[') => Written::Nowhere,
        _ => Written::Dotted(line_start),
    }
}

impl Addition {
    fn pairs(&self) -> Vec<String> {
        self.fields.iter().map(|(key, value)| format!("{key} = {value}")).collect()
    }

    fn pair(&self) -> String {
        format!("{} = {{ {} }}", self.key, self.pairs().join(", "))
    }

    fn line(&self) -> String {
        match self.comment.as_str() {
            "" => self.pair(),
            comment => format!("{}  # {comment}", self.pair()),
        }
    }

    fn with_header(&self) -> String {
        format!("\n[{}.{}]\n{}\n", self.table, self.key, self.pairs().join("\n"))
    }
}
