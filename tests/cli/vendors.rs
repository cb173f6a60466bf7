//! Externals in the layouts of their vendors' installers. These are fakes that have only the file names and version macros.
//! The slow suite has the real packages that can be downloaded.

use std::path::Path;

use crate::support::{Site, run, write};

fn write_files(prefix: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        write(prefix.join(path), content);
    }
}

/// The value of a template in a project that needs `name`, when `variable` is `directory`.
#[track_caller]
fn rendered(site: &Site, name: &str, template: &str, variable: &str, directory: &Path) -> String {
    let manifest = format!("specs = ['{name}']\nexternals.{name} = 'auto'\nenv.SHOWN = '{template}'\n");
    write(site.work.join("stack.toml"), manifest);
    let shown = run(site.command("run -- printenv SHOWN").env(variable, directory))
        .ok()
        .stdout;
    shown.trim().replace(directory.to_str().unwrap(), "TOP")
}

#[test]
fn tensorrt_is_found_with_either_form_of_its_version_macros() {
    let site = Site::new();
    let plain =
        "#define NV_TENSORRT_MAJOR 7 //!< major\n#define NV_TENSORRT_MINOR 2 //!< minor\n#define NV_TENSORRT_PATCH 3\n";
    let named = "#define TRT_MAJOR_ENTERPRISE 10\n#define TRT_MINOR_ENTERPRISE 14\n#define TRT_PATCH_ENTERPRISE 1\n\
                 #define NV_TENSORRT_MAJOR TRT_MAJOR_ENTERPRISE\n#define NV_TENSORRT_LWS_MAJOR 0\n";
    for (header, within, version) in [(plain, "", "7.2.3"), (named, "/x86_64-linux-gnu", "10.14.1")] {
        let top = site.top.join(version);
        write(top.join(format!("include{within}/NvInferVersion.h")), header);
        write(top.join(format!("lib{within}/libnvinfer.so")), "");
        let template = "{{ deps.tensorrt.version }} {{ deps.tensorrt.include }} {{ deps.tensorrt.library }}";
        assert_eq!(
            rendered(&site, "tensorrt", template, "TENSORRT_ROOT", &top),
            format!("{version} TOP/include{within} TOP/lib{within}/libnvinfer.so")
        );
    }
}

#[test]
fn cudnn_is_found_in_the_cuda_toolkit_and_refused_without_its_headers() {
    let site = Site::new();
    let top = site.top.join("cuda");
    write_files(&top, &[("lib64/libcudnn.so", ""), ("lib64/libcudnn.so.8", "")]);
    site.stack(&format!("resolve cudnn --external cudnn={}", top.display()))
        .exits(3)
        .says("cudnn_version");
    let header = "#define CUDNN_MAJOR 8\n#define CUDNN_MINOR 0\n#define CUDNN_PATCHLEVEL 5\n";
    write(top.join("include/cudnn_version.h"), header);
    let template = "{{ deps.cudnn.version }} {{ deps.cudnn.library }}";
    assert_eq!(
        rendered(&site, "cudnn", template, "CUDA_HOME", &top),
        "8.0.5 TOP/lib64/libcudnn.so"
    );
}

#[test]
fn each_part_of_oneapi_is_found_in_its_own_directory_and_latest_is_resolved() {
    let site = Site::new();
    let top = site.top.join("oneapi");
    let dal = |year: &str| {
        format!("#define __INTEL_DAAL__ {year}\n#define __INTEL_DAAL_MINOR__ 0\n#define __INTEL_DAAL_UPDATE__ 0\n")
    };
    let tbb = "#define TBB_VERSION_MAJOR 2021\n// Update\n#define TBB_VERSION_MINOR 8\n#define TBB_VERSION_PATCH 0\n";
    let ccl = "#define CCL_MAJOR_VERSION  2021\n#define CCL_MINOR_VERSION  8\n#define CCL_UPDATE_VERSION 0\n";
    write_files(
        &top,
        &[
            ("dal/2023.0.0/include/services/library_version_info.h", &dal("2023")),
            ("dal/2023.0.0/lib/intel64/libonedal_core.so", ""),
            ("dal/2024.0/include/dal/services/library_version_info.h", &dal("2024")),
            ("dal/2024.0/lib/libonedal_core.so", ""),
            ("tbb/2021.8.0/include/oneapi/tbb/version.h", tbb),
            ("tbb/2021.8.0/lib/intel64/gcc4.8/libtbb.so.12", ""),
            ("ccl/2021.8.0/include/cpu/oneapi/ccl/config.h", ccl),
            ("ccl/2021.8.0/lib/cpu/libccl.so.1", ""),
            ("mpi/2021.8.0/include/mpi.h", "#define I_MPI_VERSION \"2021.8.0\"\n"),
            ("mpi/2021.8.0/bin/mpicc", ""),
            ("mpi/2021.8.0/bin/mpiexec", ""),
            ("mpi/2021.8.0/lib/release/libmpi.so.12", ""),
            ("mpi/2021.8.0/libfabric/lib/prov/libtcp-fi.so", ""),
        ],
    );
    for (name, found) in [
        ("onedal", "2024.0.0 TOP/dal/2024.0/lib"),
        ("onetbb", "2021.8.0 TOP/tbb/2021.8.0/lib/intel64/gcc4.8"),
        ("oneccl", "2021.8.0 TOP/ccl/2021.8.0/lib/cpu"),
        ("oneapi-mpi", "2021.8.0 TOP/mpi/2021.8.0/lib/release"),
    ] {
        let template = "{{ deps.X.version }} {{ deps.X.lib }}".replace('X', &name.replace('-', "_"));
        assert_eq!(rendered(&site, name, &template, "ONEAPI_ROOT", &top), found);
    }

    std::os::unix::fs::symlink("2023.0.0", top.join("dal/latest")).unwrap();
    let older = run(site
        .command("run onedal -- printenv DAALROOT")
        .env("DAALROOT", top.join("dal/latest")));
    older.ok().prints("/dal/2023.0.0\n");
    run(site.command("resolve onedal +sycl").env("ONEAPI_ROOT", &top))
        .exits(3)
        .says("libonedal_dpc");
}
