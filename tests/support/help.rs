//! The help of every command.

use super::Site;

/// Returns each command, such as `stack cache gc`, and its help, in the order in which the help lists them.
pub fn all_helps(site: &Site) -> Vec<(String, String)> {
    let (mut pending, mut helps) = (vec!["stack".to_owned()], Vec::new());
    while let Some(command) = pending.pop() {
        let help = site.stack(&format!("{} -h", &command["stack".len()..])).ok().stdout;
        // The commands stand between the usage and the options. The top help has them under several headings.
        let parts = help
            .split("\n\n")
            .skip_while(|part| !part.starts_with("Usage:"))
            .skip(1);
        let is_of_commands = |part: &&str| match command.as_str() {
            "stack" => !part.starts_with("Common options:"),
            _ => part.starts_with("Commands:"),
        };
        let listed = parts.take_while(is_of_commands).flat_map(|part| part.lines().skip(1));
        let names = listed
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help");
        pending.extend(
            names
                .map(|name| format!("{command} {name}"))
                .collect::<Vec<_>>()
                .into_iter()
                .rev(),
        );
        helps.push((command, help));
    }
    helps
}
