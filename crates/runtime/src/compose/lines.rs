//! Makes sense of the lines that Compose prints.

/// What Compose says of each container, network and volume on its way to being there.
const ROUTINE: [&str; 12] = [
    "Created",
    "Creating",
    "Recreate",
    "Recreated",
    "Removed",
    "Removing",
    "Running",
    "Started",
    "Starting",
    "Stopped",
    "Stopping",
    "Waiting",
];

/// Whether a line of Compose's only tells that a container, network or volume is being dealt with.
pub fn is_routine_line(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    matches!(words[..], ["Container" | "Network" | "Volume", _, state] if ROUTINE.contains(&state))
}

/// The error in a line such as `Container db Error …` or `service:db:1 Error …`. Compose ends with
/// it once more.
pub(super) fn error_of_object(line: &str) -> Option<&str> {
    let (object, error) = line.trim_start().split_once(" Error")?;
    let kind = object.split([' ', ':']).next()?.to_lowercase();
    let is_object = matches!(&*kind, "container" | "image" | "network" | "service" | "volume");
    (is_object && object.split_whitespace().count() <= 2).then_some(error.trim())
}

/// What explains a failure among Compose's last lines, with each error once.
pub(super) fn explanation(last: &[String]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in last.iter().rev() {
        let is_repeated = |error: &str| lines.iter().any(|later| later.contains(error));
        if lines.last() != Some(line) && !error_of_object(line).is_some_and(is_repeated) {
            lines.push(line.clone());
        }
    }
    lines.reverse();
    lines
}

/// Whether containers got in each other's way as the engine filled a new volume from their images.
pub(super) fn names_volume_race(line: &str) -> bool {
    line.contains("/_data/") && (line.contains("file exists") || line.contains("no such file"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_kept_once() {
        let last = [
            " Image a Error pull access denied",
            " service:b:1 Error response from daemon: bad cpuset",
            " Container shop-b-1 Error Error response from daemon: bad cpuset",
            "Error response from daemon: bad cpuset",
        ];
        assert_eq!(explanation(&last.map(String::from)), [last[0], last[3]]);
    }
}
