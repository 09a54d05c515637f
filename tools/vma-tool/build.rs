//! Links the library statically, as a C program would: Cargo cannot depend on a package that offers
//! only C libraries.
//!
//! `VMA_RS_LIBRARY_DIR` names a folder that holds the library, with the default ABI. Without it the
//! library is built here, apart from this program's dependencies and their features.
//!
//! The recording layer is taken from that folder or built in the same way. The program carries it
//! as data, since `cargo install` installs nothing but programs.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=VMA_RS_LIBRARY_DIR");
    let given_dir = env::var_os("VMA_RS_LIBRARY_DIR").map(built_library);
    let library_dir = given_dir.clone().unwrap_or_else(build_library);
    println!("cargo::rustc-link-search=native={}", library_dir.display());
    println!("cargo::rustc-link-lib=static=vma_rs");
    println!("cargo::rustc-env=VMA_LAYER={}", find_or_build_layer(given_dir).display());

    // The library's type declarations, which src/ffi.rs shares, test this feature.
    println!(r#"cargo::rustc-check-cfg=cfg(feature, values("abi-3-3"))"#);
}

fn built_library(folder: OsString) -> PathBuf {
    let folder = PathBuf::from(folder);
    let is_msvc = cargo_variable("CARGO_CFG_TARGET_ENV") == "msvc";
    let library = folder.join(if is_msvc { "vma_rs.lib" } else { "libvma_rs.a" });
    assert!(folder.is_absolute(), "VMA_RS_LIBRARY_DIR must be an absolute path");
    assert!(library.is_file(), "there is no {}", library.display());
    watch(&library);
    folder
}

fn build_library() -> PathBuf {
    build("vma-rs", "staticlib", &["src", "entry", "build.rs", "build_script"])
}

fn find_or_build_layer(given_dir: Option<PathBuf>) -> PathBuf {
    let name = match cargo_variable("CARGO_CFG_TARGET_OS").to_str() {
        Some("windows") => "vma_layer.dll",
        Some("macos") => "libvma_layer.dylib",
        _ => "libvma_layer.so",
    };
    let given = given_dir.map(|folder| folder.join(name)).filter(|layer| layer.is_file());
    given.unwrap_or_else(|| {
        build("vma-layer", "cdylib", &["tools/vma-layer", "tools/vma-trace"]).join(name)
    })
}

/// Builds a package of this workspace from `inputs`, and returns the folder that holds the result.
fn build(package: &str, crate_type: &str, inputs: &[&str]) -> PathBuf {
    let root = PathBuf::from(cargo_variable("CARGO_MANIFEST_DIR")).join("../..");
    let target_dir = PathBuf::from(cargo_variable("OUT_DIR"));
    let target = cargo_variable("TARGET");

    let status = Command::new(cargo_variable("CARGO"))
        .current_dir(&root)
        .args(["rustc", "--locked", "--release", "--lib"])
        .args(["--package", package, "--crate-type", crate_type])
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
    assert!(status.success(), "{package} did not build");

    for input in inputs.iter().chain(&["Cargo.toml", "Cargo.lock"]) {
        watch(&root.join(input));
    }
    target_dir.join(target).join("release")
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn cargo_variable(name: &str) -> OsString {
    env::var_os(name).unwrap_or_else(|| panic!("Cargo did not set {name}"))
}
