//! Makes any text safe to show.

/// `text` with an escape such as `\x1b` for each character that a terminal would obey, that
/// reorders text, or that XML forbids. Line feeds and tabs stay.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\r' => shown.push_str(r"\r"),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                shown.extend(c.escape_unicode());
            }
            _ if c.is_control() => shown.push_str(&format!(r"\x{:02x}", u32::from(c))),
            _ => shown.push(c),
        }
    }
    shown
}
