//! The builds of `stack develop`: they do little, and give what a fresh build gives.

use std::{collections::BTreeMap, fs, path::PathBuf};

use proptest::{
    collection::vec,
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use rustix::process::Signal;
use walkdir::WalkDir;

use crate::support::{
    Run, Site,
    background::Board,
    editable::{Editable, SYSTEMS, c_file},
};

#[test]
fn an_edit_compiles_only_what_it_reaches_and_the_prefix_stays() {
    for system in SYSTEMS {
        let mut low = Editable::developed(system, "'top'");
        let prefix = low.top_prints("12").prefix("low");
        let time_of = |header: &str| {
            fs::metadata(prefix.join("include").join(header))
                .unwrap()
                .modified()
                .unwrap()
        };
        let times = ["low.h", "side.h"].map(time_of);
        assert_eq!(low.compiled(), ["low", "side"], "{system}");
        low.top_prints("12").built(&[]);

        low.files.insert("low.c".to_owned(), c_file("low", "low.h", "LOW + 2"));
        low.save_as_old();
        assert_eq!(low.top_prints("13").says("low.c has changed").prefix("low"), prefix);
        assert_eq!(low.compiled(), ["low"], "{system}");
        assert_eq!(["low.h", "side.h"].map(time_of), times, "{system}");

        low.edit("low.h", "LOW 1", "LOW 3");
        low.top_prints("15");
        // A makefile need not list its headers.
        let expected: &[&str] = if system == "make" { &["low", "side"] } else { &["low"] };
        assert_eq!(low.compiled(), expected, "{system}");
        assert!(time_of("low.h") > times[0] && time_of("side.h") == times[1], "{system}");
        low.site.stack("cache verify").ok();
    }
}

#[test]
fn a_record_of_another_format_starts_afresh() {
    let mut low = Editable::developed("cmake", "'top'");
    low.top_prints("12");
    for entry in WalkDir::new(&low.site.cache)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() == "kept.json")
    {
        let mut record: serde_json::Value = serde_json::from_slice(&fs::read(entry.path()).unwrap()).unwrap();
        record["format"] = 2.into();
        fs::write(entry.path(), record.to_string()).unwrap();
    }
    low.edit("low.c", "LOW + 1", "LOW + 2");
    low.top_prints("13");
    assert_eq!(low.compiled(), ["low", "side"]);
}

#[test]
fn a_new_flag_or_recipe_starts_afresh() {
    let low = Editable::developed("cmake", "'low'");
    let first = low.site.install("");
    low.site.stack("add cflags=-O1").ok();
    assert_ne!(low.site.install("").prefix("low"), first.prefix("low"));
    assert_eq!(low.compiled(), ["low", "side"]);
    low.site
        .edit("recipes/low.toml", "languages", "args = ['-DNEW=1']\nlanguages");
    low.site.install("").built(&["low"]);
    assert_eq!(low.compiled(), ["low", "side"]);
}

#[test]
fn a_failed_build_names_the_users_file_leaves_no_old_prefix_and_the_next_one_is_right() {
    for system in SYSTEMS {
        let mut low = Editable::developed(system, "'top'");
        let prefix = low.top_prints("12").prefix("low");
        low.edit("low.c", "LOW + 1", "LOW + undeclared");
        let failed = low.site.stack("install").fails(5, &["undeclared"]);
        if system == "cmake" {
            failed.says(&low.site.path_text("checkout/low.c"));
        }
        assert!(!prefix.exists(), "{system}");
        low.site.stack("run -- top-tool").exits(5);
        low.edit("low.c", "undeclared", "4");
        low.top_prints("15");
    }
}

#[test]
fn automake_compiles_one_edited_file_while_it_installs_and_a_mistake_there_does_not_start_afresh() {
    let mut low = Editable::developed("autotools", "'top'");
    low.top_prints("12");
    low.edit("low.c", "LOW + 1", "LOW + 2");
    low.top_prints("13");
    let log = low.site.stack("log low").ok().stdout;
    let commands: Vec<&str> = log.lines().skip(1).filter(|line| line.starts_with("==> ")).collect();
    assert_eq!(commands, ["==> build: make install"]);

    low.edit("low.c", "LOW + 2", "LOW + undeclared");
    low.site.stack("install").fails(5, &["undeclared"]);
    low.edit("low.c", "undeclared", "3");
    low.top_prints("14");
    assert_eq!(low.compiled(), ["low"]);
}

