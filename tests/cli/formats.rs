//! What a release stored opens in every later one, and its hashes stay. `docs/contributing/formats.md` has the rules.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Run, STACK, Site, read, real::in_repository, run, write};

const SAMPLES: &str = "tests/fixtures/formats-1";

/// A site whose top holds the samples, and whose settings are the sample's.
fn with_samples() -> Site {
    let mut site = Site::new();
    site.copy(SAMPLES, &site.top);
    site.work = site.top.join("project");
    let mesh = site.repo("mesh");
    mesh.commit(&[("data", "one\n"), ("src/README", "")]);
    mesh.git(&["tag", "v1.0"]);
    site
}

fn stack(site: &Site, arguments: &str) -> Run {
    let mut command = site.command(arguments);
    for variable in ["STACK_CACHE_DIR", "STACK_RECIPES", "STACK_GIT_MIRROR"] {
        command.env_remove(variable);
    }
    run(command
        .env("XDG_CONFIG_HOME", site.top.join("config"))
        .env("KIT_HOME", site.top.join("kit")))
}

fn accepted_keys(site: &Site) -> std::path::PathBuf {
    let name = hex::encode(Sha256::digest(site.work.to_str().unwrap()));
    site.top
        .join(format!("home/.local/state/stack/accepted-keys/{}.json", &name[..16]))
}

#[test]
fn accepted_keys_and_links_of_format_1_are_still_known() {
    let site = with_samples();
    write(site.top.join("config/stack/config.toml"), "");
    let ask = || stack(&site, "install --cache-only").exits(6).stderr;
    assert!(ask().contains("have not been accepted"));
    let sample = read(site.top.join("accepted-keys.json"));
    write(
        accepted_keys(&site),
        sample.replace("<project>", site.work.to_str().unwrap()),
    );
    assert!(!ask().contains("have not been accepted"));

    run(site.program("python3").args(["-m", "venv", "--without-pip", "venv"])).ok();
    let packages = glob::glob(site.work.join("venv/lib/*/site-packages").to_str().unwrap())
        .unwrap()
        .next();
    let link = packages.unwrap().unwrap().join("stack-sample.pth");
    write(&link, read(site.top.join("stack-sample.pth")));
    site.stack("unlink --external python=venv").ok().says("Unlinked sample");
    assert!(!link.exists());
}

#[test]
fn the_files_that_people_wrote_in_format_1_mean_the_same() {
    let site = with_samples();
    let installed = stack(&site, "install --json --accept-keys")
        .ok()
        .built(&["mesh", "units"]);
    let mesh = installed.prefix("mesh");
    assert!(mesh.starts_with(&site.cache) && mesh.join("ball").exists());
    assert_eq!(
        [read(mesh.join("data")), read(mesh.join("built"))],
        ["two\n", "fast yes metric\n"]
    );
    assert_eq!(read(installed.prefix("units").join("units")), "2.0\n");
    let variables = &stack(&site, "env --json").ok().json()["variables"];
    assert_eq!(
        (&variables["MESH"], &variables["MESH_LANE"]),
        (&json!(mesh), &json!("default"))
    );

    let fork = stack(&site, "resolve --json --lane fork").ok();
    assert_eq!(
        fork.package("mesh")["variants"],
        json!({ "fast": false, "shapes": ["ball", "cube"] })
    );
    stack(&site, "toolchain list").ok().prints("kitcc@3.1");
    site.plain("other", "");
    let matrix = site
        .stack("export matrix other --remote ../remote --with ../matrix.json")
        .ok();
    matrix.prints("stack cache warm --only sample");
}

/// A prefix's hash holds the system, so the sample is never a hit. It is unpacked where it was made.
#[test]
fn a_store_of_format_1_opens_whole() {
    let site = Site::new();
    let script = r#"mount -t tmpfs none /mnt; tar -xf "$1" -C /mnt; export STACK_CACHE_DIR=/mnt/cache
        "$0" list; "$0" cache verify; "$0" log above; "$0" cache gc --max-age 100years
        "$("$0" prefix "$("$0" list above | cut -d' ' -f1)")/bin/where"
        "$0" uninstall below --dependents"#;
    let mut command = site.program("unshare");
    command
        .args(["-rm", "sh", "-ec", script, STACK])
        .arg(in_repository(SAMPLES).join("store.tar.gz"));
    let used = run(&mut command)
        .ok()
        .says("2 intact, 0 damaged")
        .says("Freed 0 B")
        .says("Removed above@1.0");
    used.prints("below@1.0  +fast")
        .prints("==> build: sh -ec")
        .prints("the data of below");
}

#[test]
fn a_newer_format_is_refused_and_stays_as_it_is() {
    for (file, command) in [
        ("project/stack.toml", "add units"),
        ("project/stack.lock", "update"),
        ("project/recipes/mesh.toml", "install"),
        ("config/stack/config.toml", "install"),
        ("config/stack/families/sample.toml", "install"),
    ] {
        let (site, newer) = (with_samples(), "format = 3\nnovelty = true\n");
        write(site.top.join(file), newer);
        stack(&site, command)
            .exits(2)
            .says("has format 3")
            .says("upgrade stack");
        assert_eq!(read(site.top.join(file)), newer);
    }

    let site = with_samples();
    write(
        accepted_keys(&site),
        r#"{"format": 2, "keys": [{"of": "another shape"}]}"#,
    );
    stack(&site, "install").exits(2).says("accepted keys has format 2");

    let site = Site::new();
    site.plain("lib", "");
    let record = site
        .work
        .join(format!("remote/records/{}.jsonl", site.install("lib").hash("lib")));
    let large = format!(r#"{{"format":2,"more":"{}"}}"#, "x".repeat(4 << 20));
    write(&record, &large);
    for command in ["cache push lib", "cache gc --max-size 0"] {
        site.stack(&format!("{command} --remote remote"))
            .exits(2)
            .says("upgrade stack");
    }
    assert!(read(record) == large);
}

fn sha256_of_fields<'a>(fields: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.len() as u64).to_le_bytes());
        hasher.update(field);
    }
    hex::encode(hasher.finalize())
}

