//! The arguments of `export`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::{
    App,
    options::{Output, Specs},
};
use crate::{
    base::error::Result,
    ops::export::{self, BundleOptions, ImageOptions, ModuleFormat, PipelineOptions, PrefixOptions},
    spec::Name,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a CycloneDX bill of materials; build nothing
    #[command(after_help = "Example:\n  stack export sbom -o sbom.cdx.json")]
    Sbom {
        #[command(flatten)]
        specs: Specs,
        #[command(flatten)]
        output: Output,
    },
    /// Install what is missing, then write module files for Lmod and Environment Modules
    #[command(after_help = "Example:\n  stack export modules -o ~/modules && module use ~/modules")]
    Modules(ModulesArguments),
    /// Install what is missing, then copy it into one tree that needs no cache
    #[command(after_help = "Example:\n  stack export prefix rootfs/opt/deps --at /opt/deps")]
    Prefix(PrefixArguments),
    /// Install what is missing, then write a tree with only what runs, which works wherever it is put
    #[command(after_help = "Example:\n  stack export bundle heat.tar.zst --with install --strip")]
    Bundle {
        /// A directory that is empty or does not exist, or FILE.tar.zst
        #[arg(value_name = "DIR|FILE")]
        path: PathBuf,
        #[command(flatten)]
        bundle: BundleArguments,
    },
    /// Write that bundle as an OCI image, with no container engine
    #[command(
        after_help = "Example:\n  stack export image oci://registry.example.org/team/heat:1.0 --with install --entrypoint heat"
    )]
    Image {
        /// FILE.tar, or oci://HOST/REPOSITORY:TAG
        #[arg(value_name = "FILE|URL")]
        place: String,
        #[command(flatten)]
        bundle: BundleArguments,
        /// The image below the bundle [default: only the C library of a portable toolchain]
        #[arg(long, value_name = "IMAGE")]
        base: Option<String>,
        /// The program that a container runs, with any first arguments
        #[arg(long, value_name = "COMMAND")]
        entrypoint: Option<String>,
    },
    /// Print the builds that the first remote is missing as JSON, stage by stage
    #[command(after_help = "Example:\n  stack export matrix --remote s3://builds/stack")]
    Matrix(PipelineArguments),
    /// Write a GitHub workflow that builds what the remote is missing, with one job for each package
    #[command(after_help = "Example:\n  stack export github -o .github/workflows/stack.yml")]
    Github {
        #[command(flatten)]
        pipeline: PipelineArguments,
        /// For the workflow itself: print the matrices of this many stages
        #[arg(long, hide = true, requires = "layout")]
        stages: Option<u16>,
        /// For the workflow itself: the lanes and runners that it was written for
        #[arg(long, hide = true, requires = "stages")]
        layout: Option<String>,
    },
    /// Write a GitLab child pipeline that builds what the remote is missing, with one job for each package
    #[command(after_help = "Example:\n  stack export gitlab -o stack-pipeline.yml")]
    Gitlab {
        #[command(flatten)]
        pipeline: PipelineArguments,
        /// Plan on this machine, even if the lanes name their own runners and images
        #[arg(long)]
        here: bool,
    },
}

#[derive(Args)]
pub struct ModulesArguments {
    #[command(flatten)]
    specs: Specs,
    /// The language of the files [default: both in a directory, and tcl on stdout]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The name of the module that sets everything that `stack env` sets; a lane's module is NAME-LANE
    #[arg(long, default_value = "stack")]
    name: Name,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For Lmod
    #[value(alias = "lmod")]
    Lua,
    /// For Environment Modules, and for Lmod too
    Tcl,
}

#[derive(Args)]
pub struct PrefixArguments {
    /// A directory that is empty, or does not exist
    dir: PathBuf,
    #[command(flatten)]
    specs: Specs,
    /// Where the tree will be used, such as a path in a container image [default: DIR]
    #[arg(long, value_name = "PATH")]
    at: Option<PathBuf>,
    #[command(flatten)]
    merge: MergeArguments,
}

