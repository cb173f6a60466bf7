//! Flags that mean "for this machine". Their text is the same on machines for which they build different code.

use crate::{
    base::error::{Error, Result},
    spec::Name,
    store::InputKind,
    toolchain::NativeFlags,
};

/// These are in lower case. The first covers `-march`, `-mcpu`, `-mtune` and `-tp`, and the last ones are options of
/// CMake projects.
const CPU_FLAGS: [&str; 8] = [
    "=native",
    "-xhost",
    "native=on",
    "native=1",
    "native=true",
    "native=yes",
    "native:bool=on",
    "native:bool=true",
];
/// An option that is set to `native` is about the GPU if one of these is a word of its name.
const GPU_WORDS: [&str; 7] = ["amdgpu", "cuda", "cudaarchs", "gpu", "hip", "nvcc", "offload"];

/// Notes whether the flags of one build ask for this machine's CPU. The GPU cannot be hashed in the same way, so
/// asking for it is refused.
pub(super) struct NativeFlagDetector<'a> {
    package: &'a Name,
    pub asks_for_cpu: bool,
}

impl<'a> NativeFlagDetector<'a> {
    pub fn new(package: &'a Name) -> Self {
        Self {
            package,
            asks_for_cpu: false,
        }
    }

    /// A variable is given as `NAME=VALUE`.
    pub fn check_value(&mut self, kind: &InputKind, value: &str) -> Result<()> {
        let text = value.to_ascii_lowercase();
        if let Some(flag) = gpu_flag(&text) {
            let package = self.package;
            return Err(Error::usage(format!(
                "the {kind} of {package} would build for this machine's GPU: `{flag}`"
            ))
            .note("the hash would be the same on a machine with another GPU")
            .help("name the architecture, or use a variant such as `cuda_arch=native`, which is hashed by its name"));
        }
        self.asks_for_cpu |= has_cpu_flag(&text);
        Ok(())
    }

    /// A GPU flag in a script is not refused, since a wrapper such as Kokkos's only tests for it.
    pub fn check_files(&mut self, kind: &InputKind, flags: &NativeFlags) -> Result<()> {
        for flag in &flags.in_other_files {
            self.check_value(kind, flag)?;
        }
        for flag in flags.in_scripts.iter().map(|flag| flag.to_ascii_lowercase()) {
            self.asks_for_cpu |= has_cpu_flag(&flag) && gpu_flag(&flag).is_none();
        }
        Ok(())
    }
}

fn has_cpu_flag(text: &str) -> bool {
    CPU_FLAGS.iter().any(|flag| text.contains(flag))
}

fn gpu_flag(text: &str) -> Option<String> {
    if text.contains("-arch native") {
        return Some("-arch native".to_owned());
    }
    for (end, _) in text.match_indices("=native") {
        let option = text[..end]
            .rsplit(|letter: char| letter.is_whitespace() || "=\"',;".contains(letter))
            .next()?;
        let mut words = option
            .trim_start_matches("-d")
            .split(|letter: char| !letter.is_ascii_alphanumeric());
        if option == "-arch" || words.any(|word| GPU_WORDS.contains(&word)) {
            return Some(format!("{option}=native"));
        }
    }
    None
}
