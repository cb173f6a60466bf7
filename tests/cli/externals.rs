//! Externals: how they are found and hashed, and which compilers and architectures a toolkit refuses.

use std::path::PathBuf;

use crate::support::{Site, read, run, write};

/// A directory with the files that the `cuda` recipe looks for, and an `nvcc` that only prints a version.
fn toolkit(site: &Site, directory: &str, version: &str, include: &str, lib: &str) -> PathBuf {
    let prefix = site.top.join(directory);
    write(
        prefix.join("bin/nvcc"),
        format!("#!/bin/sh\necho 'Cuda compilation tools, V{version}'\n"),
    );
    for file in [
        format!("{include}/cuda_runtime_api.h"),
        format!("{lib}/libcudart.so"),
        format!("{lib}/stubs/libcuda.so"),
    ] {
        write(prefix.join(file), "");
    }
    prefix
}

fn site() -> Site {
    let site = Site::new();
    let keys = "depends = [\"cuda@11:\"]\nenv.SEEN = \"{{ deps.cuda.stubs }} {{ variants.cuda_arch }}\"\n\
                [variants]\ncuda_arch = { default = [\"80\"], many = true }";
    site.script("lib", keys, "echo \"$SEEN\" > \"$PREFIX/seen\"");
    site
}

#[test]
fn each_layout_of_cuda_is_found() {
    let site = site();
    let layouts = [
        ("nvidia", "include", "lib64"),
        ("debian", "include", "lib/x86_64-linux-gnu"),
        ("conda", "targets/x86_64-linux/include", "targets/x86_64-linux/lib"),
    ];
    for (directory, include, lib) in layouts {
        let prefix = toolkit(&site, directory, "12.4.131", include, lib);
        let installed = site
            .install(&format!("lib --external cuda={}", prefix.display()))
            .built(&["lib"]);
        assert_eq!(
            (installed.field("cuda", "version"), installed.field("cuda", "status")),
            ("12.4.131".into(), "external".into())
        );
        assert_eq!(
            read(installed.prefix("lib").join("seen")),
            format!("{}/{lib}/stubs 80\n", prefix.display())
        );
        run(site.command("install --json lib").env("CUDA_HOME", &prefix))
            .ok()
            .built(&[]);
        run(site.command("install --json lib").env("PATH", prefix.join("bin")))
            .ok()
            .built(&[]);
    }
}

#[test]
fn a_missing_or_unsuitable_toolkit_says_how_to_name_one() {
    let site = site();
    site.stack("install ucx@1.13 +cuda --external cuda=../home")
        .exits(3)
        .says("contains no cuda")
        .says("--external cuda=DIR");
    site.stack("install gloo +mpi --external mpi")
        .exits(2)
        .says("name one of its providers: openmpi, mpich");
    toolkit(&site, "old", "10.2.89", "include", "lib64");
    site.stack("install lib --external cuda=../old")
        .exits(3)
        .says("it is 10.2.89, and lib")
        .says("needs @11:");
    site.stack("doctor --external cuda=../old")
        .ok()
        .prints("nvcc@10.2.89")
        .prints("cmake")
        .prints("Landlock");
    site.stack("doctor --external cuda=../home")
        .ok()
        .prints("  missing")
        .prints("--external cuda=DIR");
}

#[test]
fn an_external_that_is_upgraded_in_place_is_a_miss() {
    let site = site();
    let prefix = toolkit(&site, "cuda", "12.4.131", "include", "lib64");
    site.install("lib --external cuda=../cuda");
    write(prefix.join("lib64/libcudart.so"), "patched");
    site.install("lib --external cuda=../cuda")
        .built(&["lib"])
        .says("lib@1.0: external cuda files changed");
    toolkit(&site, "cuda", "12.6.20", "include", "lib64");
    site.install("lib --external cuda=../cuda")
        .built(&["lib"])
        .says("lib@1.0: external cuda version changed: 12.4.131 → 12.6.20\n");
}

#[test]
fn a_toolkit_that_would_reject_the_host_or_the_architecture_is_refused_first() {
    let site = site();
    toolkit(&site, "eleven", "11.8.89", "include", "lib64");
    toolkit(&site, "thirteen", "13.0.48", "include", "lib64");
    let refused = site
        .stack("install lib %gcc@12 --external cuda=../eleven")
        .exits(3)
        .says("cuda@11.8.89 rejects the host compiler gcc@12");
    refused.says("add `%gcc@11.").says("use cuda@12.0:12.3");
    site.stack("install lib cuda_arch=70 --external cuda=../thirteen")
        .exits(3)
        .says("use cuda@9:12")
        .says("one of 75, 80");
    site.stack("install lib cuda_arch=sm_80 --external cuda=../thirteen")
        .exits(2)
        .says("`cuda_arch=80`");
    assert_eq!(site.stack("list").ok().stdout, "");
    site.install("lib %gcc@11 --external cuda=../eleven").built(&["lib"]);
}

