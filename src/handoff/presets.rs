//! CMake presets for a project's lanes. They are written to `.stack`, and an existing preset file is never changed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Handoff, write_if_changed};
use crate::{
    base::{error::Result, event::Reporter, files},
    project::ProjectManifest,
    spec::Name,
};

const INCLUDED: &str = ".stack/presets.json";
/// The first version of the preset format that has `include`. It needs CMake 3.23.
const VERSION: u32 = 4;
/// Those that CMake gives a generator with several configurations.
const CONFIGURATIONS: [&str; 3] = ["Debug", "Release", "RelWithDebInfo"];

/// Gives each lane that is installed a preset named `stack-LANE`. `handoffs` has the lanes of this run, and the others
/// keep their presets. The presets for several configurations have a `+`, which no lane's name has.
pub fn write_presets(
    manifest: &ProjectManifest,
    handoffs: &BTreeMap<&Name, Handoff>,
    report: &dyn Reporter,
) -> Result<()> {
    let directory = manifest.directory.path();
    let lanes = || {
        manifest
            .lanes
            .keys()
            .filter(|lane| manifest.directory.toolchain_file(lane).exists())
    };
    let earlier = |lane: &Name| {
        let file: Value = files::read_json(&directory.join(INCLUDED)).ok()?;
        let mut presets = file["configurePresets"].as_array()?.iter();
        presets
            .find(|preset| preset["name"] == format!("stack-{lane}"))
            .cloned()
    };
    let configure = lanes().map(|lane| match handoffs.get(lane) {
        Some(handoff) => handoff.configure_preset(lane),
        None => earlier(lane).unwrap_or_else(|| Handoff::default().configure_preset(lane)),
    });
    let mut configure: Vec<Value> = configure.collect();
    let mut dependents = Vec::new();
    for lane in lanes() {
        let (single, multi) = (format!("stack-{lane}"), format!("stack-{lane}+multi"));
        dependents.push(json!({ "name": single, "configurePreset": single }));
        configure.push(json!({
            "name": multi,
            "displayName": format!("{lane} (stack, all configurations)"),
            "inherits": single,
            "generator": "Ninja Multi-Config",
            "binaryDir": format!("${{sourceDir}}/build/{lane}+multi"),
        }));
        for configuration in CONFIGURATIONS {
            let name = format!("{single}+{}", configuration.to_lowercase());
            dependents.push(json!({ "name": name, "configurePreset": multi, "configuration": configuration }));
        }
    }
    let presets = json!({
        "version": VERSION,
        "configurePresets": configure,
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
            "CMakeUserPresets.json, for `cmake --preset stack-LANE`; add it to .gitignore".to_owned(),
        );
    } else if changed {
        let step = format!("add \"include\": [\"{INCLUDED}\"] to it for the presets stack-LANE");
        report.status("Kept", format!("your CMakeUserPresets.json as it is; {step}"));
    }
    Ok(())
}

impl Handoff {
    /// An IDE starts CMake without `stack run`, so the preset names the downloaded programs. These paths are of this
    /// machine, which is why the presets are in `.stack`, where git ignores them.
    fn configure_preset(&self, lane: &Name) -> Value {
        let mut preset = json!({
            "name": format!("stack-{lane}"),
            "displayName": format!("{lane} (stack)"),
            "binaryDir": format!("${{sourceDir}}/build/{lane}"),
            "toolchainFile": format!("${{sourceDir}}/.stack/{lane}/toolchain.cmake"),
        });
        if let Some(cmake) = self.downloaded_program("cmake") {
            preset["cmakeExecutable"] = json!(cmake);
        }
        if !self.program_dirs.is_empty() {
            // The build and test presets inherit it.
            preset["environment"] = json!({ "PATH": format!("{}:$penv{{PATH}}", self.program_dirs.join(":")) });
        }
        preset
    }
}
