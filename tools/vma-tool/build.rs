//! Builds the library and links it statically, as a C program would.
//!
//! Cargo cannot depend on a package that offers only C libraries. A build of its own also keeps
//! this program's dependencies, and their features, out of the library.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("Cargo did not set {name}"));
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("../..");
    let target_dir = PathBuf::from(variable("OUT_DIR"));
    let target = variable("TARGET");

    let status = Command::new(variable("CARGO"))
        .current_dir(&root)
        .args(["rustc", "--locked", "--release", "--lib", "--crate-type=staticlib"])
        .arg("--target")
        .arg(&target)
        .arg("--target-dir")
        .arg(&target_dir)
        // Under Clippy, the library is still only to be built.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        // A folder shared with the Cargo that runs this script would be locked.
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .status()
        .expect("cannot run Cargo");
    assert!(status.success(), "the library did not build");

    let library_dir = target_dir.join(target).join("release");
    println!("cargo::rustc-link-search=native={}", library_dir.display());
    println!("cargo::rustc-link-lib=static=vma_rs");
    for input in ["src", "entry", "build.rs", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    // The library's type declarations, which src/ffi.rs shares, test this feature.
    println!(r#"cargo::rustc-check-cfg=cfg(feature, values("abi-3-3"))"#);
}