#[test]
fn a_native_gpu_is_named_before_it_is_hashed() {
    let site = site();
    let prefix = toolkit(&site, "cuda", "12.4.131", "include", "lib64");
    let path = format!("{}/bin:/usr/bin", prefix.display());
    let native = || run(site.command("install --json lib cuda_arch=native").env("PATH", &path));
    write(
        prefix.join("bin/nvidia-smi"),
        "#!/bin/sh\nprintf '9.0\\n7.0\\n9.0\\n'\n",
    );
    assert_eq!(
        native().ok().hash("lib"),
        site.resolve("lib cuda_arch=70,90 --external cuda=../cuda").hash("lib")
    );
    write(prefix.join("bin/nvidia-smi"), "#!/bin/sh\necho 8.6\n");
    native().ok().says("cuda_arch=70,90 → cuda_arch=86");
    write(prefix.join("bin/nvidia-smi"), "#!/bin/sh\nexit 9\n");
    native().exits(3).says("needs a GPU");
}

#[test]
fn rocm_is_found_and_its_target_reaches_kokkos_in_its_own_spelling() {
    let site = Site::new();
    let rocm = site.top.join("rocm");
    write(rocm.join("bin/hipconfig"), "#!/bin/sh\necho 6.2.41134-65d174c3e\n");
    for file in ["bin/hipcc", "include/hip/hip_version.h", "lib/libamdhip64.so"] {
        write(rocm.join(file), "");
    }
    // No source is needed to see the arguments: configuring an empty tree fails, and the error shows its command.
    let empty = site.repo("kokkos");
    empty.commit(&[("README", "")]);
    let failed = run(site
        .command("install --json kokkos@git.main=4.5.01 +hip amdgpu_target=gfx908")
        .env("ROCM_PATH", &rocm))
    .exits(5);
    assert_eq!(
        failed.says("-DKokkos_ARCH_AMD_GFX908=ON").field("rocm", "version"),
        "6.2"
    );
}

#[test]
fn an_external_in_usr_puts_no_system_directory_ahead() {
    let site = Site::new();
    site.script(
        "base",
        "",
        "mkdir -p \"$PREFIX/lib/pkgconfig\" \"$PREFIX/include\" \"$PREFIX/bin\"",
    );
    site.script(
        "lib",
        "depends = [\"mpi\", \"base\"]",
        "env | grep -E '^(LDFLAGS|CPPFLAGS|PATH|CMAKE_PREFIX_PATH|PKG_CONFIG_PATH)=' > \"$PREFIX/env\"",
    );
    let installed = site.install("lib --external openmpi");
    assert_eq!(installed.field("openmpi", "prefix"), "/usr");
    let env = read(installed.prefix("lib").join("env"));
    assert_eq!(env.lines().count(), 5, "{env}");
    for line in env.lines() {
        let first = line.split_once('=').unwrap().1.split([' ', ':']).next().unwrap();
        assert!(first.contains("/base-1.0-"), "{line}");
    }
    let named = env
        .lines()
        .filter(|line| !line.starts_with("PATH"))
        .flat_map(|line| line.split([' ', ':', ',', '=']));
    assert!(
        named
            .filter(|word| word.contains("/usr"))
            .all(|word| word.contains("openmpi")),
        "{env}"
    );
}

#[test]
fn a_built_package_can_be_external_and_must_prove_its_variants() {
    let site = Site::new();
    site.plain("base", "depends = [\"no-such-recipe\"]\n[variants]\ngpu = { default = false }\n[[when]]\nif = \"+gpu\"\ninstalls = [\"lib/libgpu.so\"]");
    site.plain("lib", "depends = [\"base +gpu\"]");
    write(site.top.join("own/lib64/libbase.so"), "");
    site.stack("install lib --external base=../own")
        .exits(3)
        .says("does not contain `base +gpu`");
    write(site.top.join("own/lib64/libgpu.so"), "");
    site.install("lib --external base=../own").built(&["lib"]);
    write(site.top.join("own/lib64/libbase.so"), "new");
    site.install("lib --external base=../own").built(&["lib"]);
}

#[test]
fn an_external_of_unknown_version_is_not_taken_for_an_old_one() {
    let site = Site::new();
    site.plain("base", "[[when]]\nif = \"@:0.9\"\nconflict = \"too old\"");
    site.plain(
        "lib",
        "depends = [\"base\"]\n[[when]]\nif = \"^base@:0.9\"\nconflict = \"too old for lib\"",
    );
    write(site.top.join("own/data"), "");
    assert_eq!(
        site.install("lib --external base=../own")
            .built(&["lib"])
            .field("base", "version"),
        "system"
    );
}
