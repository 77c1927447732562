//! Prints what the Compose project in a folder holds and needs.
//!
//! ```sh
//! cargo run -p detect --example summary -- path/to/project
//! ```

use std::io::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = std::env::args_os().nth(1).unwrap_or_else(|| ".".into());
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let project = detect::Loader::new(dir).env(env).load().map_err(|error| error.to_string())?;

    let mut out = std::io::stdout().lock();
    for service in project.services.values() {
        writeln!(out, "service {} ({})", service.name, service.at)?;
        for port in &service.ports {
            let host = port.published.map_or("any".to_owned(), |range| range.to_string());
            writeln!(out, "  port {host} -> {}/{}", port.target, port.protocol)?;
        }
    }
    for variable in project.variables.iter().filter(|v| v.needed && v.supplied.is_none()) {
        writeln!(out, "unset {} ({})", variable.name, variable.at)?;
    }
    for problem in &project.problems {
        writeln!(out, "problem {problem}")?;
    }
    Ok(())
}
