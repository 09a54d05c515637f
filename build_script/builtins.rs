//! Keeps Rust's `compiler_builtins` out of the static library.
//!
//! rustc copies that whole crate into every static library, and has no option against it. The crate
//! defines `sqrt`, `fmodf`, `__divti3` and hundreds more, which a program's linker would take in
//! place of the C library's. They do not set `errno`, and they refer to an unwinder that this
//! library does not have. The few that the library calls come with every C compiler.
//!
//! Cargo cannot run a step after rustc, so the members cannot be deleted afterwards. Instead, rustc
//! is shown a copy of the crate in which it sees no object files.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::archive::ArchiveFile;

use super::variable;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CRATE: &str = "compiler_builtins";
const METADATA: &str = "lib.rmeta";

/// Tells Cargo nothing unless a trial shows that this version of rustc takes the copy.
pub fn leave_out_of_static_library() -> Result<()> {
    let sysroot_dir = PathBuf::from(rustc(&["--print", "target-libdir"])?.trim_end());
    // Without the target's standard library, Cargo is building one (-Zbuild-std) or will complain.
    let Some(original) = find_crate(&sysroot_dir) else { return Ok(()) };

    let out_dir = PathBuf::from(variable("OUT_DIR"));
    let copy = out_dir.join(original.strip_prefix(&sysroot_dir)?);
    copy_with_objects_hidden(&original, &copy)?;

    // Of two files that hold the same crate, rustc takes the one that it finds last. It searches
    // the sysroot after all other folders, but skips the files that it has seen already.
    // Cargo keeps our order, except that it moves paths that begin with `OUT_DIR` to the front, so
    // that folder is named by a detour through its parent.
    let detour = detour_to(&out_dir).ok_or("OUT_DIR has no parent")?;
    let search_paths = [&sysroot_dir, &detour].map(|dir| format!("all={}", dir.display()));
    try_on_empty_library(&search_paths, &out_dir)?;
    for path in search_paths {
        println!("cargo::rustc-link-search={path}");
    }
    Ok(())
}

fn find_crate(dir: &Path) -> Option<PathBuf> {
    let prefix = format!("lib{CRATE}-");
    let entry = fs::read_dir(dir).ok()?.flatten().find(|entry| {
        entry.file_name().to_str().is_some_and(|n| n.starts_with(&prefix) && n.ends_with(".rlib"))
    })?;
    Some(entry.path())
}

/// Turns `a/b/c` into `a/b/../b/c`.
fn detour_to(dir: &Path) -> Option<PathBuf> {
    let parent = dir.parent()?;
    Some(parent.join("..").join(parent.file_name()?).join(dir.file_name()?))
}

/// Copies an rlib, which is an `ar` archive of metadata and then object files, and gives each
/// object file the metadata's name. rustc leaves members of that name out of a static library.
/// A linker goes by the archive's index, so the shared library and the tests still find them.
fn copy_with_objects_hidden(original: &Path, copy: &Path) -> Result<()> {
    let bytes = fs::read(original)?;
    let mut renamed = bytes.clone();
    for member in ArchiveFile::parse(&*bytes)?.members() {
        let member = member?;
        if member.name().starts_with(METADATA.as_bytes()) {
            continue;
        }
        let header = member.header().ok_or("the rlib has an unknown format")?;
        // Apple's format keeps a long name after the header, and the others refer to a table.
        let (field, end, padding) = if header.name.starts_with(b"#1/") {
            (member.name(), "", 0)
        } else {
            (&header.name[..], "/", b' ')
        };
        let start = field.as_ptr().addr() - bytes.as_ptr().addr();
        let mut field = &mut renamed[start..start + field.len()];
        field.fill(padding);
        write!(field, "{METADATA}{end}")?;
    }
    Ok(fs::write(copy, renamed)?)
}

fn try_on_empty_library([first, second]: &[String; 2], out_dir: &Path) -> Result<()> {
    let [source, library] =
        ["trial.rs", "trial.a"].map(|name| out_dir.join(name).display().to_string());
    let code = "#![no_std] #[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }";
    fs::write(&source, code)?;
    let options =
        ["--crate-type=staticlib", "--edition=2024", "-Cpanic=abort", "--cap-lints=allow"];
    rustc(&[&options[..], &["-L", first, "-L", second, &source, "-o", &library]].concat())?;

    let bytes = fs::read(&library)?;
    fs::remove_file(&library)?;
    for member in ArchiveFile::parse(&*bytes)?.members() {
        if member?.name().starts_with(CRATE.as_bytes()) {
            return Err(format!("this rustc insists on its own {CRATE}").into());
        }
    }
    Ok(())
}

/// Runs rustc for the library's target and sysroot, and returns what it prints.
fn rustc(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(variable("RUSTC"));
    command.args(["--target", &variable("TARGET")]).args(arguments);

    let flags = variable("CARGO_ENCODED_RUSTFLAGS").replace("--sysroot=", "--sysroot\x1f");
    if let Some(sysroot) = flags.split('\x1f').skip_while(|flag| *flag != "--sysroot").nth(1) {
        command.args(["--sysroot", sysroot]);
    }

    let output = command.output()?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(format!("rustc said: {}", message.lines().next().unwrap_or("nothing")).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
