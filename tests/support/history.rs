//! Sites with earlier builds and build times, for `why`, `graph` and `update --dry-run`.

use serde_json::{Value, json};

use super::{Site, read, remotes::files_in, write};

/// Text with special characters of HTML, DOT, Mermaid, Lua, Tcl and shells. Output that escapes it correctly gives it back unchanged.
pub const MARKUP: &str = r#"</script><b id="x">&lt; "; \N \" ]] ]=] [exit] $env(HOME) $(false) `false` '{ é *a* \"#;

impl Site {
    /// Overwrites the recorded build time in each entry of a package.
    pub fn set_build_time(&self, name: &str, seconds: u64) {
        for path in files_in(&self.cache.join("entries").join(name)) {
            let mut entry: Value = serde_json::from_str(&read(&path)).unwrap();
            entry["build_time"] = json!({ "secs": seconds, "nanos": 0 });
            write(&path, entry.to_string());
        }
    }

    /// A project of five packages: `app` depends on `solver` and `io`, which both depend on `base`, and `io` is built with `tool`.
    /// All but `app` are installed, and the longest chain is base, solver. Its free texts are [`MARKUP`].
    pub fn with_five_packages() -> Self {
        let site = Self::new();
        let base = site.plain(
            "base",
            &format!(
                "description = {}\n[variants]\nmt = {{ default = false }}",
                json!(MARKUP)
            ),
        );
        base.commit_as(MARKUP, &[]);
        site.plain("tool", "");
        site.plain("solver", "depends = ['base@1: +mt']");
        let note = format!("[variants]\nnote = {{ default = {} }}", json!(MARKUP));
        site.plain("io", &format!("depends = ['base']\nbuild-depends = ['tool']\n{note}"));
        site.plain("app", "depends = ['solver', 'io']");
        site.install("solver io ^base@main");
        for (name, seconds) in [("base", 60), ("tool", 30), ("solver", 200), ("io", 10)] {
            site.set_build_time(name, seconds);
        }
        write(site.work.join("stack.toml"), "specs = ['app ^base@main']");
        site
    }
}
