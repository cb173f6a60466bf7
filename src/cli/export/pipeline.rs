//! `export matrix`, `export github` and `export gitlab`.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use clap::Args;

use super::{Output, Session};
use crate::{
    base::{
        error::{Error, Result},
        limits, parallel,
        text::Text,
        url::redact,
    },
    cli::{
        Specs,
        project::{self, Project},
        remotes::{Opener, Purpose},
        selection::{self, Selection},
    },
    handoff::pipeline::{self, Group, Host, Invocation, Job, Matrix, github::Workflow, gitlab},
    install,
    project::DEFAULT_LANE,
    spec::Name,
    ui::counted,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    /// These lanes of the project [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["lane", "all_lanes", "specs"])]
    lanes: Vec<Name>,
    /// Add the jobs of a matrix that was planned on another machine
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Have the jobs also push prefixes that link host libraries which no recipe declares
    #[arg(long)]
    allow_undeclared: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct GithubArguments {
    #[command(flatten)]
    shared: Arguments,
    /// In the workflow: print the matrices of its stages, of which it has this many
    #[arg(long, hide = true, requires = "layout")]
    stages: Option<u16>,
    /// In the workflow: what it was written for
    #[arg(long, hide = true, requires = "stages")]
    layout: Option<String>,
}

#[derive(Args)]
pub struct GitlabArguments {
    #[command(flatten)]
    shared: Arguments,
    /// Plan on this machine, whatever runners and images the lanes name
    #[arg(long)]
    here: bool,
}

/// What a pipeline is about.
struct Scope {
    /// None for specs.
    project: Option<Project>,
    named: Vec<Name>,
    /// The default lane first, so that it builds what is shared.
    lanes: Vec<Name>,
    groups: Vec<Group>,
    secrets: Vec<String>,
    invocation: Invocation,
}

pub fn matrix(session: &Session, arguments: &Arguments) -> Result<()> {
    let Scope { project, lanes, invocation, .. } = Scope::new(session, arguments)?;
    let matrix = plan(session, arguments, project, lanes, &invocation)?;
    arguments.output.write(session, matrix.to_json(&invocation.directory))
}

pub fn github(
    session: &Session,
    GithubArguments { shared: arguments, stages, layout }: &GithubArguments,
) -> Result<()> {
    let Scope { project, named, lanes, groups, secrets, invocation } = Scope::new(session, arguments)?;
    let workflow = Workflow { groups: &groups, named: &named, secrets: &secrets, invocation: &invocation };
    let Some((stages, layout)) = stages.zip(layout.as_ref()) else {
        refuse_with(arguments, "a workflow plans when it runs")?;
        return arguments.output.write(session, workflow.file(depth(session, arguments, project.as_ref(), &lanes)?)?);
    };
    workflow.check_layout(layout)?;
    let matrix = plan(session, arguments, project, groups[0].lanes.clone(), &invocation)?;
    arguments.output.write(session, workflow.outputs(&matrix, stages.into())?)
}

pub fn gitlab(session: &Session, GitlabArguments { shared: arguments, here }: &GitlabArguments) -> Result<()> {
    let Scope { project, lanes, groups, invocation, .. } = Scope::new(session, arguments)?;
    if !here && groups.iter().any(|group| group.host != Host::default()) {
        refuse_with(arguments, "without `--here`, the pipeline plans when it runs")?;
        return arguments.output.write(session, gitlab::planners(&groups, &invocation));
    }
    let matrix = plan(session, arguments, project, lanes, &invocation)?;
    arguments.output.write(session, gitlab::builds(&matrix, &groups[0].host, &invocation)?)
}

fn refuse_with(arguments: &Arguments, why: &str) -> Result<()> {
    if arguments.with.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!("`--with` has no use here: {why}")).help("leave it out"))
}

impl Scope {
    fn new(session: &Session, arguments: &Arguments) -> Result<Self> {
        let mut invocation = invocation(session, arguments)?;
        if !arguments.specs.specs.is_empty() {
            let (named, lanes, secrets) = Default::default();
            return Ok(Self { project: None, named, lanes, groups: vec![Group::default()], secrets, invocation });
        }
        let (mut project, mut named) = (Project::load(session)?, arguments.lanes.clone());
        let is_one_named = session.options.lane.is_some() || session.environ.get("STACK_LANE").is_some();
        if named.is_empty() && is_one_named && !session.options.all_lanes {
            named.push(project::named_lane(session)?);
        }
        let mut lanes = project.lanes_among(&named)?;
        lanes.sort_by_key(|lane| (lane.as_str() != DEFAULT_LANE, lane.clone()));
        lanes.dedup();
        if project.relock_for_use(session, &lanes)? {
            if project.lock_change().is_none() {
                invocation.flags.insert(0, "--locked".to_owned());
            } else {
                let warning =
                    Error::other("stack.lock is missing or out of date, so a job may get other commits than the plan");
                session.progress.warn(warning.help("run `stack lock`, and commit stack.lock"));
            }
        }
        let settings = |lane: &Name| &project.manifest.lanes[lane].ci;
        let groups = Group::all(lanes.iter().map(|lane| (lane.clone(), Host::new(settings(lane)))));
        let secrets = lanes.iter().flat_map(|lane| &settings(lane).secrets).map(|name| name.0.to_ascii_uppercase());
        let secrets = secrets.collect::<BTreeSet<_>>().into_iter().collect();
        Ok(Self { project: Some(project), named, lanes, groups, secrets, invocation })
    }
}

