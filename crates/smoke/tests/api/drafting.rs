use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;
use smoke::{Discovery, Error, FindingKind, Host, Matrix, Place, Selection, Smoke, Status};
use tempfile::TempDir;

/// One page for every command. Anything but a request for help leaves the file `ran`.
const SHOP: &str = r#"case "$*" in *--help) ;; *) touch ran ;; esac
cat <<'PAGE'
Usage: shop COMMAND

Commands:
  customers create NAME           Adds "one" \ # more
  customers delete NAME           Removes one
  orders add CUSTOMER --title T   Adds one
  orders get ORDER_ID             Shows one
  orders list                     Lists all
  orders move ORDER_ID SHELF      Moves one
  orders rm ORDER_ID              Removes one
  cache:list                      Lists keys
  wipe WHAT                       Erases all
PAGE"#;

const PROGRAM: &str = "program = { command = ['sh', 'shop.sh'], runs_in = 'remote' }\n";

struct Shop(TempDir);

impl Shop {
    fn new(matrix: &str) -> Self {
        let shop = Self(tempfile::Builder::new().prefix("ma boutique é").tempdir().unwrap());
        fs::write(shop.0.path().join("shop.sh"), SHOP).unwrap();
        fs::write(shop.file(), matrix).unwrap();
        shop
    }

    fn file(&self) -> std::path::PathBuf {
        self.0.path().join("smoke.toml")
    }

    fn text(&self) -> String {
        fs::read_to_string(self.file()).unwrap()
    }

    fn with<T>(&self, work: impl FnOnce(Smoke<'_>) -> T) -> T {
        work(Smoke::new(&Matrix::load(self.file()).unwrap(), &Host::new(self.0.path())))
    }

    fn add_missing(&self) -> Result<usize, Error> {
        self.with(|smoke| Ok(smoke.add_missing()?.len()))
    }
}

#[test]
fn a_draft_has_arguments_and_resources_and_none_of_it_runs() {
    let shop = Shop::new("");
    fs::remove_file(shop.file()).unwrap();
    let host = Host::new(shop.0.path());
    Discovery::new(&host, ["sh", "shop.sh"]).init(&Place::Remote, shop.file()).unwrap();
    let text = shop.text();
    assert_snapshot!(text[text.find("\n[safe]").unwrap()..].trim());

    let findings = shop.with(|smoke| smoke.check()).unwrap().findings;
    assert_eq!(findings.iter().map(|f| f.kind).collect::<Vec<_>>(), [FindingKind::Unconfirmed; 9]);
    let run = || shop.with(|smoke| smoke.run(shop.0.path().join("state"), &Selection::all()));
    assert!(run().unwrap().results.iter().all(|result| result.status == Status::NotCovered));

    // Confirming a case confirms neither its resource nor its blanks.
    let guess = r#""orders.move" = { guess = true, "#;
    fs::write(shop.file(), text.replace(guess, r#""orders.move" = { "#)).unwrap();
    let refusal = run().unwrap_err().to_string();
    assert!(refusal.contains("the resource `order` is only a guess"), "{refusal}");
    assert!(refusal.contains("put a value in place of {SHELF}"), "{refusal}");
    assert!(!shop.0.path().join("ran").exists());

    // Confirmed as it stands, the rest is a sound matrix.
    let confirmed = text
        .replace(r#""wipe" = { guess = true }"#, r#""wipe" = "Erases all""#)
        .replace("{ guess = true }", "[]")
        .replace("guess = true,", "")
        .replace("\nguess = true", "")
        .replace("{SHELF}", "top")
        .replace("\n[target]", "\n[target]\nguard = ['orders.list']");
    fs::write(shop.file(), confirmed).unwrap();
    let findings = shop.with(|smoke| smoke.check()).unwrap().findings;
    // The one page lists no options.
    assert!(findings.iter().all(|f| f.kind == FindingKind::UnknownFlag), "{findings:?}");
}

#[test]
fn what_is_missing_goes_at_the_top_of_its_table() {
    let shop = Shop::new(&format!(
        "# Ours\n{PROGRAM}\n[dangerous]  # never\nwipe = 'why'\n\n[safe]\n# Kept\n\"orders.list\" = [\n]\n\
         stale = []\n\n[resources.order]\ncreate = ['orders.add', '{{name}}']\nkeep = 'why'\n"
    ));
    assert_eq!(shop.add_missing().unwrap(), 6);
    assert_snapshot!(shop.text());
}

#[test]
fn any_way_of_writing_a_matrix_only_gains_and_gains_once() {
    let bodies = [
        "",
        "[safe]",
        "[safe] # ends here",
        "[write_sandbox]\n[dangerous]\n[resources]\n[safe]\n",
        "safe = {}\ndangerous = { wipe = 'why' }\nresources = {}\n",
        "# first\nsafe.'orders.list'.args = [\n  1,\n]\nresources.r = { create = ['x'], keep = 'y' }",
        "[safe.'orders.list']\nargs = []\n[[write_sandbox.'orders.move']]\nstdin = '''\n[dangerous]\n'''",
        "[safe.'orders.list']\nargs = []\n[ 'safe' ]\n'orders.get' = []\n[resources.order]\n\
         guess = true\ncreate = ['x']\nkeep = 'y'",
    ];
    for body in bodies {
        let plain = format!("{PROGRAM}{body}");
        for before in [plain.clone(), format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
            let shop = Shop::new(&before);
            assert!(shop.add_missing().unwrap() > 0, "{before}");
            let after = shop.text();
            let mut rest = after.chars();
            assert!(before.chars().all(|old| rest.any(|new| new == old)), "{after}");
            assert_eq!(after.starts_with('\u{feff}'), before.starts_with('\u{feff}'));
            let crlf = if before.contains('\r') { after.matches('\n').count() } else { 0 };
            assert_eq!(after.matches("\r\n").count(), crlf, "{after}");

            let findings = shop.with(|smoke| smoke.check()).unwrap().findings;
            let is_lacking = |kind| matches!(kind, FindingKind::Missing | FindingKind::Duplicate);
            assert!(!findings.iter().any(|f| is_lacking(f.kind)), "{after}\n{findings:?}");
            assert_eq!(shop.add_missing().unwrap(), 0);
            assert_eq!(shop.text(), after);
        }
    }
}

#[test]
fn a_link_and_permissions_stay_and_a_read_only_file_is_refused() {
    let shop = Shop::new(PROGRAM);
    let real = shop.0.path().join("real.toml");
    fs::rename(shop.file(), &real).unwrap();
    symlink(&real, shop.file()).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(matches!(shop.add_missing(), Err(Error::Io { .. })));
    assert_eq!(shop.text(), PROGRAM);

    fs::set_permissions(&real, fs::Permissions::from_mode(0o664)).unwrap();
    assert_eq!(shop.add_missing().unwrap(), 9);
    assert!(shop.file().is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o664);
}