#[test]
fn what_a_recipe_prepares_is_made_again_when_it_may_be_out_of_date() {
    let generator = r##"['sh', '-c', 'echo "#define MADE $(cat number.txt)" >made.inc']"##;
    let mut low = Editable::developed("cmake", "'top'");
    low.site.edit(
        "recipes/low.toml",
        "languages",
        &format!("prepare = [{generator}]\nlanguages"),
    );
    low.files.insert("number.txt".to_owned(), "1".to_owned());
    low.edit("low.h", "#define LOW 1", "#include \"made.inc\"\n#define LOW MADE");
    low.site.edit("checkout/CMakeLists.txt", "*.h", "*.h *.inc");
    low.top_prints("12");
    low.edit("number.txt", "1", "5");
    low.top_prints("16");
    low.edit("low.c", "LOW + 1", "LOW + 2");
    low.top_prints("17");
    assert_eq!(low.compiled(), ["low"]);

    low.site.edit(
        "recipes/low.toml",
        "prepare = [",
        r#"prepare = [['sh', '-c', 'touch "$PREFIX/early"'], "#,
    );
    low.top_prints("17");
    low.edit("low.c", "LOW + 2", "LOW + 3");
    assert!(low.top_prints("18").prefix("low").join("early").exists());
}

#[test]
fn a_new_part_of_a_makefile_starts_afresh() {
    let mut low = Editable::developed("make", "'top'");
    low.site
        .edit("checkout/Makefile", "install:", "-include config.mk\ninstall:");
    low.edit("low.h", "#define LOW 1", "#ifndef LOW\n#define LOW 1\n#endif");
    low.top_prints("12");
    low.site.write("checkout/config.mk", "override CFLAGS += -DLOW=7\n");
    low.top_prints("18");
}

#[test]
fn a_half_written_object_of_a_killed_build_is_made_again() {
    let mut low = Editable::developed("make", "'top'");
    let board = Board::new(&low.site);
    let hold = format!(
        "if [ -e {0}/hold ]; then echo half >$1; echo >>{0}/held; sleep 1000; fi\n",
        board.0.display()
    );
    low.site.write("checkout/hold.sh", hold);
    let rule = "%.o: %.c\n\tsh hold.sh $@\n\t$(CC) $(CFLAGS) -c $<\ninstall:";
    low.site.edit("checkout/Makefile", "install:", rule);
    low.top_prints("12");

    low.edit("low.c", "LOW + 1", "LOW + 2");
    board.post("hold");
    let install = board.start(&low.site, "install");
    board.wait_for_lines("held", 1);
    install.signal(Signal::KILL);
    install.finish();
    low.site.remove("board/hold");
    low.top_prints("13");
    assert_eq!(low.compiled(), ["low"]);
}

/// One thing that a developer does. The numbers pick a file and a value.
#[derive(Clone, Debug)]
enum Action {
    EditSource(usize),
    EditHeader(usize),
    AddSource(usize),
    Rename(usize),
    Delete(usize),
    /// The build of this state fails, and the next action follows its repair.
    Break(usize),
}

fn action() -> impl Strategy<Value = Action> {
    let number = || 0..1000_usize;
    prop_oneof![
        3 => number().prop_map(Action::EditSource),
        3 => number().prop_map(Action::EditHeader),
        3 => number().prop_map(Action::AddSource),
        1 => number().prop_map(Action::Rename),
        1 => number().prop_map(Action::Delete),
        1 => number().prop_map(Action::Break),
    ]
}

