//! The lanes of the example for Horovod, locked against empty repositories, and the graphs of its recipe.

use crate::support::{Site, examples::Example};

#[test]
fn the_pipelines_horovod_is_for_tensorflow_and_the_environments_open_mpi() {
    let example = Example::lock("horovod");
    example.lanes_are(&["default", "latest"]);
    let externals = ["openmpi external", "python external", "tensorflow external"];
    let pipeline = [
        "horovod@0.27.0 +tensorflow +mpi ~pytorch ~gloo ~cuda",
        "protobuf@3.20.3",
        "zlib",
    ];
    example
        .lane("default")
        .has_packages(&[pipeline, externals].concat())
        .provides(&[("mpi", "openmpi")]);
    let latest = ["horovod@0.28.1 +tensorflow +mpi ~pytorch ~gloo ~cuda"];
    example
        .lane("latest")
        .has_packages(&[&latest[..], &externals].concat())
        .provides(&[("mpi", "openmpi")]);
}

#[test]
fn horovod_needs_a_framework_and_a_controller() {
    let site = Site::new();
    site.stack("resolve horovod ~tensorflow ~pytorch")
        .exits(3)
        .says("needs a framework");
    site.stack("resolve horovod ~mpi ~gloo")
        .exits(3)
        .says("needs a controller");
}
