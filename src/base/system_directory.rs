//! The directories that belong to the operating system.

use std::path::Path;

/// Whether compilers, the loader or CMake search `directory` by themselves. A build must not be given such a
/// directory, because everything in it would then come before the graph's own packages.
pub fn is_system_directory(directory: &Path) -> bool {
    let text = directory.to_string_lossy();
    let parts: Vec<&str> = text
        .strip_prefix("/usr")
        .unwrap_or(&text)
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    let is_lib = |part: &str| matches!(part, "lib" | "lib64" | "include");
    match parts.as_slice() {
        [] | ["bin" | "sbin"] | ["share", "pkgconfig"] => true,
        [lib] | [lib, "pkgconfig"] => is_lib(lib),
        [lib, triplet] | [lib, triplet, "pkgconfig"] => is_lib(lib) && triplet.contains("-linux-"),
        _ => false,
    }
}

pub fn is_in_system_directory(file: &Path) -> bool {
    file.parent().is_some_and(is_system_directory)
}
