//! The real stack through each kind of remote.

use std::{fs, path::PathBuf};

use crate::support::{Site, bare, real::cuda, remotes::files_naming, run, servers::Server};

/// Renames the shared cache, so that nothing can use it, until this value is dropped.
struct Hidden(PathBuf);

impl Hidden {
    fn new(cache: PathBuf) -> Self {
        fs::rename(&cache, cache.with_extension("hidden")).unwrap();
        Self(cache)
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        fs::rename(self.0.with_extension("hidden"), &self.0).unwrap();
    }
}

/// The specs of `hello-hpc`, then the other builds of UCX and Gloo.
fn requests(site: &Site) -> [String; 3] {
    site.copy("examples/hello-hpc", &site.work);
    [
        String::new(),
        format!("ucx@1.13.1 +cuda {}", cuda()),
        "gloo +shared +mpi --external openmpi".to_owned(),
    ]
}

#[test]
#[ignore = "builds the real libraries"]
fn the_real_stack_is_restored_from_each_kind_of_remote_and_works() {
    let site = Site::real();
    let (requests, keys) = (requests(&site), site.keygen());
    let longer = "l".repeat(90 - site.top.as_os_str().len());
    assert!(site.top.join("s").as_os_str().len() < site.cache.as_os_str().len() && site.cache.as_os_str().len() < 90);
    for start in [Server::directory, Server::nginx, Server::s3, Server::registry] {
        let server = start();
        for request in &requests {
            site.stack_at(&server, &keys, &format!("cache warm {request}")).ok();
        }
        let _hidden = Hidden::new(site.cache.clone());
        for cache in [site.top.join(&longer), site.top.join("s")] {
            for request in &requests {
                let arguments = format!("install --json --cache-only --cache-dir {} {request}", cache.display());
                let installed = site.stack_at(&server, &keys, &arguments).ok().built(&[]);
                assert!(!installed.with_status("restored").is_empty());
                if !request.starts_with("gloo") {
                    let info = run(site
                        .program(installed.prefix("ucx").join("bin/ucx_info"))
                        .arg("-d")
                        .env_clear())
                    .ok();
                    // This transport is a module of its own, which UCX loads from its prefix.
                    info.prints("Component: cma");
                }
                if request.is_empty() {
                    let toolchain = format!(
                        "-DCMAKE_TOOLCHAIN_FILE={}/.stack/default/toolchain.cmake",
                        site.work.display()
                    );
                    run(site.program("cmake").args(["-B", "build", &toolchain])).ok();
                    run(site.program("cmake").args(["--build", "build", "-j2"])).ok();
                    bare(site.work.join("build/hello-hpc"));
                    fs::remove_dir_all(site.work.join("build")).unwrap();
                }
            }
            assert_eq!(
                files_naming(&cache, site.cache.to_str().unwrap()),
                Vec::<PathBuf>::new()
            );
            fs::remove_dir_all(cache).unwrap();
        }
    }
}
