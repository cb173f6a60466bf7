//! The binary embeds these folders, so a change in them must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=recipes");
    println!("cargo::rerun-if-changed=toolchains");
}
