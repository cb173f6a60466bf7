//! The real stack as one prefix.

use std::{fs, path::PathBuf};

use crate::support::{Site, bare, remotes::files_naming, run};

#[test]
#[ignore = "builds the real libraries"]
fn the_real_stack_as_one_prefix_builds_and_runs_hello_hpc_with_the_cache_deleted() {
    let mut site = Site::real();
    site.copy("examples/hello-hpc", &site.work);
    run(site
        .program("rm")
        .args(["-rf", ".stack", "build", "stack.lock", "CMakeUserPresets.json"]))
    .ok();
    site.stack("cache warm --remote ../remote").ok();
    let shared = std::mem::replace(&mut site.cache, site.top.join("own-cache"));
    site.stack("export prefix ../tree --remote ../remote --cache-only")
        .ok()
        .warns(0)
        .says("of 5 packages");
    fs::remove_dir_all(&site.cache).unwrap();

    let tree = site.top.join("tree");
    for cache in [&shared, &site.cache] {
        assert_eq!(files_naming(&tree, cache.to_str().unwrap()), Vec::<PathBuf>::new());
    }
    // This transport is a module of its own, which UCX loads from its prefix.
    run(site.program(tree.join("bin/ucx_info")).arg("-d").env_clear())
        .ok()
        .prints("Component: cma");
    run(site
        .program("cmake")
        .args(["-B", "build"])
        .arg(format!("-DCMAKE_PREFIX_PATH={}", tree.display())))
    .ok();
    run(site.program("cmake").args(["--build", "build", "--parallel", "2"])).ok();
    assert_eq!(bare(site.work.join("build/hello-hpc")).matches(": 5050 ok").count(), 6);
}
