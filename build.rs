//! Fits the two libraries for C programs: names the shared one, and trims the static one.

use std::env;

#[path = "build_script/builtins.rs"]
mod builtins;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    set_up_shared_library();
    if let Err(error) = builtins::leave_out_of_static_library() {
        println!(
            "cargo::warning=the static library will hold Rust's copies of functions such as `sqrt` \
             ({error}); link -lm before it, or use the shared library"
        );
    }
}

/// One of the variables that Cargo gives a build script. Empty if it is not set.
fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Gives the shared library its name and its link-time checks.
fn set_up_shared_library() {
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
        link(&no_unwinder(""));
        ""
    } else {
        if variable("TARGET").ends_with("-windows-gnu") {
            let is_32_bit = variable("CARGO_CFG_TARGET_POINTER_WIDTH") == "32";
            link(&no_unwinder(if is_32_bit { "_" } else { "" }));
        }
        // A DLL's list of exports pulls in what it names.
        return;
    };
    // Nothing in the library refers to the functions of `entry`.
    for function in ["vmaCreateAllocator", "vmaCreateVirtualBlock"] {
        link(&format!("-Wl,-u,{symbol_prefix}{function}"));
    }
}

/// Rust's precompiled helpers, such as 64-bit division on 32-bit targets, name the standard
/// library's unwinder though they never unwind. This option points that name at any function.
fn no_unwinder(prefix: &str) -> String {
    format!("-Wl,--defsym={prefix}rust_eh_personality={prefix}vmaDestroyAllocator")
}