impl Action {
    fn apply(&self, low: &mut Editable) {
        let pick = |number: usize, is_wanted: &dyn Fn(&str) -> bool| {
            let names: Vec<&String> = low.files.keys().filter(|name| is_wanted(name)).collect();
            names.get(number % names.len().max(1)).map(|name| (*name).clone())
        };
        let source = |number| pick(number, &|name| name.ends_with(".c")).unwrap();
        let header = |number| pick(number, &|name| name.ends_with(".h")).unwrap();
        match *self {
            Self::EditSource(number) => {
                let name = source(number);
                let text = low.files[&name].replace("return ", &format!("return {number} + "));
                low.files.insert(name, text);
            }
            Self::EditHeader(number) => {
                let name = header(number);
                let text = low.files[&name].replacen('\n', &format!(" + {number}\n"), 1);
                low.files.insert(name, text);
            }
            Self::AddSource(number) => {
                let name = format!("added{number}");
                low.files
                    .insert(format!("{name}.h"), format!("#define ADDED {number}\n"));
                low.files
                    .insert(format!("{name}.c"), c_file(&name, &format!("{name}.h"), "ADDED"));
            }
            Self::Rename(number) => {
                let name = source(number);
                let text = low.files.remove(&name).unwrap();
                low.files.insert(format!("z{name}"), text);
            }
            Self::Delete(number) => {
                if let Some(name) = pick(number, &|name| name.ends_with(".c") && !name.ends_with("low.c")) {
                    low.files.remove(&name);
                    low.files.remove(&name.trim_start_matches('z').replace(".c", ".h"));
                }
            }
            Self::Break(number) => {
                let name = source(number);
                low.edit(&name, "return ", "return ) ");
                low.site.stack("install").exits(5);
                low.edit(&name, "return ) ", "return 1 + ");
            }
        }
        low.save_as_old();
    }
}

/// The content of each file, and the target of each link.
fn contents(installed: &Run) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = ["low", "top"]
        .into_iter()
        .flat_map(|name| WalkDir::new(installed.prefix(name)));
    let content = |path: PathBuf| {
        let target = fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
        (path.clone(), target.or_else(|_| fs::read(&path)).unwrap_or_default())
    };
    entries.map(|entry| content(entry.unwrap().into_path())).collect()
}

fn random_edits_give_what_a_fresh_build_gives(system: &'static str, seed: u64) {
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        ..Config::default()
    });
    let mut low = Editable::developed(system, "'top', 'build_type=Debug'");
    low.site.install("");
    for actions in vec(vec(action(), 3), 4).new_tree(&mut runner).unwrap().current() {
        for action in &actions {
            action.apply(&mut low);
            low.site.install("");
        }
        let incremental = contents(&low.site.install("").built(&[]));
        low.site.stack("develop --clean low").ok();
        let fresh = contents(&low.site.install("").built(&["low", "top"]));
        let paths = incremental.keys().chain(fresh.keys());
        let different: Vec<_> = paths
            .filter(|path| incremental.get(*path) != fresh.get(*path))
            .collect();
        assert!(different.is_empty(), "after {actions:?}: {different:?}");
    }
}

#[test]
fn random_edits_with_cmake() {
    random_edits_give_what_a_fresh_build_gives("cmake", 1);
}

#[test]
fn random_edits_with_meson() {
    random_edits_give_what_a_fresh_build_gives("meson", 2);
}

#[test]
fn random_edits_with_autotools() {
    random_edits_give_what_a_fresh_build_gives("autotools", 3);
}

#[test]
fn random_edits_with_make() {
    random_edits_give_what_a_fresh_build_gives("make", 4);
}

#[test]
fn files_of_editors_are_no_edit_and_a_file_that_cmake_reads_is_one() {
    let low = Editable::developed("cmake", "'top'");
    let site = &low.site;
    site.write("checkout/NUMBER", "1");
    let reading = "file(STRINGS NUMBER number)\nadd_definitions(-DNUMBER=${number})\nadd_library";
    site.edit("checkout/CMakeLists.txt", "add_library", reading);
    site.edit("checkout/low.c", "LOW + 1", "LOW + NUMBER");
    site.write("checkout/.#low.c", "not C");
    low.top_prints("12");
    site.write("checkout/.low.c.swp", "");
    low.top_prints("12").built(&[]);
    site.write("checkout/NUMBER", "2");
    low.top_prints("13");
}

#[test]
fn a_portable_build_is_incremental_too() {
    let (site, _channel) = Site::with_channel();
    site.portable_project("specs = ['above']");
    site.stack("develop below").ok();
    assert_eq!(site.install("").tool_output("above"), "7");
    site.edit("work/.stack-develop/below/below.c", "return 3", "return 5");
    assert_eq!(site.install("").says("Updating below").tool_output("above"), "9");
}
