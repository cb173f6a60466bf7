use proptest::{
    collection::btree_map,
    option,
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;

/// Format 1 as it was released. Every release must read it, and write it back byte for byte.
const SAMPLE: &str = include_str!("../../../tests/fixtures/formats-1/stack.lock");

fn read(content: &str, recovery: LockRecovery) -> Result<Lockfile> {
    Lockfile::parse(&Text::new("stack.lock", content), recovery)
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

#[test]
fn the_frozen_sample_reads_and_is_written_back_unchanged() {
    let lock = read(SAMPLE, LockRecovery::None).unwrap();
    let lane = &lock.lanes["cuda-12.4"];
    assert_eq!(lane.providers["mpi"], name("openmpi"));
    assert_eq!(lane.packages["cuda"], None);
    assert!(lane.packages["ucx"].as_ref().unwrap().counted);
    assert_eq!(
        lock.commit(&name("ucx"), "https://example.org/fork/ucx.git", "fix"),
        Some("1".repeat(40).as_str())
    );
    assert_eq!(lock.commit(&name("ucx"), "https://example.org/ucx.git", "fix"), None);
    assert_eq!(lock.to_string(), SAMPLE);
    assert_eq!(
        read(
            &format!("\u{feff}{}", SAMPLE.replace('\n', " \r\n")),
            LockRecovery::None
        )
        .unwrap(),
        lock
    );
}

#[test]
fn a_newer_format_is_refused_however_damaged() {
    for content in [
        "format = 2\n[new",
        "<<<<<<< a\nformat = 1\n=======\nformat = 2\n>>>>>>> b\n",
    ] {
        assert!(
            read(content, LockRecovery::Anything)
                .unwrap_err()
                .message
                .contains("has format 2")
        );
    }
}

#[test]
fn repairing_a_conflict_drops_only_what_the_sides_disagree_on() {
    let commit = |digit: &str| format!("commit = \"{}\"\n", digit.repeat(40));
    let conflict = format!(
        "<<<<<<< a\n{}||||||| b\n{}=======\n{}>>>>>>> c\n",
        commit("3"),
        commit("1"),
        commit("4")
    );
    let mut expected = read(SAMPLE, LockRecovery::None).unwrap();
    expected.lanes.get_mut("cuda-12.4").unwrap().packages.remove("ucx");
    assert_eq!(
        read(&SAMPLE.replace(&commit("1"), &conflict), LockRecovery::Conflicts).unwrap(),
        expected
    );
}

fn any_lock() -> impl Strategy<Value = Lockfile> {
    let any_name = || "[a-z0-9][a-z0-9._-]{0,6}".prop_map(|text| name(&text));
    let text = || "[ -~é\t\r]{0,20}";
    let source = prop_oneof![
        (text(), text(), "[0-9a-f]{40}").prop_map(|(url, reference, commit)| LockedSource::Commit {
            url,
            reference,
            commit
        }),
        text().prop_map(|content| LockedSource::Archive(Digest::of(content))),
        Just(LockedSource::Tree),
    ];
    let locked =
        ("[0-9]{1,2}(\\.[0-9]{1,2}){0,2}|main", any::<bool>(), source).prop_map(|(version, counted, source)| {
            LockedPackage {
                version: version.parse().unwrap(),
                counted,
                variants: LockedVariants::default(),
                source,
            }
        });
    let lane = (
        btree_map(any_name(), any_name(), 0..3),
        btree_map(any_name(), option::of(locked), 1..4),
    )
        .prop_map(|(providers, packages)| LockedLane {
            providers,
            packages,
            ..LockedLane::default()
        });
    btree_map(any_name(), lane, 0..3).prop_map(|lanes| Lockfile { lanes })
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_lock_reads_back_as_it_was_written(lock in any_lock()) {
        prop_assert_eq!(read(&lock.to_string(), LockRecovery::None).unwrap(), lock);
    }
}
