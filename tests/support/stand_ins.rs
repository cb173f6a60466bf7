//! Stand-ins for conda-forge's packages, under its names. They are small, and need nothing of the host but glibc.
//!
//! | Stands for | What it is |
//! |---|---|
//! | GCC 12.4.0, 13.4.0 and 14.3.0 | A script around Debian's `tcc`. It compiles only C |
//! | The sysroots 2.17 and 2.28 | `stdio.h` with `puts` and `printf`, and a C library to link them with |
//! | GCC's runtime | `libstandin.so`. Every program needs it, and no host has it |
//! | The shell and its tools | Debian's static BusyBox. It runs as `sh`, and not as `bash` |
//! | make 4.4.1, git 2.51.0 | The host's |
//! | CMake 3.31.8 and 4.1.2, pkg-config, flex, Ninja | Scripts that print their version, or else start the host's program. A portable build cannot do the latter |
//! | CUDA 12.4, 12.6, 12.9 and 13.0, with cuBLAS | Empty headers and libraries, and an `nvcc` that prints its version |

use std::{env::consts::ARCH, fs, process::Command};

use super::{
    Repo, Site,
    channel::{PLACEHOLDER, Package},
    run,
};

const STDIO_H: &str = "int puts(const char *);\nint printf(const char *, ...);\n";

/// Programs only link with this, and run with the host's. Its symbols have no versions, so they fit every glibc.
const LIBC_C: &str = "void __libc_start_main(void) {}\nvoid abort(void) {}\nvoid puts(void) {}\nvoid printf(void) {}\n";

/// Like conda's GCC, it takes the RUNPATH from `specs`. tcc refuses the linker flags that it does not know.
const GCC: &str = r#"#!/bin/sh
top=@PREFIX@
sysroot=$top/@TRIPLET@/sysroot
case $1 in --version | -dumpfullversion | -dumpversion) echo @VERSION@ && exit ;; esac
read -r _ runtime _ < "$top/lib/gcc/@TRIPLET@/@VERSION@/specs"
start=$sysroot/lib/crt1.o
libraries="-L$sysroot/lib -L$runtime -Wl,-rpath=$runtime -lstandin -lc"
for word; do
    shift
    case $word in
    -c | -E) start= libraries= ;;
    -shared) start= ;;
    -Wl,-rpath-link,* | -Wl,--allow-shlib-undefined | -Wl,-L* | -march=* | -mtune=*) continue ;;
    -idirafter) word=-isystem ;;
    esac
    set -- "$@" "$word"
done
exec "$top/bin/tcc" -nostdinc -nostdlib -isystem "$sysroot/usr/include" $start "$@" $libraries
"#;

const BUSYBOX_PACKAGES: [(&str, &str); 11] = [
    ("bash", "bash"),
    (
        "coreutils",
        "basename cat chmod cp dirname echo env head id ln ls mkdir mv rm sleep sort test touch tr true uname",
    ),
    ("diffutils", "cmp diff"),
    ("file", ""),
    ("findutils", "find xargs"),
    ("gawk", ""),
    ("grep", "grep"),
    ("gzip", "gzip"),
    ("sed", "sed"),
    ("tar", "tar"),
    ("which", "which"),
];

pub(super) fn toolchain() -> Vec<Package> {
    let mut packages = [shell(), compilers()].concat();
    packages.extend(["12.4", "12.6", "12.9", "13.0"].into_iter().flat_map(cuda));
    packages.extend([
        Package::new("make", "4.4.1").file("bin/make", of_host("/usr/bin/make")),
        tool("cmake", "3.31.8"),
        tool("cmake", "4.1.2"),
        tool("pkg-config", "0.29.2"),
        tool("flex", "2.6.4"),
        tool("m4", "1.4.20"),
        tool("ninja", "1.13.1"),
        // This one also works while a test hides `/usr/bin/git`.
        Package::new("git", "2.51.0").file("bin/git", "#!/bin/sh\nexec /usr/lib/git-core/git \"$@\"\n"),
    ]);
    packages
}

/// A package whose program prints `NAME version VERSION` for `--version`, and otherwise starts the host's.
pub fn tool(name: &str, version: &str) -> Package {
    let script = format!(
        "#!/bin/sh\n[ \"$1\" != --version ] || {{ echo {name} version {version}; exit; }}\nexec /usr/bin/{name} \"$@\"\n"
    );
    Package::new(name, version).file(&format!("bin/{name}"), script)
}

/// The bytes of a shared library that needs no other.
pub fn shared_library(soname: &str, code: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("code.c"), code).unwrap();
    run(Command::new("/usr/bin/tcc")
        .args(["-shared", "-nostdlib", "-soname", soname, "-o", "library", "code.c"])
        .current_dir(&directory))
    .ok();
    fs::read(directory.path().join("library")).unwrap()
}

/// The package `libNAME`, with `NAME.h` and a library whose `int NAME(void)` returns `value`.
pub fn library(name: &str, version: &str, value: i32) -> Package {
    let file = format!("lib{name}.so");
    let code = shared_library(&file, &format!("int {name}(void) {{ return {value}; }}\n"));
    Package::new(&format!("lib{name}"), version)
        .file(&format!("include/{name}.h"), format!("int {name}(void);\n"))
        .file(&format!("lib/{file}"), code)
}

fn of_host(path: &str) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|cause| panic!("{path}: {cause}; run `scripts/install-tools test`"))
}

