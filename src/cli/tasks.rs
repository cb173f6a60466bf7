//! Lists the commands in the top help by task. clap can only print them as one list.

use clap::{Command, builder::StyledStr};

/// Each heading and its commands. A command that is missing here is not listed, which a test prevents.
const TASKS: [(&str, &[&str]); 8] = [
    (
        "Find and install libraries",
        &["search", "info", "resolve", "install", "list", "uninstall"],
    ),
    (
        "Set up a project",
        &["init", "add", "import", "remove", "lock", "update", "outdated"],
    ),
    (
        "Use what is installed",
        &["run", "shell", "env", "cmake-args", "prefix", "link", "unlink"],
    ),
    ("Work on a dependency", &["develop", "source", "bisect", "recipe"]),
    ("Understand a build", &["why", "graph", "log"]),
    ("Share and ship", &["cache", "mirror", "export"]),
    ("Check this machine", &["doctor", "toolchain"]),
    ("Get help", &["completions", "man", "schema", "help"]),
];

pub fn with_grouped_help(command: Command) -> Command {
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let names = TASKS.iter().flat_map(|(_, names)| *names);
    let width = names.map(|name| name.len()).max().unwrap_or(0);
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in TASKS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for name in names {
            template += &format!("  {literal}{name:width$}{literal:#}  {}\n", summary(&command, name));
        }
    }
    template += &format!("\n{header}Common options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(StyledStr::from(template))
}

fn summary(top: &Command, name: &str) -> String {
    // clap adds `help` only when it parses.
    let Some(command) = top.find_subcommand(name) else {
        return "Print this help, or that of a command".to_owned();
    };
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let aliases = command.get_visible_aliases().map(|alias| format!(" [alias: {alias}]"));
    about + &aliases.collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::{super::commands::command_line, *};

    #[test]
    fn each_command_is_under_exactly_one_task() {
        let mut top = command_line("stack");
        top.build();
        let visible = top.get_subcommands().filter(|command| !command.is_hide_set());
        let mut visible: Vec<&str> = visible.map(Command::get_name).collect();
        let mut listed = TASKS.map(|(_, names)| names).concat();
        visible.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, visible);
    }
}
