//! A graph as environment modules: in Lua for Lmod, and in Tcl, which Lmod and Environment Modules both read.

use std::{collections::BTreeMap, sync::Arc};

use super::{Change, Handoff, listable, shown};
use crate::{
    base::error::{Error, Result},
    plan::{Package, Places, Plan, SearchPaths},
    recipe::show_variants,
};

pub struct Module {
    /// As `module load` takes it.
    pub name: String,
    about: Vec<String>,
    /// The modules that it loads.
    needs: Vec<String>,
    env: BTreeMap<String, Change>,
}

/// Several builds of one version can stand side by side.
fn name_of(package: &Package) -> String {
    let key = &package.key;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    format!(
        "{}/{}-{}",
        key.name,
        key.version.as_str().replace(|letter| !is_plain(letter), "_"),
        &key.hash.as_str()[..8]
    )
}

fn is_built(package: &&Arc<Package>) -> bool {
    package.build().is_some()
}

impl Module {
    /// One for each package that the plan uses. An external has none, since a site has its own module of that name: its
    /// variables are in the modules that need it.
    pub fn of_packages(plan: &Plan) -> Result<Vec<Self>> {
        let places = Places::for_users(&plan.packages);
        plan.used().into_iter().filter(is_built).map(|package| Self::of_package(package, &places)).collect()
    }

    fn of_package(package: &Arc<Package>, places: &Places) -> Result<Self> {
        let own: Vec<_> = [package].into_iter().chain(package.needs().filter(|below| !is_built(below))).collect();
        let mut handoff = Handoff::default();
        handoff.add_search_paths(&SearchPaths::for_users(&own))?;
        let manuals = package.prefix.join("share/man");
        if manuals.is_dir() {
            // An empty entry stands for the system's own pages.
            handoff
                .env
                .insert("MANPATH".to_owned(), Change::Prepend([listable(&[manuals])?, vec![String::new()]].concat()));
        }
        let root = format!("{}_ROOT", package.key.name.identifier().to_uppercase());
        // `STACK_ROOT` is Haskell's, and no shell has a variable that starts with a digit.
        if root != "STACK_ROOT" && !root.starts_with(|first: char| first.is_ascii_digit()) {
            handoff.set_variable(root, &shown(&package.prefix));
        }
        for (name, value) in &package.exports.env {
            if package.needs().filter(is_built).all(|below| below.exports.env.get(name) != Some(value)) {
                handoff.set_variable(name.clone(), &places.fill(value)?);
            }
        }
        let spec = format!("{} {}", package.key.label(), show_variants(&package.variants)).trim_end().to_owned();
        let about = [Some(spec), package.recipe.description.clone(), package.commit().map(|id| format!("Commit {id}"))];
        let needs = package.needs().filter(is_built).map(|below| name_of(below)).collect();
        Self::new(name_of(package), about.into_iter().flatten().collect(), needs, handoff)
    }

    /// All that `stack env` sets, in a file that needs no other.
    pub fn of_graph(name: String, title: &str, plan: &Plan, handoff: Handoff) -> Result<Self> {
        let labels: Vec<_> = plan.used().iter().map(|package| package.key.label()).collect();
        Self::new(name, vec![format!("{title}: {}", labels.join(", "))], Vec::new(), handoff)
    }

    fn new(name: String, about: Vec<String>, needs: Vec<String>, handoff: Handoff) -> Result<Self> {
        // Lmod hands a line break to the shell as the end of a command.
        let has_control = |change: &Change| change.applied_to(None).contains(char::is_control);
        if let Some((variable, _)) = handoff.shell_variables()?.iter().find(|(_, change)| has_control(change)) {
            return Err(Error::usage(format!(
                "`{variable}` has a line break or a control character, which a module cannot carry"
            ))
            .help("change its value, or use `stack env`"));
        }
        let about = about.iter().map(|line| line.replace(char::is_control, " ")).collect();
        Ok(Self { name, about, needs, env: handoff.env })
    }

    pub fn lua(&self) -> String {
        let mut lines = vec!["-- Written by `stack export modules`.".to_owned()];
        lines.extend(self.about.iter().map(|line| format!("whatis({})", lua_string(line))));
        lines.extend(self.needs.iter().map(|name| format!("depends_on({})", lua_string(name))));
        for (name, change) in &self.env {
            let name = lua_string(name);
            lines.push(match change {
                Change::Set(value) => format!("pushenv({name}, {})", lua_string(value)),
                Change::Prepend(directories) => format!("prepend_path({name}, {})", lua_string(&directories.join(":"))),
                Change::Around(before, after) => {
                    let (before, after) = (lua_string(before), lua_string(after));
                    format!("pushenv({name}, {before} .. (os.getenv({name}) or \"\") .. {after})")
                }
            });
        }
        lines.join("\n") + "\n"
    }

    pub fn tcl(&self) -> String {
        let mut lines = vec!["#%Module1.0".to_owned(), "# Written by `stack export modules`.".to_owned()];
        lines.extend(self.about.iter().map(|line| format!("module-whatis {}", tcl_string(line))));
        lines.extend(self.needs.iter().map(|name| {
            format!("if {{[llength [info commands depends-on]]}} {{depends-on {name}}} else {{module load {name}}}")
        }));
        for (name, change) in &self.env {
            lines.push(match change {
                Change::Set(value) => format!("setenv {name} {}", tcl_string(value)),
                Change::Prepend(directories) => format!("prepend-path {name} {}", tcl_string(&directories.join(":"))),
                Change::Around(before, after) => {
                    // Both systems have a `pushenv` in Tcl, and with each it loses the old value or a part of it.
                    let old = format!("[lindex [array get ::env {name}] 1]");
                    format!("setenv {name} \"{}{old}{}\"", tcl_text(before), tcl_text(after))
                }
            });
        }
        lines.join("\n") + "\n"
    }
}

fn lua_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn tcl_string(text: &str) -> String {
    format!("\"{}\"", tcl_text(text))
}

/// For the inside of quotes. Lmod reads a Tcl file as Latin-1.
fn tcl_text(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' | '$' | '[' | ']' | '{' | '}' => format!("\\{letter}"),
        '\u{80}'..='\u{ffff}' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    text.chars().map(escaped).collect()
}
