//! A recipe as it is written. The comments on keys are the descriptions in the JSON schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuildSystem, Language};
use crate::{
    base::toml::{Located, StringOr, Word, in_any_case},
    spec::Name,
};

/// Declares the tables that share the keys of a rule. serde's `flatten` would lose places and unknown keys.
macro_rules! tables_with_rule_keys {
    (@keys { $($(#[$doc:meta])* $key:ident: $type:ty,)* }) => {
        pub struct RuleKeys { $(pub $key: $type,)* }
    };
    (@table $(#[$doc:meta])* $name:ident { $($own:tt)* } { $($(#[$key_doc:meta])* $key:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct $name { $($own)* $($(#[$key_doc])* $key: $type,)* }

        impl $name {
            pub fn take_rule_keys(&mut self) -> RuleKeys {
                RuleKeys { $($key: std::mem::take(&mut self.$key),)* }
            }
        }
    };
    ($keys:tt $($(#[$doc:meta])* $name:ident $own:tt)+) => {
        tables_with_rule_keys!(@keys $keys);
        $(tables_with_rule_keys!(@table $(#[$doc])* $name $own $keys);)+
    };
}

tables_with_rule_keys! {
    {
        /// The build system.
        #[serde(deserialize_with = "in_any_case")]
        build: Option<BuildSystem>,
        /// Specs of the packages needed to build and to run.
        depends: Vec<Word>,
        /// Specs of the packages needed only to build.
        build_depends: Vec<Word>,
        /// The virtuals that the package provides, such as `mpi`.
        provides: Vec<Word>,
        /// Host programs that the build runs.
        tools: Vec<Word>,
        /// The compilers used; by default C and C++.
        #[serde(deserialize_with = "in_any_case")]
        languages: Option<Vec<Language>>,
        /// Arguments of the configure step.
        args: Vec<Word>,
        /// The build's variables.
        env: BTreeMap<Word, Word>,
        /// Commands that run in the source before it is configured.
        prepare: Vec<Located<Vec<Word>>>,
        /// Commands that run after the build system's own; for `script`, the whole build.
        steps: Vec<Located<Vec<Word>>>,
        /// The directory of the source where the build starts.
        subdir: Option<Word>,
        /// Files beside the recipe, applied with `patch -p1`.
        patches: Vec<Word>,
        /// Paths of the submodules to fetch; by default all.
        submodules: Option<Vec<Word>>,
        /// How a fetched submodule names others that it needs, which are then fetched too.
        submodule_needs: Vec<SubmoduleNeedTable>,
        /// What must be in the prefix after the install.
        installs: Vec<Located<StringOr<ProofTable>>>,
        /// Variables for dependents and for the user's project.
        exports: Option<ExportsTable>,
        /// What one compile job may need, such as "2GiB".
        memory_per_job: Option<Word>,
        /// How many CPUs its build keeps busy, which is what its Slurm job asks for.
        cpus: Option<std::num::NonZeroUsize>,
        /// Whether to compile through ccache where it is installed; by default, all but tags and archives are.
        ccache: Option<bool>,
        /// Installed CMake and pkg-config files in which the build directory's path does no harm.
        may_name_build_dir: Vec<Word>,
    }

    /// A stack recipe.
    RecipeFile {
        /// The version of the recipe format.
        pub format: Option<u32>,
        pub description: Option<String>,
        /// An SPDX expression.
        pub license: Option<String>,
        pub homepage: Option<String>,
        /// Try this provider of a virtual before others.
        pub preferred: bool,
        pub source: Option<Located<SourceTable>>,
        pub detect: Option<DetectTable>,
        pub variants: BTreeMap<Located<Name>, VariantTable>,
        pub when: Vec<Located<WhenTable>>,
    }

    /// Keys that apply only under a condition.
    WhenTable {
        /// A spec without a name, such as `+cuda @1.2:`.
        pub r#if: Option<Word>,
        /// Apply once for each value of this variant, which templates see as `value`.
        pub each: Option<Located<Name>>,
        /// Refuse what matches, with this reason.
        pub conflict: Option<String>,
    }
}

/// Where the source is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceTable {
    /// The repository's URL.
    pub git: Option<String>,
    /// The tag of a version, such as `v{{ version }}`.
    pub tag: Option<Word>,
    /// The releases.
    #[serde(default)]
    pub versions: Vec<Located<StringOr<ReleaseTable>>>,
    /// Branches that can be asked for as versions.
    #[serde(default)]
    pub branches: Vec<Word>,
}

/// A release with its own tag, commit or archive.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseTable {
    pub version: String,
    pub tag: Option<Word>,
    pub commit: Option<Word>,
    pub url: Option<Word>,
    pub sha256: Option<Word>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantTable {
    /// A boolean, a string, or a list of strings.
    #[schemars(with = "super::Value")]
    pub default: Located<toml::Value>,
    pub description: Option<String>,
    /// The values allowed; by default any.
    pub values: Option<Vec<String>>,
    /// Whether it takes several values at once.
    pub many: Option<bool>,
    /// Take as the default what the user gives to a variant of this name on any package.
    #[serde(default)]
    pub inherit: bool,
    /// Where the variant exists, such as `+cuda` or `@2:`.
    pub r#if: Option<Word>,
    /// Why no entry of `installs` can prove it.
    pub unprovable: Option<Word>,
}

/// How a submodule names others that it needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmoduleNeedTable {
    /// The file to read in each fetched submodule.
    pub file: Word,
    /// A regular expression, searched for in each of its lines.
    pub r#match: Word,
    /// The submodule that a match asks for, with `$1` for the first group.
    pub path: Word,
}

/// A file that must be installed, and text that it must hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProofTable {
    pub file: Word,
    pub contains: Option<Word>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportsTable {
    pub env: BTreeMap<Word, Word>,
    pub cmake: BTreeMap<Word, Word>,
}

/// How to find an installation that exists.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DetectTable {
    /// A program in its `bin`, looked for on PATH.
    pub program: Option<String>,
    /// Globs of other prefixes to try.
    pub search: Vec<Word>,
    pub version: Option<Located<VersionProbeTable>>,
    /// Globs that must each match. The files are hashed.
    pub files: Vec<Word>,
    /// Libraries that a driver brings at run time.
    pub runtime_libraries: Vec<String>,
    /// Globs, of which the first that exists is `deps.NAME.KEY`.
    pub paths: BTreeMap<String, Vec<Word>>,
    /// It is the Python interpreter of the active or the named environment.
    pub python_interpreter: Option<Located<bool>>,
    /// It is this module of the graph's Python environment. Its prefix is the directory that holds the module.
    pub python_module: Option<Word>,
    /// How to install it.
    pub hint: Option<String>,
}

/// Reads a version from a command's output or from a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionProbeTable {
    pub run: Option<Vec<String>>,
    pub file: Option<String>,
    /// A regular expression whose groups, joined by dots, are the version.
    pub r#match: Word,
}
