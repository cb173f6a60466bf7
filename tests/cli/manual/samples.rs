//! Output samples that need more history than their page creates. Each is compared in a site that is prepared for it.

use crate::support::{
    Repo, Site, expected_output,
    manual::{Block, Page},
};

pub struct Sample {
    pub page: &'static str,
    /// A text that only this block of the page contains.
    key: &'static str,
    prepare: fn(&Site),
    /// The arguments of `stack`, for a block that does not show its command.
    arguments: Option<&'static str>,
}

pub const SAMPLES: [Sample; 7] = [
    Sample {
        page: "docs/hash.md",
        key: "$ stack why",
        prepare: ucx_moved_and_gloo_added,
        arguments: None,
    },
    Sample {
        page: "docs/hash.md",
        key: "$ stack update --dry-run",
        prepare: upstream_moved,
        arguments: None,
    },
    Sample {
        page: "docs/projects.md",
        key: "$ stack update",
        prepare: upstream_moved,
        arguments: None,
    },
    Sample {
        page: "docs/hash.md",
        key: "Rebuilding",
        prepare: ucx_moved_and_gloo_added,
        arguments: Some("install"),
    },
    Sample {
        page: "docs/specs.md",
        key: "~mt and +mt",
        prepare: opposite_variants,
        arguments: Some("resolve physics ^net ~mt"),
    },
    Sample {
        page: "docs/configuration.md",
        key: r#"{"packages":"#,
        prepare: ucx_with_cuda,
        arguments: Some("install --json"),
    },
    Sample {
        page: "docs/ci.md",
        key: r#""stages":"#,
        prepare: ucx_with_cuda,
        arguments: Some("export matrix --remote ../remote"),
    },
];

impl Sample {
    pub fn is_for(&self, page: &Page, block: &Block) -> bool {
        self.page == page.path && block.text.contains(self.key)
    }

    /// Runs the sample's command, and describes how its output differs from the page.
    pub fn difference(&self, page: &Page) -> Option<String> {
        let Some(block) = page.blocks.iter().find(|block| self.is_for(page, block)) else {
            return Some(format!("{} has no block with {:?}", self.page, self.key));
        };
        let site = Site::new();
        (self.prepare)(&site);
        let (run, is_shown) = match self.arguments {
            None => {
                let (command, shown) = block.text.split_once('\n').unwrap();
                let run = site.stack(command.strip_prefix("$ stack ").unwrap()).ok();
                let is_shown = expected_output::matches(shown, &run.stdout);
                (run, is_shown)
            }
            Some(arguments) if block.language == "json" => {
                let run = site.stack(arguments).ok();
                let is_shown = expected_output::has_shape_of(&serde_json::from_str(&block.text).unwrap(), &run.json());
                (run, is_shown)
            }
            Some(arguments) => {
                // The page quotes some of the messages, without their indentation and their `error:` label.
                let run = site.stack(arguments);
                let (shown, printed) = (without_margin(&block.text), without_margin(&run.stderr));
                let is_shown = shown
                    .split_inclusive('\n')
                    .all(|line| expected_output::is_within(line, &printed));
                (run, is_shown)
            }
        };
        if is_shown {
            return None;
        }
        Some(format!(
            "{} shows\n{}but the command prints\n{}{}",
            self.page, block.text, run.stdout, run.stderr
        ))
    }
}

fn without_margin(text: &str) -> String {
    text.lines()
        .map(|line| format!("{}\n", line.trim_start().trim_start_matches("error: ")))
        .collect()
}

/// A tiny package whose branch is `master`.
fn on_master(site: &Site, name: &str, keys: &str) -> Repo {
    let repo = site.plain(name, keys);
    repo.git(&["branch", "-m", "master"]);
    site.edit(&format!("recipes/{name}.toml"), "\"main\"", "\"master\"");
    repo
}

/// UCC and UCX are installed, and UCX's branch has gained two commits since then.
fn upstream_moved(site: &Site) {
    let ucx = on_master(site, "ucx", "");
    on_master(site, "ucc", "depends = ['ucx']");
    site.write("work/stack.toml", "specs = ['ucc@master ^ucx@master']");
    site.install("");
    site.set_build_time("ucx", 242);
    site.set_build_time("ucc", 128);
    ucx.commit_as("UCT: Add a counter", &[]);
    ucx.commit_as("UCP: Fix a leak in the rendezvous path", &[]);
}

fn ucx_moved_and_gloo_added(site: &Site) {
    upstream_moved(site);
    site.plain("gloo", "");
    site.stack("update").ok();
    site.stack("add gloo@main").ok();
}

fn opposite_variants(site: &Site) {
    site.plain("net", "[variants]\nmt = { default = false }");
    site.plain("solver", "depends = ['net +mt']");
    site.plain("physics", "depends = ['solver']");
}

fn ucx_with_cuda(site: &Site) {
    site.plain("cuda", "");
    site.plain("ucx", "depends = ['cuda']\n[variants]\ncuda = { default = true }");
    site.stack("init ucx").ok();
}
