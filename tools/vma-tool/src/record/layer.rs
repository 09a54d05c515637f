//! Copies the recording layer into the user's cache, and tells Vulkan's loader where it is.
//!
//! It is an implicit layer, which is on wherever the loader finds it. For an explicit one that the
//! environment switches on, the loader sends the program a warning, and some programs stop at that.

use std::env::{self, consts};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io, process};

use anyhow::{Context, Result};
use serde_json::json;
use vma_trace::recording::TRACE_VARIABLE;

/// Reads the build of tools/vma-layer, which lies in this program's folder.
fn read_library(name: &str) -> Result<Vec<u8>> {
    // The program may have been started through a link.
    let program =
        env::current_exe().and_then(fs::canonicalize).context("cannot find vma-tool's own file")?;
    let path = program.with_file_name(name);
    fs::read(&path).with_context(|| {
        format!(
            "recording needs the layer {} beside vma-tool; \
             `cargo build --release -p vma-layer` builds it in target/release",
            path.display()
        )
    })
}

/// Returns the folder that holds the layer. It lasts, since a launcher may start a game
/// long after this program has ended, and each build of the layer has its own.
pub fn install() -> Result<PathBuf> {
    let library = format!("{}vma_layer{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    let contents = read_library(&library)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&contents);
    let cache = dirs::cache_dir().context("there is no cache folder; set XDG_CACHE_HOME")?;
    let folder = cache.join("vma-rs").join(format!("layer-{:016x}", hasher.finish()));

    let manifest = json!({
        "file_format_version": "1.2.1",
        "layer": {
            "name": "VK_LAYER_VMARS_record",
            "type": "GLOBAL",
            "library_path": Path::new(".").join(&library),
            "library_arch": usize::BITS.to_string(),
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "Records a program's memory use for vma-tool",
            "disable_environment": { "VMA_RS_NO_TRACE": "1" },
        },
    });
    let files = manifest_folder(&folder);
    fs::create_dir_all(&files)
        .and_then(|()| place(&files.join(library), &contents))
        .and_then(|()| place(&files.join("vma_layer.json"), format!("{manifest:#}\n").as_bytes()))
        .with_context(|| format!("cannot copy the layer into {}", folder.display()))?;
    Ok(folder)
}

/// Another recording may be using the file, so it is only ever replaced as a whole.
fn place(path: &Path, contents: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let draft = path.with_added_extension(process::id().to_string());
    fs::write(&draft, contents)?;
    fs::rename(draft, path)
}

/// The variables that switch the layer on, beside any layers that the user has.
pub fn variables(folder: &Path, trace: &Path) -> [(&'static str, OsString); 2] {
    let search_path = if env::var_os("VK_IMPLICIT_LAYER_PATH").is_some() {
        // With this one, the loader looks nowhere else.
        append("VK_IMPLICIT_LAYER_PATH", "", &manifest_folder(folder))
    } else if cfg!(windows) {
        append("VK_ADD_IMPLICIT_LAYER_PATH", "", &manifest_folder(folder))
    } else {
        // Loaders before 1.3.296, which Linux distributions still ship, know only this way.
        append("XDG_CONFIG_DIRS", "/etc/xdg", folder)
    };
    [search_path, (TRACE_VARIABLE, trace.into())]
}

/// Where the loader looks below each of `XDG_CONFIG_DIRS`.
fn manifest_folder(folder: &Path) -> PathBuf {
    folder.join("vulkan").join("implicit_layer.d")
}

/// Adds a folder to a variable's list, which is `default` while the variable is unset or empty.
fn append(variable: &'static str, default: &str, folder: &Path) -> (&'static str, OsString) {
    let mut list = env::var_os(variable).filter(|list| !list.is_empty()).unwrap_or(default.into());
    if !list.is_empty() {
        list.push(if cfg!(windows) { ";" } else { ":" });
    }
    list.push(folder);
    (variable, list)
}
