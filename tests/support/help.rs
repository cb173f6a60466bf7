//! The help of every command.

use super::Site;

/// Returns each command, such as `stack cache gc`, and its help, in the order in which the help lists them.
pub fn all_helps(site: &Site) -> Vec<(String, String)> {
    let (mut pending, mut helps) = (vec!["stack".to_owned()], Vec::new());
    while let Some(command) = pending.pop() {
        let help = site.stack(&format!("{} -h", &command["stack".len()..])).ok().stdout;
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty());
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
