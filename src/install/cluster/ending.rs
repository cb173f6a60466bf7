//! Puts into words why a job left no prefix.

use crate::{
    base::error::{Error, ErrorKind},
    slurm::End,
};

const AGAIN: &str = "run the same command again: it builds only what is left";

/// `job` is as in "job 7 on n1". `reported` is the job's own error, and `output` the other lines of its output.
pub fn explain(task: &str, job: &str, end: End, reported: Option<Error>, output: &[String]) -> Error {
    // A build that Slurm kills reports a killed compiler, which is not the cause.
    let (what, help) = match (end.refined(output), reported) {
        (End::Cancelled, _) => ("was cancelled", AGAIN),
        (End::Preempted, _) => ("was preempted", AGAIN),
        (End::NodeFailed, _) => ("lost its node", AGAIN),
        (End::TimedOut, _) => ("timed out", "raise `time` under `[slurm]`; a second run builds only what is left"),
        (End::OutOfMemory, _) => (
            "was killed for lack of memory",
            "raise `memory-per-job` in the recipe, or add `--mem=SIZE` to `args` under `[slurm]`; a second run builds only what is left",
        ),
        (_, Some(error)) => return error.help(format!("this was Slurm's {job}")),
        (End::Forgotten, None) => ("is no longer known to Slurm, and left no prefix", AGAIN),
        (End::Completed | End::Failed, None) => (
            "ended with no prefix and no error of its own",
            "the nodes must see the cache directory, the working directory and this program under the same paths",
        ),
    };
    let error = Error::new(ErrorKind::Build, format!("{task} was not built: {job} {what}"));
    output.iter().fold(error, |error, line| error.note(format!("| {line}"))).help(help)
}
