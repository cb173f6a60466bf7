//! Explains why a job ended without a prefix.

use super::job::SubmittedJob;
use crate::{
    base::error::{Error, ErrorKind},
    slurm::JobEnd,
};

const RUN_AGAIN: &str = "run the same command again: it builds only what is left";

pub fn explain(submitted: &SubmittedJob, end: JobEnd) -> Error {
    let SubmittedJob {
        id,
        label,
        host,
        failure,
        ..
    } = submitted;
    let output = &submitted.output.other_lines;
    let job = match host {
        Some(host) => format!("job {id} on {host}"),
        None => format!("job {id}"),
    };
    // Slurm's reason comes first. If Slurm kills a build, the job itself only reports a killed compiler.
    let (what, help) = match (end.refine_with_output(output), failure.clone()) {
        (JobEnd::Cancelled, _) => ("was cancelled", RUN_AGAIN),
        (JobEnd::Preempted, _) => ("was preempted", RUN_AGAIN),
        (JobEnd::NodeFailed, _) => ("lost its node", RUN_AGAIN),
        (JobEnd::TimedOut, _) => (
            "timed out",
            "raise `time` under `[slurm]`; a second run builds only what is left",
        ),
        (JobEnd::OutOfMemory, _) => (
            "was killed for lack of memory",
            "raise `memory-per-job` in the recipe, or add `--mem=SIZE` to `args` under `[slurm]`; a second run builds only what is left",
        ),
        (_, Some(error)) => return error.help(format!("this was Slurm's {job}")),
        (JobEnd::Forgotten, None) => ("is no longer known to Slurm, and left no prefix", RUN_AGAIN),
        (JobEnd::Completed | JobEnd::Failed, None) => (
            "ended with no prefix and no error of its own",
            "the nodes must see the cache directory, the working directory and this program under the same paths",
        ),
    };
    let error = Error::new(ErrorKind::Build, format!("{label} was not built: {job} {what}"));
    output
        .iter()
        .fold(error, |error, line| error.note(format!("| {line}")))
        .help(help)
}