#[derive(Args)]
pub struct BundleArguments {
    #[command(flatten)]
    specs: Specs,
    /// Add your own installed tree; it can be repeated
    #[arg(long, value_name = "DIR")]
    with: Vec<PathBuf>,
    /// Also add headers, static libraries, and the files for CMake and pkg-config
    #[arg(long)]
    dev: bool,
    /// Drop the debug data of programs and shared libraries
    #[arg(long)]
    strip: bool,
    #[command(flatten)]
    merge: MergeArguments,
}

impl BundleArguments {
    fn options(&self) -> BundleOptions {
        BundleOptions {
            own_trees: self.with.clone(),
            is_sdk: self.dev,
            strip: self.strip,
            preferred: self.merge.prefer.clone(),
            allow_immovable: self.merge.allow_immovable,
        }
    }
}

#[derive(Args)]
pub struct MergeArguments {
    /// If two packages install the same file, take this package's; if repeated, the first wins
    #[arg(long, value_name = "NAME")]
    prefer: Vec<Name>,
    /// Also export files that contain the cache's path in a form that cannot be relocated
    #[arg(long)]
    allow_immovable: bool,
}

#[derive(Args)]
pub struct PipelineArguments {
    #[command(flatten)]
    specs: Specs,
    /// These lanes of the project [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["lane", "all_lanes", "specs"])]
    lanes: Vec<Name>,
    /// Add the jobs of a matrix that was planned on another machine
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Let the jobs also push prefixes that use something which their hash does not describe, such as a host library
    #[arg(long)]
    allow_undeclared: bool,
    #[command(flatten)]
    output: Output,
}

impl PipelineArguments {
    fn options(&self) -> PipelineOptions {
        PipelineOptions {
            specs: self.specs.specs.clone(),
            lanes: self.lanes.clone(),
            other_matrices: self.with.clone(),
            allow_undeclared: self.allow_undeclared,
        }
    }
}

pub(super) fn run(app: &App, command: Command) -> Result<()> {
    let session = &app.session;
    match command {
        Command::Sbom { specs, output } => output.write(app, &export::sbom(session, &specs.specs)?),
        Command::Modules(arguments) => modules(app, &arguments),
        Command::Prefix(PrefixArguments {
            dir,
            specs,
            at,
            merge: MergeArguments {
                prefer,
                allow_immovable,
            },
        }) => app.show(export::prefix(
            session,
            &specs.specs,
            &PrefixOptions {
                dir,
                at,
                prefer,
                allow_immovable,
            },
        )?),
        Command::Bundle { path, bundle } => {
            app.show(export::bundle(session, &bundle.specs.specs, &path, bundle.options())?)
        }
        Command::Image {
            place,
            bundle,
            base,
            entrypoint,
        } => {
            let options = ImageOptions {
                bundle: bundle.options(),
                base,
                entrypoint,
            };
            app.show(export::image(session, &bundle.specs.specs, &place, options)?)
        }
        Command::Matrix(pipeline) => pipeline
            .output
            .write(app, &export::matrix(session, &pipeline.options())?),
        Command::Github {
            pipeline,
            stages: Some(stages),
            layout: Some(layout),
        } => pipeline.output.write(
            app,
            &export::github_stages(session, &pipeline.options(), stages.into(), &layout)?,
        ),
        Command::Github { pipeline, .. } => pipeline
            .output
            .write(app, &export::github_workflow(session, &pipeline.options())?),
        Command::Gitlab { pipeline, here } => pipeline
            .output
            .write(app, &export::gitlab(session, &pipeline.options(), here)?),
    }
}

fn modules(
    app: &App,
    ModulesArguments {
        specs,
        format,
        name,
        output,
    }: &ModulesArguments,
) -> Result<()> {
    let format = format.map(|format| match format {
        Format::Lua => ModuleFormat::Lua,
        Format::Tcl => ModuleFormat::Tcl,
    });
    match output.path(app) {
        Some(dir) => app.show(export::write_modules(&app.session, &specs.specs, name, format, dir)?),
        None => app
            .ui
            .print(export::module_text(&app.session, &specs.specs, name, format)?),
    }
}