fn shell() -> Vec<Package> {
    let with_links = |(name, programs): (&str, &str)| {
        let package = Package::new(name, "5.2").depends(&["busybox"]);
        programs.split_whitespace().fold(package, |package, program| {
            package.link(&format!("bin/{program}"), "busybox")
        })
    };
    let mut packages = Vec::from(BUSYBOX_PACKAGES.map(with_links));
    packages.push(Package::new("busybox", "1.35").file("bin/busybox", of_host("/bin/busybox")));
    packages
}

fn compilers() -> Vec<Package> {
    let triplet = triplet();
    let mut packages = vec![
        Package::new("tcc", "0.9.27").file("bin/tcc", of_host("/usr/bin/tcc")),
        Package::new("binutils_impl_{platform}", "2.44"),
        Package::new("ld_impl_{platform}", "2.44"),
        Package::new("libgcc", "15.1.0").file(
            "lib/libstandin.so",
            shared_library("libstandin.so", "int standin(void) { return 0; }\n"),
        ),
    ];
    packages.extend(["2.17", "2.28"].map(|glibc| {
        Package::new("sysroot_{platform}", glibc)
            .file(&format!("{triplet}/sysroot/usr/include/stdio.h"), STDIO_H)
            .file(
                &format!("{triplet}/sysroot/lib/libc.so.6"),
                shared_library("libc.so.6", LIBC_C),
            )
            .link(&format!("{triplet}/sysroot/lib/libc.so"), "libc.so.6")
            .file(
                &format!("{triplet}/sysroot/lib/crt1.o"),
                of_host(&format!("/usr/lib/{ARCH}-linux-gnu/crt1.o")),
            )
    }));
    packages.extend(["12.4.0", "13.4.0", "14.3.0"].into_iter().flat_map(gcc));
    packages
}

/// The packages of one version of GCC.
pub fn gcc(version: &str) -> Vec<Package> {
    let triplet = triplet();
    let script = GCC
        .replace("@PREFIX@", PLACEHOLDER)
        .replace("@TRIPLET@", &triplet)
        .replace("@VERSION@", version);
    let front_end = |package: &str, program: &str| {
        Package::new(&format!("{package}_impl_{{platform}}"), version)
            .file(&format!("bin/{triplet}-{program}"), &script)
    };
    let for_c = format!("gcc_impl_{{platform}} =={version}");
    vec![
        front_end("gcc", "gcc")
            .depends(&["tcc", "libgcc", "sysroot_{platform}"])
            .file(&format!("bin/{triplet}-cc"), &script)
            .file(
                &format!("lib/gcc/{triplet}/{version}/specs"),
                format!("-rpath {PLACEHOLDER}/lib\n"),
            ),
        front_end("gxx", "g++").depends(&[&for_c]),
        front_end("gfortran", "gfortran").depends(&[&for_c]),
    ]
}

fn triplet() -> String {
    format!("{ARCH}-conda-linux-gnu")
}

fn cuda(series: &str) -> Vec<Package> {
    let target = format!("targets/{}-linux", if ARCH == "x86_64" { ARCH } else { "sbsa" });
    let part = |name: &str| Package::new(name, &format!("{series}.1")).depends(&[&format!("cuda-version {series}.*")]);
    vec![
        Package::new("cuda-version", series),
        part("cuda-nvcc-impl"),
        part("cuda-nvcc-tools").file("bin/nvcc", format!("#!/bin/sh\necho V{series}.1\n")),
        part("cuda-cudart-dev")
            .file(&format!("{target}/include/cuda_runtime_api.h"), "")
            .file(
                &format!("{target}/lib/libcudart.so"),
                shared_library("libcudart.so", ""),
            ),
        part("cuda-driver-dev").file(
            &format!("{target}/lib/stubs/libcuda.so"),
            shared_library("libcuda.so.1", ""),
        ),
        part("cuda-nvml-dev"),
        part("cuda-cuobjdump"),
        part("libcublas-dev").file(&format!("{target}/include/cublas_v2.h"), ""),
    ]
}

impl Site {
    /// As [`Site::cmake_library`], with a makefile, so that the stand-ins can build it.
    pub fn make_library(&self, name: &str, value: i32, dependencies: &[&str]) -> Repo {
        let each = |pattern: &str| -> String { dependencies.iter().map(|name| pattern.replace('@', name)).collect() };
        let makefile = format!(
            "all:\n\
             \t$(CC) $(CPPFLAGS) $(CFLAGS) -shared -o lib{name}.so {name}.c $(LDFLAGS){links}\n\
             \t$(CC) $(CFLAGS) -o {name}-tool tool.c -L. $(LDFLAGS) -l{name}{links}\n\
             install:\n\
             \tmkdir -p $(PREFIX)/bin $(PREFIX)/include $(PREFIX)/lib\n\
             \tcp {name}-tool $(PREFIX)/bin && cp {name}.h $(PREFIX)/include && cp lib{name}.so $(PREFIX)/lib\n",
            links = each(" -l@"),
        );
        let (includes, calls) = (each("#include <@.h>\n"), each(" + @()"));
        let tool = format!(
            "#include <stdio.h>\n#include \"{name}.h\"\nint main(void) {{ printf(\"%d\\n\", {name}()); return 0; }}\n"
        );
        self.package(
            name,
            &format!(
                "build = \"make\"\nlanguages = [\"c\"]\ndepends = {dependencies:?}\ninstalls = [\"lib/lib{name}.so\"]"
            ),
            &[
                ("Makefile", &makefile),
                (&format!("{name}.h"), &format!("int {name}(void);\n")),
                (
                    &format!("{name}.c"),
                    &format!("{includes}int {name}(void) {{ return {value}{calls}; }}\n"),
                ),
                ("tool.c", &tool),
            ],
        )
    }
}
