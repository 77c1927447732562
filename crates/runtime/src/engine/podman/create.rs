//! Rewords a request for a container, so that Podman makes what Docker would.

use bollard::models::{HostConfig, Mount, MountType};

use crate::{Error, Result};

/// Podman joins a mount's fields into one line of comma-separated values, and reads that again. So
/// a path with one of these could set any other field.
const SEPARATORS: [char; 4] = [',', '"', '\n', '\r'];
/// Podman fills a new tmpfs with the files beneath it, which would show what it is there to hide.
const START_EMPTY: &str = "notmpcopyup";

/// Gives each mount the form in which Podman obeys all of it, or refuses it.
pub(in crate::engine) fn reword_mounts(host: &mut HostConfig) -> Result<()> {
    for options in host.tmpfs.iter_mut().flat_map(|all| all.values_mut()) {
        *options = format!("{options},{START_EMPTY}");
    }

    for mount in host.mounts.take().unwrap_or_default() {
        let source = mount.source.as_deref().unwrap_or_default();
        let target = mount.target.as_deref().unwrap_or_default();
        let access = if mount.read_only == Some(true) { "ro" } else { "rw" };
        let has_separator = [source, target].iter().any(|path| path.contains(SEPARATORS));
        let is_uncopied = mount.volume_options.as_ref().is_some_and(|it| it.no_copy == Some(true));
        if mount.typ != Some(MountType::TMPFS) && !is_uncopied && !has_separator {
            host.mounts.get_or_insert_default().push(mount);
            continue;
        }

        // The short forms are split at colons instead.
        if let Some(path) = [source, target].into_iter().find(|path| path.contains(':')) {
            return Err(unmountable(path));
        }
        let options = match mount.typ {
            Some(MountType::TMPFS) => {
                let options = tmpfs_options(&mount, access);
                host.tmpfs.get_or_insert_default().insert(target.to_owned(), options);
                continue;
            }
            _ if source.is_empty() => return Err(unmountable(target)),
            _ if is_uncopied => ",nocopy",
            _ if mount.bind_options.is_some_and(|it| it.non_recursive == Some(true)) => ",bind",
            _ => "",
        };
        host.binds.get_or_insert_default().push(format!("{source}:{target}:{access}{options}"));
    }
    Ok(())
}

fn tmpfs_options(mount: &Mount, access: &str) -> String {
    let given = mount.tmpfs_options.clone().unwrap_or_default();
    let size = given.size_bytes.map(|size| format!(",size={size}")).unwrap_or_default();
    let mode = given.mode.map(|mode| format!(",mode={mode:o}")).unwrap_or_default();
    format!("{access},{START_EMPTY}{size}{mode}")
}

fn unmountable(path: &str) -> Error {
    Error::Unsupported {
        reason: format!("Podman cannot mount {path:?}, as it would misread that path"),
        hint: "rename it so that it has no colon, comma, quote or line break",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reword(mount: Value) -> Result<Value> {
        let mut host = serde_json::from_value(json!({"Mounts": [mount]})).unwrap();
        reword_mounts(&mut host).map(|()| json!(host))
    }

    #[test]
    fn no_path_can_set_another_field() {
        let bind = |path| json!({"Type": "bind", "Source": "/dev/null", "Target": path});
        assert_eq!(reword(bind("/w/a:b")).unwrap(), json!({"Mounts": [bind("/w/a:b")]}));
        assert_eq!(
            reword(bind("/w/a,idmap")).unwrap(),
            json!({"Binds": ["/dev/null:/w/a,idmap:rw"]})
        );
        assert!(reword(bind("/w/a,b:U")).is_err());
        assert!(reword(json!({"Type": "volume", "Target": "/w/a,source=/home"})).is_err());
        assert!(reword(json!({"Type": "tmpfs", "Target": "/w/a:rw"})).is_err());
    }

    #[test]
    fn what_should_start_empty_does() {
        let tmpfs = json!({
            "Type": "tmpfs", "Target": "/keys", "ReadOnly": true,
            "TmpfsOptions": {"SizeBytes": 4096, "Mode": 0o555},
        });
        let options = "ro,notmpcopyup,size=4096,mode=555";
        assert_eq!(reword(tmpfs).unwrap(), json!({"Tmpfs": {"/keys": options}}));
        let volume = json!({"Type": "volume", "Source": "v", "Target": "/v", "VolumeOptions": {"NoCopy": true}});
        assert_eq!(reword(volume).unwrap(), json!({"Binds": ["v:/v:rw,nocopy"]}));
    }
}
