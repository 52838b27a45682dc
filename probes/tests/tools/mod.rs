//! The tools that a machine may lack.

/// Whether the first word of a command line is on the path. A test skips without it, except in CI.
pub fn installed(line: &str) -> bool {
    let tool = line.split(' ').next().unwrap_or_default();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(tool).is_file());
    if !found {
        assert!(std::env::var_os("CI").is_none(), "{tool} is not installed");
        eprintln!("skipped: {tool} is not installed");
    }
    found
}
