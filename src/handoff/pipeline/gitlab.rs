//! A GitLab child pipeline, which is written anew in each parent pipeline.

use std::collections::HashMap;

use super::{
    Group, Host, Invocation, Matrix, lanes_flag,
    text::{yaml, yaml_list},
};
use crate::base::error::{Error, Result};

/// GitLab's default limits: the `needs` of one job, and one file of YAML.
const NEEDS: usize = 50;
const FILE_BYTES: usize = 1 << 20;

const BUILDS_FILE: &str = "stack-builds.yml";

/// One job for each package.
pub fn builds(matrix: &Matrix, idle: &Host, invocation: &Invocation) -> Result<String> {
    if matrix.stages.is_empty() {
        // GitLab fails a pipeline that has no job.
        let nothing = job("nothing to build", "build", idle, &["echo The remote has everything.".to_owned()]);
        return Ok(head(&["build".to_owned()]) + &nothing + "  variables: {GIT_STRATEGY: none}\n");
    }
    let stages: Vec<String> = (1..=matrix.stages.len()).map(|number| format!("stage-{number}")).collect();
    let names: HashMap<_, _> =
        matrix.stages.iter().flatten().map(|job| (&job.key.hash, job.key.directory_name())).collect();
    let mut text = head(&stages);
    for (stage, one) in
        stages.iter().zip(&matrix.stages).flat_map(|(stage, jobs)| jobs.iter().map(move |job| (stage, job)))
    {
        text += &job(
            &names[&one.key.hash],
            stage,
            &one.host,
            &one.host.script(&invocation.directory, [one.command.clone()]),
        );
        // A job without `needs` waits for all earlier stages.
        if one.needs.len() <= NEEDS {
            text += &format!("  needs: {}\n", yaml_list(one.needs.iter().map(|hash| &names[hash])));
        }
    }
    if text.len() > FILE_BYTES {
        return Err(Error::other("the pipeline would be larger than GitLab's limit of 1 MiB for a file")
            .help("write one for each few lanes, with `--lanes A,B`"));
    }
    Ok(text)
}

/// Plans each group on its own host, and then starts the [`builds`] as a child of its own.
pub fn planners(groups: &[Group], invocation: &Invocation) -> String {
    let mut text = head(&["plan", "join", "build"].map(String::from));
    let planner = |name: &str, stage, group: &Group, subcommand, arguments: &str, file: &str| {
        let arguments = format!("{} {arguments} --output=\"$CI_PROJECT_DIR/{file}\"", lanes_flag(&group.lanes));
        let script = group.host.script(&invocation.directory, [invocation.line(subcommand, &arguments)]);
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

/// Without the rule, a child of a merge request's pipeline would have no job.
fn head(stages: &[String]) -> String {
    format!(
        "# Written by `stack export gitlab`. It builds what the remote lacks, and pushes it.\n\
        workflow:\n  rules:\n    - when: always\n\nstages: {}\n",
        yaml_list(stages)
    )
}

fn job(name: &str, stage: &str, host: &Host, script: &[String]) -> String {
    // GitLab expands variables in these two, and leaves a script to the shell.
    let literal = |text: &String| text.replace('$', "$$");
    let mut text = format!("\n{}:\n  stage: {stage}\n", yaml(name));
    text.extend(host.image.iter().map(|image| format!("  image: {}\n", yaml(&literal(image)))));
    if !host.runner.is_empty() {
        text += &format!("  tags: {}\n", yaml_list(host.runner.iter().map(literal)));
    }
    text += "  script:\n";
    text.extend(script.iter().map(|line| format!("    - {}\n", yaml(line))));
    text
}
