//! Quotes and backslashes in an env file's values.

/// The text up to the closing `quote`, and the bytes that it and that quote take. A backslash is
/// dropped before a quote and kept before anything else.
pub(super) fn until_closing(text: &str, quote: char) -> Option<(String, usize)> {
    let mut content = String::new();
    let mut chars = text.char_indices();
    loop {
        match chars.next()? {
            (index, c) if c == quote => return Some((content, index + 1)),
            (_, '\\') => match chars.next()?.1 {
                c if c == quote => content.push(c),
                c => content.extend(['\\', c]),
            },
            (_, c) => content.push(c),
        }
    }
}

/// Turns the content of double quotes into a template.
pub(super) fn escapes(content: &str) -> String {
    let mut template = String::with_capacity(content.len());
    let mut rest = content;
    while let Some((before, after)) = rest.split_once('\\') {
        template.push_str(before);
        let (meaning, length) = match after.bytes().next() {
            Some(b'a') => ('\x07', 1),
            Some(b'b') => ('\x08', 1),
            Some(b'f') => ('\x0c', 1),
            Some(b'n') => ('\n', 1),
            Some(b'r') => ('\r', 1),
            Some(b't') => ('\t', 1),
            Some(b'v') => ('\x0b', 1),
            Some(b'\\') => ('\\', 1),
            // The dollar sign stays, and the two make `$$`.
            Some(b'$') => ('$', 0),
            // Compose drops the zero of an octal escape that it cannot read.
            Some(b'0') => octal(&after[1..]).map_or(('\\', 1), |c| (c, 4)),
            _ => ('\\', 0),
        };
        template.push(meaning);
        rest = &after[length..];
    }
    template + rest
}

fn octal(text: &str) -> Option<char> {
    let digits = text.get(..3).filter(|digits| digits.bytes().all(|b| b.is_ascii_digit()))?;
    u8::from_str_radix(digits, 8).ok().map(char::from)
}
