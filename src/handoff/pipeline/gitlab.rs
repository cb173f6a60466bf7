//! A GitLab child pipeline, which each run of the parent pipeline generates again.

use std::collections::HashMap;

use super::{
    CiHost, LaneGroup, Matrix, StackCommand, lanes_flag,
    yaml::{yaml, yaml_list},
};
use crate::base::error::{Error, Result};

/// GitLab's default limits for the `needs` of one job and for the size of one YAML file.
const MAX_NEEDS: usize = 50;
const MAX_FILE_BYTES: usize = 1 << 20;

const BUILDS_FILE: &str = "stack-builds.yml";

/// The pipeline with one job for each package. If there is nothing to build, one empty job runs on `idle`.
pub fn builds(matrix: &Matrix, idle: &CiHost, invocation: &StackCommand) -> Result<String> {
    if matrix.stages.is_empty() {
        // GitLab fails a pipeline that has no job.
        let nothing = job(
            "nothing to build",
            "build",
            idle,
            &["echo The remote has everything.".to_owned()],
        );
        return Ok(head(&["build".to_owned()]) + &nothing + "  variables: {GIT_STRATEGY: none}\n");
    }
    let stages: Vec<String> = (1..=matrix.stages.len())
        .map(|number| format!("stage-{number}"))
        .collect();
    let names: HashMap<_, _> = matrix
        .stages
        .iter()
        .flatten()
        .map(|job| (&job.key.hash, job.key.directory_name()))
        .collect();
    let mut text = head(&stages);
    for (stage, builds) in stages.iter().zip(&matrix.stages) {
        for build in builds {
            let script = build.host.script(&invocation.directory, [build.command.clone()]);
            text += &job(&names[&build.key.hash], stage, &build.host, &script);
            // Past the limit, `needs` is left out. The job then waits for all earlier stages.
            if build.needs.len() <= MAX_NEEDS {
                text += &format!("  needs: {}\n", yaml_list(build.needs.iter().map(|hash| &names[hash])));
            }
        }
    }
    if text.len() > MAX_FILE_BYTES {
        return Err(
            Error::other("the pipeline would be larger than GitLab's limit of 1 MiB for a file")
                .help("write one for each few lanes, with `--lanes A,B`"),
        );
    }
    Ok(text)
}

/// The pipeline that plans each group on its own host, and then starts [`builds`] as a child pipeline.
pub fn planners(groups: &[LaneGroup], invocation: &StackCommand) -> String {
    let mut text = head(&["plan", "join", "build"].map(String::from));
    let planner = |name: &str, stage, group: &LaneGroup, subcommand, arguments: &str, file: &str| {
        let arguments = format!(
            "{} {arguments} --output=\"$CI_PROJECT_DIR/{file}\"",
            lanes_flag(&group.lanes)
        );
        let script = group
            .host
            .script(&invocation.directory, [invocation.line(subcommand, &arguments)]);
        job(name, stage, &group.host, &script) + &format!("  artifacts:\n    paths: [{file}]\n    expire_in: 1 week\n")
    };
    let mut arguments = "--here".to_owned();
    for (number, group) in (1..).zip(groups).skip(1) {
        let file = format!("stack-plan-{number}.json");
        text += &planner(&format!("plan-{number}"), "plan", group, "export matrix", "", &file);
        arguments += &format!(" --with=\"$CI_PROJECT_DIR/{file}\"");
    }
    text += &planner("plan", "join", &groups[0], "export gitlab", &arguments, BUILDS_FILE);
    text + &format!(
        "\nbuild:\n  stage: build\n  trigger:\n    include:\n      - {{artifact: {BUILDS_FILE}, job: plan}}\n    strategy: depend\n"
    )
}

/// The start of a pipeline. Without its rule, the child of a merge request's pipeline would have no job.
fn head(stages: &[String]) -> String {
    format!(
        "# Written by `stack export gitlab`. It builds what is missing from the remote, and pushes it.\n\
        workflow:\n  rules:\n    - when: always\n\nstages: {}\n",
        yaml_list(stages)
    )
}

fn job(name: &str, stage: &str, host: &CiHost, script: &[String]) -> String {
    // GitLab expands variables in `image` and `tags`. It passes `script` to the shell unchanged.
    let literal = |text: &String| text.replace('$', "$$");
    let mut text = format!("\n{}:\n  stage: {stage}\n", yaml(name));
    if let Some(image) = &host.image {
        text += &format!("  image: {}\n", yaml(&literal(image)));
    }
    if !host.runner.is_empty() {
        text += &format!("  tags: {}\n", yaml_list(host.runner.iter().map(literal)));
    }
    text += "  script:\n";
    for line in script {
        text += &format!("    - {}\n", yaml(line));
    }
    text
}
