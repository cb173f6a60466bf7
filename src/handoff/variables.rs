//! Changes to environment variables. Applying a change twice has the same result as applying it once.

/// The placeholder for a variable's old value in a template that extends the variable. No real value can contain it.
pub const OLD_VALUE: &str = "\0";
/// These variables list the graph's own directories, so a new value is added to them and never replaces them.
const SEARCH_PATHS: [&str; 4] = ["PATH", "PKG_CONFIG_PATH", "PYTHONPATH", "CMAKE_PREFIX_PATH"];

pub enum EnvChange {
    Set(String),
    /// Puts directories at the front of a search path.
    Prepend(Vec<String>),
    /// Puts text before and after the old value, unless the old value already contains both.
    Surround(String, String),
}

/// Whether a template contains the old value of the variable `name` exactly once, with no filter.
pub fn extends(template: &str, name: &str) -> bool {
    let packed: String = template.split_whitespace().collect();
    packed.matches(&format!("{{{{environ.{name}}}}}")).count() == 1
}

/// Whether a value adds directories at the end of a search path. That is not supported.
pub fn appends(name: &str, value: &str) -> bool {
    SEARCH_PATHS.contains(&name)
        && value
            .split_once(OLD_VALUE)
            .is_some_and(|(_, after)| !after.trim_matches(':').is_empty())
}

impl EnvChange {
    pub fn new(name: &str, value: &str) -> Self {
        let directories = |list: &str| {
            list.split(':')
                .filter(|directory| !directory.is_empty())
                .map(str::to_owned)
                .collect()
        };
        match value.split_once(OLD_VALUE) {
            Some((before, "")) if before.is_empty() || before.ends_with(':') => Self::Prepend(directories(before)),
            _ if SEARCH_PATHS.contains(&name) => Self::Prepend(directories(&value.replace(OLD_VALUE, ""))),
            Some((before, after)) => Self::Surround(before.to_owned(), after.to_owned()),
            None => Self::Set(value.to_owned()),
        }
    }

    /// Combines two changes into one that applies `earlier` first.
    pub fn after(self, earlier: Option<Self>) -> Self {
        match (earlier, self) {
            (Some(Self::Set(value)), later) => Self::Set(later.applied_to(Some(&value))),
            (Some(Self::Prepend(earlier)), Self::Prepend(mut directories)) => {
                let others: Vec<String> = earlier
                    .into_iter()
                    .filter(|directory| !directories.contains(directory))
                    .collect();
                directories.extend(others);
                Self::Prepend(directories)
            }
            (Some(Self::Surround(inner_before, inner_after)), Self::Surround(before, after)) => {
                Self::Surround(before + &inner_before, inner_after + &after)
            }
            (_, later) => later,
        }
    }

    pub fn applied_to(&self, current: Option<&str>) -> String {
        match self {
            Self::Set(value) => value.clone(),
            Self::Surround(before, after) => match current.unwrap_or_default() {
                done if done.contains(before) && done.contains(after) => done.to_owned(),
                current => format!("{before}{current}{after}"),
            },
            Self::Prepend(directories) => {
                let others = current.into_iter().flat_map(|list| list.split(':'));
                let others = others.filter(|other| !directories.iter().any(|directory| directory == other));
                directories
                    .iter()
                    .map(String::as_str)
                    .chain(others)
                    .collect::<Vec<_>>()
                    .join(":")
            }
        }
    }
}
