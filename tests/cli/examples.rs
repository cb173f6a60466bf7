//! The lanes of the examples for Cylon and ArborX, locked against empty repositories and a tiny channel.

use crate::support::{examples::Example, read};

const GCC_13: (&str, &str) = ("gcc", "gcc_impl_{platform}-13.");

#[test]
fn cylon_takes_both_forks_and_ucc_over_a_prebuilt_open_mpi() {
    let example = Example::lock("cylon");
    example.lanes_are(&["default", "without-ucc"]);
    let (gloo, mpi) = ("gloo@main +mpi +shared ~cuda", "openmpi external");
    let pipeline = example
        .lane("default")
        .has_packages(&[gloo, mpi, "ucc@master ~cuda ~mpi", "ucx@1.15.0 ~cuda"]);
    let downloads = [GCC_13, ("prebuilt", "openmpi-4.1.4-")];
    pipeline.downloads(&downloads).provides(&[("mpi", "openmpi")]);
    example
        .lane("without-ucc")
        .has_packages(&[gloo, mpi, "ucx@1.13.1"])
        .downloads(&downloads)
        .provides(&[("mpi", "openmpi")]);
    let lock = read(example.site.work.join("stack.lock"));
    for fork in [
        "nirandaperera/gloo.git\"\nref = \"HEAD\"",
        "mstaylor/ucx.git\"\nref = \"refs/heads/override-remote-address3\"",
    ] {
        assert_eq!(lock.matches(fork).count(), 1, "{lock}");
    }
}

#[test]
fn arborx_has_a_lane_for_each_back_end_of_kokkos() {
    let example = Example::lock("arborx");
    example.lanes_are(&[
        "default",
        "cuda-12.4",
        "cuda-12.2-mpi",
        "rocm-6.2",
        "gcc-14",
        "kokkos-3",
    ]);
    let boost = "boost +shared libraries=program_options";
    let for_tests = "boost +shared libraries=geometry,program_options,range,test";
    let serial = "kokkos@develop +serial ~cuda ~hip";
    let cuda = "kokkos@develop +serial +cuda cuda_arch=70 ~hip";
    let hip = "kokkos@develop +serial +hip amdgpu_target=gfx908 ~cuda";
    example
        .lane("default")
        .has_packages(&["benchmark", boost, serial])
        .downloads(&[GCC_13])
        .provides(&[]);
    example
        .lane("cuda-12.4")
        .has_packages(&["benchmark", boost, cuda, "cuda external"])
        .downloads(&[("cuda", "cuda-version-12.4-")])
        .provides(&[]);
    let with_mpi =
        example
            .lane("cuda-12.2-mpi")
            .has_packages(&["benchmark", boost, cuda, "cuda external", "openmpi external"]);
    with_mpi
        .downloads(&[("cuda", "cuda-version-12.2-"), ("prebuilt", "openmpi-5.")])
        .provides(&[("mpi", "openmpi")]);
    example
        .lane("rocm-6.2")
        .has_packages(&["benchmark", for_tests, hip, "rocm external"])
        .downloads(&[])
        .provides(&[]);
    example
        .lane("gcc-14")
        .has_packages(&["benchmark", for_tests, serial])
        .downloads(&[("gcc", "gcc_impl_{platform}-14.")])
        .provides(&[]);
    example
        .lane("kokkos-3")
        .has_packages(&["benchmark@1.9.1", "boost@1.83.0", "kokkos@3.4.01 +serial"])
        .downloads(&[GCC_13])
        .provides(&[]);
}
