//! Flags that mean "for this machine", whose text is the same on machines that they build different code for.

use crate::{
    base::error::{Error, Result},
    spec::Name,
    store::Input,
};

/// All in lower case. The first covers `-march`, `-mcpu`, `-mtune` and `-tp`; the last ones, options of CMake projects.
const FOR_THIS_CPU: [&str; 8] =
    ["=native", "-xhost", "native=on", "native=1", "native=true", "native=yes", "native:bool=on", "native:bool=true"];
const FOR_THIS_GPU: [&str; 5] =
    ["-arch=native", "architecture=native", "architectures=native", "architectures:string=native", "cudaarchs=native"];

/// Whether the inputs ask for this machine's CPU. Its GPU cannot be hashed from here, so asking for that is refused.
pub(super) fn is_asked_for(package: &Name, inputs: &[Input]) -> Result<bool> {
    let mut is_asked = false;
    for Input { label, value } in inputs.iter().filter(|input| !input.label.starts_with("external ")) {
        let text = format!("{label}={value}").to_ascii_lowercase();
        if !text.contains("native") && !text.contains("-xhost") {
            continue;
        }
        // `--with-arch=native` is a configure script's word for the CPU.
        let text = text.replace("-with-arch", "");
        if let Some(flag) = FOR_THIS_GPU.iter().find(|flag| text.contains(*flag)) {
            return Err(Error::usage(format!("the {label} of {package} would build for this machine's GPU: `{flag}`"))
                .note("the hash would be the same on a machine with another GPU")
                .help(
                    "name the architecture, or use a variant such as `cuda_arch=native`, which is hashed by its name",
                ));
        }
        is_asked |= FOR_THIS_CPU.iter().any(|flag| text.contains(flag));
    }
    Ok(is_asked)
}
