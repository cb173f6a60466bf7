//! `bisect`: the first upstream commit at which a command fails.

mod target;
mod trial;

use clap::Args;
use serde_json::json;
use target::Target;
use trial::{Trial, Trials};

use super::Session;
use crate::{
    base::error::{Error, Result},
    source::{Bisection, Commit, End, Verdict},
    spec::CommitId,
    ui::{counted, one_line},
};

#[derive(Args)]
pub struct Arguments {
    /// The package to bisect. Outside a project, a spec, which those of its dependents may follow
    #[arg(value_name = "NAME", required = true)]
    specs: Vec<String>,
    /// A branch, tag or commit at which the command passes, also as `REF~N` [default: the locked commit]
    #[arg(long, value_name = "REF")]
    good: Option<String>,
    /// One at which it fails [default: the head of the branch]
    #[arg(long, value_name = "REF")]
    bad: Option<String>,
    /// Count a commit that does not build as bad, and do not skip it [default: if there is no command]
    #[arg(long)]
    build_failure: bool,
    /// The test. It exits with 0 for good, 125 for skip, and up to 127 for bad; more than that ends the search
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn bisect(session: &Session, arguments: &Arguments) -> Result<()> {
    let target = Target::new(session, &arguments.specs)?;
    let good = arguments.good.as_deref().map_or_else(|| target.locked(), |text| Ok(End::typed(text)))?;
    let bad = arguments.bad.as_deref().map_or_else(|| target.head(), End::typed);
    let hunts_build = arguments.build_failure || arguments.command.is_empty();
    let mut trials = Trials::new(session, &target, &arguments.command, hunts_build)?;
    target.selection.sources.bisect(&target.name, &target.url, [good, bad], |bisection| {
        check_ends(session, bisection, &mut trials)?;
        let suspects = narrow(session, bisection, &mut trials)?;
        report(session, &target, bisection, &suspects, &trials.done)
    })
}

fn check_ends(session: &Session, bisection: &mut Bisection<'_>, trials: &mut Trials<'_>) -> Result<()> {
    let (good, bad) = (bisection.commit(&bisection.good[0])?, bisection.commit(&bisection.bad)?);
    let trial = trials.run(&good, "the good end")?;
    if trial.verdict != Verdict::Good {
        return Err(Error::new(trial.kind, format!("the good end {} is not good: {}", good.id.short(), trial.reason))
            .help("check the command, or name an earlier commit with `--good REF`"));
    }
    let trial = trials.run(&bad, "the bad end")?;
    if trial.verdict != Verdict::Bad {
        let error = Error::new(trial.kind, format!("the bad end {} is not bad: {}", bad.id.short(), trial.reason));
        return Err(match trial.is_built {
            true => error.help("check that the command uses the packages of its environment, and not the locked ones"),
            false => error.help("`--build-failure` finds the commit that broke the build"),
        });
    }
    for base in bisection.merge_bases()? {
        let (verdict, base_id) = (trials.run(&bisection.commit(&base)?, "the merge base")?.verdict, base.short());
        match verdict {
            Verdict::Bad => {
                return Err(Error::other(format!("the merge base {base_id} is bad, so the fault is older than it"))
                    .note(format!("it was fixed between there and {}", good.id.short()))
                    .help(format!("search again with `--bad {base_id}` and an earlier `--good`")));
            }
            Verdict::Skip => session.progress.warn(Error::other(format!(
                "the merge base {base_id} cannot be tested, so the first bad commit may be older than it"
            ))),
            Verdict::Good => {}
        }
        bisection.mark(&base, verdict);
    }
    Ok(())
}

/// Tests until no suspect is untested, and gives those that are left: the bad one, and any that were skipped.
fn narrow(session: &Session, bisection: &mut Bisection<'_>, trials: &mut Trials<'_>) -> Result<Vec<CommitId>> {
    loop {
        let suspects = bisection.suspects()?;
        let untested: Vec<_> = suspects.iter().filter(|(commit, _)| bisection.is_untested(commit)).cloned().collect();
        if untested.is_empty() {
            return Ok(suspects.into_iter().map(|(commit, _)| commit).collect());
        }
        let steps = counted((untested.len() + 1).next_power_of_two().ilog2() as usize, "step");
        session.progress.status("Bisecting", format!("{} commits left, about {steps}", suspects.len()));
        let (commit, role) = match trials.already_built(&untested, suspects.len())? {
            Some(commit) => (commit, "already built"),
            None => (bisection.suggestion()?, "git's choice"),
        };
        let verdict = trials.run(&bisection.commit(&commit)?, role)?.verdict;
        bisection.mark(&commit, verdict);
    }
}

fn report(
    session: &Session,
    target: &Target,
    bisection: &Bisection<'_>,
    suspects: &[CommitId],
    steps: &[Trial],
) -> Result<()> {
    let suspects = suspects.iter().map(|id| bisection.commit(id)).collect::<Result<Vec<_>>>()?;
    let first_bad = suspects.first().filter(|_| suspects.len() == 1);
    let last_good = bisection.commit(&bisection.last_good())?;
    let pin = target.pinning(&session.environ.program, &last_good.id);
    let shown = |heading: &str, Commit { id, subject, author }: &Commit| {
        format!("{heading} {id}\n  {}\n  {}\n", one_line(subject), one_line(author))
    };
    if session.options.json {
        session.ui.print_json(&json!({
            "first_bad": first_bad.map(|commit| &commit.id),
            "subject": first_bad.map(|commit| &commit.subject),
            "author": first_bad.map(|commit| &commit.author),
            "last_good": last_good.id,
            "pin": pin,
            "suspects": suspects,
            "steps": steps,
        }))?;
    } else {
        let heading = if first_bad.is_some() { "First bad commit" } else { "Possibly the first bad commit" };
        let bad: String = suspects.iter().map(|commit| shown(heading, commit)).collect();
        session.ui.print(format!("{bad}{}To stay there:\n  {pin}\n", shown("Last good commit", &last_good)))?;
    }
    first_bad.map(drop).ok_or_else(|| {
        Error::other(format!("only skipped commits are left, so the first bad one is any of {}", suspects.len()))
            .help("if they do not build, `--build-failure` finds the one that broke the build")
    })
}
