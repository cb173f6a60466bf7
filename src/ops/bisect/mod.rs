//! `bisect`: finds the first upstream commit at which a command fails.

mod target;
mod trial;

use serde::Serialize;
use target::BisectTarget;
use trial::{Cause, Trial, TrialRunner};

use super::{Session, WithStatus};
use crate::{
    base::{
        display::counted,
        error::{Error, Result},
    },
    source::{BisectEnd, Bisection, Commit, Verdict},
    spec::CommitId,
};

pub struct BisectOptions {
    /// A ref at which the command passes. `None` means the locked commit.
    pub good: Option<String>,
    /// A ref at which it fails. `None` means the head of the branch.
    pub bad: Option<String>,
    /// Whether a commit that does not build is bad. Otherwise it is skipped, unless there is no command.
    pub build_failure_is_bad: bool,
    /// The test. If it is empty, only the build is tested.
    pub command: Vec<String>,
}

#[derive(Serialize)]
pub struct BisectReport {
    /// This is `None` if skipped commits leave several suspects, and so are `subject` and `author`.
    pub first_bad: Option<CommitId>,
    subject: Option<String>,
    author: Option<String>,
    #[serde(rename = "last_good")]
    last_good_id: CommitId,
    #[serde(skip)]
    pub last_good: Commit,
    /// The command or the arguments that keep the package at the last good commit.
    pub pin: String,
    pub suspects: Vec<Commit>,
    steps: Vec<Trial>,
}

pub fn bisect(session: &Session, specs: &[String], options: &BisectOptions) -> Result<WithStatus<BisectReport>> {
    let target = BisectTarget::new(session, specs)?;
    let good = options
        .good
        .as_deref()
        .map_or_else(|| target.locked_commit(), |text| Ok(BisectEnd::typed(text)))?;
    let bad = options
        .bad
        .as_deref()
        .map_or_else(|| target.branch_head(), BisectEnd::typed);
    let mut runner = TrialRunner::new(session, &target, options)?;
    target
        .selection
        .sources
        .bisect(&target.name, &target.url, [good, bad], |bisection| {
            check_ends(session, bisection, &mut runner)?;
            let suspects = search(session, bisection, &mut runner)?;
            report(session, &target, bisection, &suspects, runner.finished.clone())
        })
}

/// Tests both ends and the merge bases. A search whose ends are not what the user thinks would blame the wrong commit.
fn check_ends(session: &Session, bisection: &mut Bisection<'_>, runner: &mut TrialRunner<'_>) -> Result<()> {
    let good = bisection.commit(&bisection.good[0])?;
    let bad = bisection.commit(&bisection.bad)?;
    let trial = runner.run(&good, "the good end")?;
    if trial.verdict != Verdict::Good {
        let message = format!("the good end {} is not good: {}", good.id.short(), trial.reason);
        return Err(Error::new(trial.cause.error_kind(), message)
            .help("check the command, or name an earlier commit with `--good REF`"));
    }
    let trial = runner.run(&bad, "the bad end")?;
    if trial.verdict != Verdict::Bad {
        let message = format!("the bad end {} is not bad: {}", bad.id.short(), trial.reason);
        let help = match trial.cause {
            Cause::Tested | Cause::CommandNotStarted => {
                "check that the command uses the packages of its environment, and not the locked ones"
            }
            Cause::BuildFailed | Cause::NotCached => "`--build-failure` finds the commit that broke the build",
        };
        return Err(Error::new(trial.cause.error_kind(), message).help(help));
    }
    for base in bisection.merge_bases()? {
        let verdict = runner.run(&bisection.commit(&base)?, "the merge base")?.verdict;
        let base_id = base.short();
        match verdict {
            Verdict::Bad => {
                return Err(Error::other(format!(
                    "the merge base {base_id} is bad, so the fault is older than it"
                ))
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

/// Tests commits until every suspect is tested. It returns the suspects: the bad commit, and any skipped ones before it.
fn search(session: &Session, bisection: &mut Bisection<'_>, runner: &mut TrialRunner<'_>) -> Result<Vec<CommitId>> {
    loop {
        let suspects = bisection.suspects()?;
        let untested: Vec<_> = suspects
            .iter()
            .filter(|(commit, _)| bisection.is_untested(commit))
            .cloned()
            .collect();
        if untested.is_empty() {
            return Ok(suspects.into_iter().map(|(commit, _)| commit).collect());
        }
        let steps = counted((untested.len() + 1).next_power_of_two().ilog2() as usize, "step");
        session
            .progress
            .status("Bisecting", format!("{} commits left, about {steps}", suspects.len()));
        let (commit, why_chosen) = match runner.best_cached_commit(&untested, suspects.len())? {
            Some(commit) => (commit, "already built"),
            None => (bisection.suggestion()?, "git's choice"),
        };
        let verdict = runner.run(&bisection.commit(&commit)?, why_chosen)?.verdict;
        bisection.mark(&commit, verdict);
    }
}

fn report(
    session: &Session,
    target: &BisectTarget,
    bisection: &Bisection<'_>,
    suspects: &[CommitId],
    steps: Vec<Trial>,
) -> Result<WithStatus<BisectReport>> {
    let suspects = suspects
        .iter()
        .map(|id| bisection.commit(id))
        .collect::<Result<Vec<_>>>()?;
    let (first_bad, status) = match suspects.as_slice() {
        [only] => (Some(only), Ok(())),
        _ => {
            let message = format!(
                "only skipped commits are left, so the first bad one is any of {}",
                suspects.len()
            );
            let help = "if they do not build, `--build-failure` finds the one that broke the build";
            (None, Err(Error::other(message).help(help)))
        }
    };
    let last_good = bisection.commit(&bisection.last_good())?;
    let result = BisectReport {
        first_bad: first_bad.map(|commit| commit.id.clone()),
        subject: first_bad.map(|commit| commit.subject.clone()),
        author: first_bad.map(|commit| commit.author.clone()),
        last_good_id: last_good.id.clone(),
        pin: target.pin_command(&session.environ().program, &last_good.id),
        last_good,
        suspects,
        steps,
    };
    Ok(WithStatus { result, status })
}