/// The flags go on as they were typed, so a relative path means the same in each checkout.
fn invocation(session: &Session, arguments: &Arguments) -> Result<Invocation> {
    let options = &session.options;
    let recipes: Vec<String> = options.recipes.iter().map(|directory| directory.display().to_string()).collect();
    let valued = [
        ("recipes", recipes.as_slice()),
        ("git-mirror", options.git_mirror.as_slice()),
        ("source", &options.source),
        ("external", &options.external),
        ("remote", &options.remotes.remote),
    ];
    // No one is there to answer the question about the project's keys.
    let mut flags = vec!["--accept-keys".to_owned()];
    for (flag, value) in valued.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| (flag, value))) {
        if redact(value) != *value {
            return Err(Error::usage(format!("`--{flag}` holds a login, which would be written into the pipeline"))
                .help("leave it out of the URL, and give the jobs a secret, such as STACK_REMOTE_TOKEN"));
        }
        flags.push(format!("--{flag}={value}"));
    }
    flags.extend(options.remotes.allow_unsigned.then(|| "--allow-unsigned".to_owned()));
    flags.extend(arguments.allow_undeclared.then(|| "--allow-undeclared".to_owned()));
    let here = &session.environ.working_dir;
    let top = here.ancestors().find(|directory| directory.join(".git").exists()).unwrap_or(here);
    let below = here.strip_prefix(top).expect("it is one of its ancestors").to_string_lossy();
    let directory = if below.is_empty() { ".".to_owned() } else { below.into_owned() };
    Ok(Invocation { program: session.environ.program.clone(), directory, flags, specs: arguments.specs.specs.clone() })
}

/// What the remote lacks of `lanes` as this machine would build them, and the jobs of `--with`.
fn plan(
    session: &Session,
    arguments: &Arguments,
    project: Option<Project>,
    lanes: Vec<Name>,
    invocation: &Invocation,
) -> Result<Matrix> {
    let read = |path| Matrix::parse(&*Text::read(&session.environ.absolute(path), limits::LOCK_BYTES)?);
    let others = arguments.with.iter().map(read).collect::<Result<Vec<_>>>()?;
    let remotes = Opener::new(session).open(Purpose::Warm { allow_undeclared: arguments.allow_undeclared })?;
    let Selection { plans, project, lanes, .. } = match project {
        Some(project) => selection::of_project(session, project, lanes)?,
        None => selection::select(session, &arguments.specs.specs)?,
    };
    let packages = install::merged(&plans.iter().collect::<Vec<_>>());
    if let Some(local) = packages.iter().find(|package| package.from_working_tree) {
        return Err(Error::usage(format!("{} comes from a working tree, so no job could push it", local.key.label()))
            .help("name a git source for it, or leave its lane out with `--lanes A,B`"));
    }
    let built = packages.iter().filter(|package| package.build().is_some());
    let there = parallel::map(built, |package| remotes.has(&package.key).then(|| package.key.hash.clone()));
    remotes.check_alive()?;
    let on_remote: HashSet<_> = there.into_iter().flatten().collect();
    let mut jobs = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        let lane = lanes.get(index);
        let host = project.as_ref().zip(lane).map(|(project, lane)| Host::new(&project.manifest.lanes[lane].ci));
        jobs.extend(Job::all(&pipeline::lacking(plan, &on_remote), lane, &host.unwrap_or_default(), invocation));
    }
    let matrix = Matrix::new(jobs.into_iter().chain(others.into_iter().flat_map(|other| other.stages).flatten()))?;
    let (count, stages) = (matrix.stages.iter().map(Vec::len).sum::<usize>(), matrix.stages.len());
    let (builds, stages, there) = (counted(count, "build"), counted(stages, "stage"), on_remote.len());
    session.progress.status("Planned", format!("{builds} in {stages}; {there} on the remote already"));
    Ok(matrix)
}

/// The longest chain of builds. A project's comes from its lock, so a laptop without the lanes' toolkits can tell.
fn depth(session: &Session, arguments: &Arguments, project: Option<&Project>, lanes: &[Name]) -> Result<usize> {
    fn longest<'a>(built: impl Iterator<Item = (&'a Name, Vec<&'a Name>)>) -> usize {
        let mut depths = HashMap::new();
        for (name, below) in built {
            let deepest = below.iter().filter_map(|name| depths.get(name)).max().copied();
            depths.insert(name, deepest.unwrap_or(0) + 1);
        }
        depths.into_values().max().unwrap_or(1)
    }
    let Some(project) = project else {
        let selection = selection::select(session, &arguments.specs.specs)?;
        let built = selection.plans[0].packages.iter().filter(|package| package.build().is_some());
        return Ok(longest(built.map(|package| {
            (&package.key.name, package.depends.iter().map(|dependency| &dependency.package.key.name).collect())
        })));
    };
    lanes.iter().try_fold(1, |deepest, lane| {
        let graph = project.locker(session).graph(lane, project.manifest.lane(lane)?, &project.lock)?;
        let built = graph.nodes.iter().filter(|node| node.version().is_some());
        Ok(deepest.max(longest(built.map(|node| (node.name(), node.edges.iter().map(|edge| &edge.name).collect())))))
    })
}
