//! The commands of a Meson build. A change in what they make needs a new rules number in `plan::inputs`.

use std::path::Path;

use super::{step::Step, systems::step, workspace::Workspace};
use crate::plan::{Build, Places};

pub(super) fn steps(prefix: &str, build: &Build, workspace: &Workspace, start: &Path) -> Vec<Step> {
    let build_type = match build.build_type.as_str() {
        "Debug" => "debug",
        "RelWithDebInfo" => "debugoptimized",
        "MinSizeRel" => "minsize",
        _ => "release",
    };
    // All as `-D`, which a later `-D` in `args` replaces. Meson refuses an option that is given in both of its forms.
    let mut options = vec![
        format!("-Dprefix={prefix}"),
        "-Dlibdir=lib".to_owned(),
        format!("-Dbuildtype={build_type}"),
        // A feature that the recipe does not turn on must not depend on what the host has.
        "-Dauto_features=disabled".to_owned(),
        "-Dwrap_mode=nodownload".to_owned(),
    ];
    options.extend(build.cxxstd.iter().map(|year| format!("-Dcpp_std=c++{year}")));
    let top = &workspace.top;
    let source = start.strip_prefix(top).unwrap_or(start).to_string_lossy();
    vec![
        step("configure", top, ["meson", "setup", "build", &source]).with(&options).with(&build.args),
        // Ninja cannot draw on the job pool's pipe.
        step("build", top, ["ninja", "-C", "build", "-j", Places::jobs()]),
        step("install", top, ["meson", "install", "-C", "build", "--no-rebuild"]),
    ]
}
