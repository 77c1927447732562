use detect::dotenv;
use proptest::prelude::*;

use crate::folder::Folder;
use crate::seeded::{ENV_VALUE, samples, soup};

fn outside(name: &str) -> Option<String> {
    (name == "OUT").then(|| "out".to_owned())
}

#[test]
fn the_last_entry_has_this_value_and_span() {
    for (text, value, raw) in [
        ("K=a b  # c", "a b", "a b"),
        ("K=a#b", "a#b", "a#b"),
        ("K= # c", "# c", "# c"),
        ("export K : é \r\n", "é", "é"),
        ("\u{feff}K=a", "a", "a"),
        ("K=\r\n", "", ""),
        (r"K=a\n$$", r"a\n$", r"a\n$$"),
        (r"K='$OUT\n\'' # c", r"$OUT\n'", r"'$OUT\n\''"),
        (r#"K="$OUT\n\"\$\\\q\0101""#, "out\n\"$\\\\qA", r#""$OUT\n\"\$\\\q\0101""#),
        ("K='a\nb'", "a\nb", "'a\nb'"),
        ("A=1\nOUT=2\nK=$A$OUT$LATER", "1out", "$A$OUT$LATER"),
        ("OUT\nNOTHING", "out", ""),
    ] {
        let entry = dotenv::parse(text, outside).unwrap().pop().unwrap();
        assert_eq!((&*entry.value, &text[entry.span]), (value, raw), "{text:?}");
    }
}

#[test]
fn lines_are_counted_through_comments_and_quotes() {
    let folder = Folder::with(&[("e", "# c\n\nA='1\n2'\nB=3")]);
    let entries = dotenv::read(folder.root.join("e"), outside).unwrap();
    assert_eq!(entries.iter().map(|e| (&*e.key, e.line)).collect::<Vec<_>>(), [("A", 3), ("B", 5)]);
}

#[test]
fn any_value_survives_writing_and_editing_in_place() {
    for value in samples(prop_oneof![soup(ENV_VALUE, 8), ".*"], 3000) {
        let written = dotenv::line("K", &value);
        assert_eq!(written.matches('\n').count(), 1);
        assert_eq!(dotenv::parse(&written, outside).unwrap()[0].value, value);

        for old in ["K=old # c\nZ=z", "K=\r\nZ=z"] {
            let mut text = old.to_owned();
            text.replace_range(
                dotenv::parse(old, outside).unwrap().remove(0).span,
                &dotenv::quote(&value),
            );
            let values: Vec<_> =
                dotenv::parse(&text, outside).unwrap().into_iter().map(|e| e.value).collect();
            assert_eq!(values, [&value, "z"], "{text:?}");
        }
    }
}
