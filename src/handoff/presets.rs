//! CMake presets for a project's lanes. They are written to `.stack`, and an existing preset file is never changed.

use serde_json::{Value, json};

use super::write_if_changed;
use crate::{
    base::{error::Result, event::Reporter},
    project::ProjectManifest,
};

const INCLUDED: &str = ".stack/presets.json";
/// The first version of the preset format that has `include`. It needs CMake 3.23.
const VERSION: u32 = 4;

/// Gives each lane that is installed a preset named `stack-LANE`.
pub fn write_presets(manifest: &ProjectManifest, report: &dyn Reporter) -> Result<()> {
    let directory = manifest.directory.path();
    let lanes = || {
        manifest
            .lanes
            .keys()
            .filter(|lane| manifest.directory.toolchain_file(lane).exists())
    };
    let configure = lanes().map(|lane| {
        json!({
            "name": format!("stack-{lane}"),
            "displayName": format!("{lane} (stack)"),
            "binaryDir": format!("${{sourceDir}}/build/{lane}"),
            "toolchainFile": format!("${{sourceDir}}/.stack/{lane}/toolchain.cmake"),
        })
    });
    let dependent = |lane| json!({ "name": format!("stack-{lane}"), "configurePreset": format!("stack-{lane}") });
    let dependents: Vec<Value> = lanes().map(dependent).collect();
    let presets = json!({
        "version": VERSION,
        "configurePresets": configure.collect::<Vec<_>>(),
        "buildPresets": dependents,
        "testPresets": dependents,
    });
    let changed = write_if_changed(&directory.join(INCLUDED), &format!("{presets:#}\n"))?;

    let [shared, personal] = ["CMakePresets.json", "CMakeUserPresets.json"].map(|name| directory.join(name));
    let includes =
        |path| std::fs::read(path).is_ok_and(|json| memchr::memmem::find(&json, INCLUDED.as_bytes()).is_some());
    if !directory.join("CMakeLists.txt").exists() || includes(&shared) || includes(&personal) {
        return Ok(());
    }
    if personal.symlink_metadata().is_err() {
        write_if_changed(
            &personal,
            &format!("{:#}\n", json!({ "version": VERSION, "include": [INCLUDED] })),
        )?;
        report.status(
            "Created",
            "CMakeUserPresets.json, for `cmake --preset stack-LANE`; have git ignore it".to_owned(),
        );
    } else if changed {
        let step = format!("add \"include\": [\"{INCLUDED}\"] to it for the presets stack-LANE");
        report.status("Kept", format!("your CMakeUserPresets.json as it is; {step}"));
    }
    Ok(())
}
