//! The compiler and CUDA are chosen together, within what the recipes allow.

use crate::support::{Run, Site, channel::Channel};

/// `kernels` needs CUDA and a compiler, and installs what its `nvcc` prints. `rules` is the end of its recipe.
fn site_with_kernels(rules: &str) -> Site {
    let mut site = Site::new();
    Channel::with_toolchain(&mut site);
    let keys = format!(
        "build = 'script'\nlanguages = ['c']\ndepends = ['cuda']\nsteps = [['sh', '-ec', 'nvcc >$PREFIX/nvcc']]\n\
         [variants]\ncuda_arch = {{ default = ['80'], many = true }}\n{rules}"
    );
    site.package("kernels", &keys, &[("data", "")]);
    site
}

/// The versions of GCC and CUDA.
fn pair(resolved: &Run) -> String {
    let gcc = resolved.toolchain_item("gcc");
    format!(
        "{} {}",
        gcc["version"].as_str().unwrap(),
        resolved.field("cuda", "version")
    )
}

#[test]
fn each_side_gives_way_to_what_is_asked_of_the_other() {
    let site = site_with_kernels("");
    for (specs, expected) in [
        ("", "13.4.0 12.6.1"),
        ("%gcc@14", "14.3.0 12.9.1"),
        ("^cuda@12.4", "13.4.0 12.4.1"),
        ("cuda_arch=120", "13.4.0 12.9.1"),
    ] {
        assert_eq!(pair(&site.resolve(&format!("--portable kernels {specs}"))), expected);
    }
}

#[test]
fn the_conflicts_of_a_recipe_rule_versions_out() {
    let site = site_with_kernels(
        "[[when]]\nif = '%gcc@13:'\nconflict = 'too new'\n[[when]]\nif = '^cuda@12.5:'\nconflict = 'too new'",
    );
    assert_eq!(pair(&site.resolve("--portable kernels")), "12.4.0 12.4.1");
    site.stack("resolve --portable kernels %gcc@14")
        .fails(3, &["kernels@1.0 does not work with @13:"]);
}

#[test]
fn an_impossible_pair_is_refused_with_pairs_that_work() {
    let site = site_with_kernels("");
    site.stack("install --portable kernels %gcc@14 ^cuda@12.4").fails(
        3,
        &[
            "gcc@14 and cuda@12.4 do not work together",
            "`%gcc@13.4 ^cuda@12.4` works",
            "`%gcc@14.3 ^cuda@12.9` works",
        ],
    );
    site.stack("install --portable kernels cuda_arch=120 ^cuda@12.4")
        .fails(3, &["`kernels cuda_arch=120` needs @12.8:"]);
    assert!(!site.cache.join("channel/archives").exists());
}

#[test]
fn the_licence_is_named_with_the_first_download() {
    let site = site_with_kernels("");
    let licence = "https://docs.nvidia.com/cuda/eula/";
    let installed = site.install("--portable kernels").says(licence);
    assert_eq!(installed.field("cuda", "status"), "downloaded");
    assert_eq!(installed.installed_text("kernels", "nvcc"), "V12.6.1\n");
    let again = site.install("--portable kernels cuda_arch=90").never_says(licence);
    assert_eq!(again.field("cuda", "status"), "present");
}

#[test]
fn a_library_of_the_toolkit_comes_only_when_it_is_asked_for() {
    let site = site_with_kernels("");
    let has_cublas = |spec: &str| {
        let prefix = site.install(&format!("--portable {spec}")).prefix("cuda");
        let pattern = prefix.join("targets/*/include/cublas_v2.h");
        glob::glob(pattern.to_str().unwrap()).unwrap().next().is_some()
    };
    assert_eq!(["cuda", "cuda +cublas"].map(has_cublas), [false, true]);
}

#[test]
fn the_machines_toolkit_comes_first_unless_it_does_not_fit() {
    let mut site = site_with_kernels("");
    site.write("toolkit/bin/nvcc", "#!/bin/sh\necho V12.8.93\n");
    site.write("toolkit/include/cuda_runtime_api.h", "");
    site.write("toolkit/lib64/libcudart.so", "");
    site.write("toolkit/lib64/stubs/libcuda.so", "");
    site.set_env("CUDA_HOME", site.path("toolkit"));
    assert_eq!(site.resolve("kernels").field("cuda", "status"), "external");
    assert_eq!(site.resolve("--portable kernels").field("cuda", "version"), "12.6.1");

    site.write("work/stack.toml", "specs = ['kernels ^cuda@13']\n");
    let installed = site.install("").downloaded_tools(&[]);
    assert_eq!(installed.installed_text("kernels", "nvcc"), "V13.0.1\n");
    assert!(!site.read("work/stack.lock").contains("conda"));
    site.stack("install --external cuda=../toolkit").fails(3, &["12.8.93"]);
}

#[test]
fn a_toolkit_that_no_build_uses_leaves_the_machines_compiler_alone() {
    let mut site = Site::new();
    Channel::empty(&mut site);
    site.make_library("lib", 7, &[]);
    // CUDA 11.0 takes GCC up to 9.
    site.write("toolkit/bin/nvcc", "#!/bin/sh\necho V11.0.1\n");
    site.write("toolkit/include/cuda_runtime_api.h", "");
    site.write("toolkit/lib64/libcudart.so", "");
    site.set_env("CUDA_HOME", site.path("toolkit"));
    for specs in ["lib cuda", "lib cuda %gcc", "lib cuda %gcc --external cuda=../toolkit"] {
        let resolved = site.resolve(specs);
        assert_eq!(resolved.hash("lib"), site.resolve("lib").hash("lib"));
        assert_eq!(resolved.field("cuda", "status"), "external");
    }
}
