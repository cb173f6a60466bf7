//! The lanes of `examples/mxnet` and `examples/oap-mllib`.

use crate::support::examples::Example;

#[test]
fn mxnet_has_one_openblas_and_each_lanes_own_additions() {
    let example = Example::lock("mxnet");
    example.lanes_are(&[
        "default",
        "onednn",
        "onednn-no-cudnn",
        "full",
        "full-debug",
        "tensorrt",
        "int64",
        "local",
    ]);
    let openblas = "openblas@0.3.10 +ilp64 +dynamic_arch +lapack +fortran +shared threads=openmp";
    let (cuda, cudnn) = ("cuda external", "cudnn external");
    let (protobuf, zlib) = ("protobuf@3.21.12 +shared +zlib", "zlib@1.3.2");
    example.lane("default").has_packages(&[openblas]).provides(&[]);
    example
        .lane("onednn")
        .has_packages(&[openblas, cuda, cudnn])
        .provides(&[]);
    example
        .lane("onednn-no-cudnn")
        .has_packages(&[openblas, cuda])
        .provides(&[]);
    for lane in ["full", "full-debug", "int64"] {
        example
            .lane(lane)
            .has_packages(&[openblas, cuda, cudnn, protobuf, zlib, "zeromq@4.3.5 ~drafts"])
            .provides(&[]);
    }
    example
        .lane("tensorrt")
        .has_packages(&[openblas, cuda, cudnn, "tensorrt external", protobuf, zlib])
        .provides(&[]);
    let small = "openblas@0.3.29 +ilp64 ~dynamic_arch ~lapack cpu=nehalem threads=openmp";
    example
        .lane("local")
        .has_packages(&[small, cuda, cudnn, protobuf, "zlib@1.3.1", "zeromq@4.3.4"])
        .provides(&[]);
}

#[test]
fn oap_mllib_takes_intels_binaries() {
    let example = Example::lock("oap-mllib");
    example.lanes_are(&["default", "gpu", "tbb-from-source"]);
    let (onedal, oneccl, mpi) = ("onedal external", "oneccl external", "oneapi-mpi external");
    let provided = [("mpi", "oneapi-mpi")];
    example
        .lane("default")
        .has_packages(&[onedal, oneccl, mpi, "onetbb external"])
        .provides(&provided);
    let gpu = ["onedal external +sycl", "oneccl external +sycl", mpi, "onetbb external"];
    example.lane("gpu").has_packages(&gpu).provides(&provided);
    example
        .lane("tbb-from-source")
        .has_packages(&[onedal, oneccl, mpi, "onetbb@2021.8.0 +shared +malloc"])
        .provides(&provided);
}
