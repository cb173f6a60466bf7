//! Changes to environment variables. Making one twice gives the same as making it once.

/// Stands for a variable's value from before, while a template that extends it is rendered.
pub const OLD_VALUE: &str = "\0";
/// The graph's own directories are in these, so a value is added to them and never replaces them.
const SEARCH_PATHS: [&str; 4] = ["PATH", "PKG_CONFIG_PATH", "PYTHONPATH", "CMAKE_PREFIX_PATH"];

pub enum Change {
    Set(String),
    /// Directories for the front of a list.
    Prepend(Vec<String>),
    /// Text for before and after the old value, unless that has it already.
    Around(String, String),
}

/// Whether a template puts the variable's own value, as it is, into the new one.
pub fn extends(template: &str, name: &str) -> bool {
    let packed: String = template.split_whitespace().collect();
    packed.matches(&format!("{{{{environ.{name}}}}}")).count() == 1
}

/// Whether a value puts directories behind those that a search path had. They can only go in front.
pub fn appends(name: &str, value: &str) -> bool {
    SEARCH_PATHS.contains(&name)
        && value.split_once(OLD_VALUE).is_some_and(|(_, after)| !after.trim_matches(':').is_empty())
}

impl Change {
    pub fn new(name: &str, value: &str) -> Self {
        let directories =
            |list: &str| list.split(':').filter(|directory| !directory.is_empty()).map(str::to_owned).collect();
        match value.split_once(OLD_VALUE) {
            Some((before, "")) if before.is_empty() || before.ends_with(':') => Self::Prepend(directories(before)),
            _ if SEARCH_PATHS.contains(&name) => Self::Prepend(directories(&value.replace(OLD_VALUE, ""))),
            Some((before, after)) => Self::Around(before.to_owned(), after.to_owned()),
            None => Self::Set(value.to_owned()),
        }
    }

    /// One change that does `earlier` and then this.
    pub fn after(self, earlier: Option<Self>) -> Self {
        match (earlier, self) {
            (Some(Self::Set(value)), later) => Self::Set(later.applied_to(Some(&value))),
            (Some(Self::Prepend(earlier)), Self::Prepend(mut directories)) => {
                let others: Vec<String> =
                    earlier.into_iter().filter(|directory| !directories.contains(directory)).collect();
                directories.extend(others);
                Self::Prepend(directories)
            }
            (Some(Self::Around(inner_before, inner_after)), Self::Around(before, after)) => {
                Self::Around(before + &inner_before, inner_after + &after)
            }
            (_, later) => later,
        }
    }

    pub fn applied_to(&self, current: Option<&str>) -> String {
        match self {
            Self::Set(value) => value.clone(),
            Self::Around(before, after) => match current.unwrap_or_default() {
                done if done.contains(before) && done.contains(after) => done.to_owned(),
                current => format!("{before}{current}{after}"),
            },
            Self::Prepend(directories) => {
                let others = current.into_iter().flat_map(|list| list.split(':'));
                let others = others.filter(|other| !directories.iter().any(|directory| directory == other));
                directories.iter().map(String::as_str).chain(others).collect::<Vec<_>>().join(":")
            }
        }
    }
}