/// The inputs of a package as lines, after a check that its hash is their digest and nothing else.
fn inputs(site: &Site, installed: &Run, name: &str) -> String {
    let file = installed.prefix(name).file_name().unwrap().display().to_string();
    let entry: Value = serde_json::from_str(&read(site.cache.join(format!("entries/{name}/{file}.json")))).unwrap();
    let pairs = entry["inputs"].as_array().unwrap().iter();
    let pairs: Vec<_> = pairs
        .map(|input| ["label", "value"].map(|key| input[key].as_str().unwrap()))
        .collect();
    assert_eq!(sha256_of_fields(pairs.iter().flatten().copied()), installed.hash(name));
    // Which compilers of other languages there are differs between machines.
    let is_of_other_language =
        |label: &str| label.contains("++") || label.contains("fortran") || label.contains("flang");
    let shown = pairs.iter().filter(|[label, _]| !is_of_other_language(label));
    shown.map(|[label, value]| format!("{label}: {value}\n")).collect()
}

/// What is this machine's is worked out here by other means, and stands as a name in the golden file.
#[test]
fn the_hashes_of_fixed_inputs_stay() {
    let site = with_samples();
    let installed = stack(&site, "install --json --accept-keys").ok();
    let ask = |script: &str| {
        run(site.program("sh").args(["-ec", script]))
            .ok()
            .stdout
            .trim()
            .to_owned()
    };
    let digest = |path: &str| hex::encode(Sha256::digest(std::fs::read(path).unwrap()));
    let described = |command: &str| {
        let path = ask(&format!("realpath \"$({command})\""));
        format!("{path} {}", blake3::hash(&std::fs::read(&path).unwrap()))
    };
    let of_libc = digest(&ask("ldd /bin/sh | grep -o '/[^ ]*libc.so[^ ]*'"));
    let macros =
        ask("gcc -dM -E -x c /dev/null | grep '^#define' | LC_ALL=C sort | head -c -1 | sha256sum | cut -c-64");
    let kit_file = site.top.join("kit/version").into_os_string().into_string().unwrap();
    let of_machine = [
        ("<commit>", installed.field("mesh", "commit")),
        ("<units>", installed.hash("units")),
        ("<kit>", installed.hash("kit")),
        (
            "<kit's files>",
            sha256_of_fields([kit_file.as_str(), &digest(&kit_file)]),
        ),
        ("<top>", site.top.display().to_string()),
        ("<gcc>", described("command -v gcc")),
        ("<as>", described("command -v as")),
        ("<ld>", described("command -v ld")),
        ("<cc1>", described("gcc -print-prog-name=cc1")),
        ("<libgcc_s>", described("gcc -print-file-name=libgcc_s.so.1")),
        ("<libbfd>", described("ldd /usr/bin/as | grep -o '/[^ ]*libbfd[^ ]*'")),
        (
            "<libbfd's name>",
            ask("ldd /usr/bin/as | grep -o 'libbfd[^ ]*' | head -n 1"),
        ),
        ("<macros>", macros),
        ("<gcc's version>", ask("gcc -dumpfullversion")),
        ("<architecture>", ask("uname -m")),
        ("<release>", ask(". /etc/os-release; echo $ID $VERSION_ID")),
        ("<libc>", format!("{} {of_libc}", ask("getconf GNU_LIBC_VERSION"))),
    ];
    let fill = |path| {
        of_machine
            .iter()
            .fold(read(path), |text, (name, value)| text.replace(name, value))
    };
    let golden = fill(in_repository("tests/fixtures/inputs.txt"));
    let found = format!(
        "{}\n{}",
        inputs(&site, &installed, "units"),
        inputs(&site, &installed, "mesh")
    );
    assert!(
        found == golden,
        "this change would empty every user's cache. The inputs are now:\n{found}"
    );
    // `stack why` compares these with the inputs that release 1 stored.
    for line in fill(site.top.join("inputs.txt"))
        .lines()
        .filter(|line| !line.starts_with("dependency units") && !line.starts_with("c compiler"))
    {
        assert!(
            found.lines().any(|now| now == line.trim_end_matches(" (rules 1)")),
            "{line}"
        );
    }

    let kit = site.top.join("kit").display().to_string();
    let tools = format!("{kit}/tools");
    let fields = [
        "package",
        "kit",
        "version",
        "3.1",
        "prefix",
        &kit,
        "files",
        &of_machine[3].1,
        "path tools",
        &tools,
    ];
    let fields = fields.into_iter().chain(["runtime libraries", r#"["libkit.so.1"]"#]);
    assert_eq!(installed.hash("kit"), sha256_of_fields(fields));
}
