//! Gives the shared library its name and its link-time checks.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let link = |argument: &str| println!("cargo::rustc-link-arg-cdylib={argument}");
    let name = if variable("CARGO_FEATURE_ABI_3_3").is_empty() { "vma_rs" } else { "vma_rs_3_3" };
    let major = variable("CARGO_PKG_VERSION_MAJOR");

    let symbol_prefix = if variable("CARGO_CFG_TARGET_VENDOR") == "apple" {
        link(&format!("-Wl,-install_name,@rpath/lib{name}.{major}.dylib"));
        "_"
    } else if variable("CARGO_CFG_TARGET_FAMILY") == "unix" {
        // Android's packages hold no versioned libraries.
        let android = variable("CARGO_CFG_TARGET_OS") == "android";
        let version = if android { String::new() } else { format!(".{major}") };
        link(&format!("-Wl,-soname,lib{name}.so{version}"));
        // A sanitizer's runtime comes with the program.
        if variable("CARGO_CFG_SANITIZE").is_empty() {
            link("-Wl,-z,defs");
        }
        ""
    } else {
        // A DLL's list of exports pulls in what it names.
        return;
    };
    // Nothing in the library refers to the functions of `entry`.
    for function in ["vmaCreateAllocator", "vmaCreateVirtualBlock"] {
        link(&format!("-Wl,-u,{symbol_prefix}{function}"));
    }
}
