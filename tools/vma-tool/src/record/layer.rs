//! Unpacks the recording layer, and tells Vulkan's loader where it is.

use std::env::{self, consts};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io, process};

use anyhow::{Context, Result};
use serde_json::json;
use vma_trace::recording::TRACE_VARIABLE;

/// The build of tools/vma-layer.
const LIBRARY: &[u8] = include_bytes!(env!("VMA_LAYER"));

const NAME: &str = "VK_LAYER_VMARS_record";

/// What separates the entries of the loader's variables.
const SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };

/// Returns the folder with the layer and its manifest. It lasts, since a launcher may start a game
/// long after this program has ended, and each build of the layer has its own.
pub fn install() -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(LIBRARY);
    let cache = dirs::cache_dir().context("there is no cache folder; set XDG_CACHE_HOME")?;
    let folder = cache.join("vma-rs").join(format!("layer-{:016x}", hasher.finish()));

    let library = format!("{}vma_layer{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    let manifest = json!({
        "file_format_version": "1.2.1",
        "layer": {
            "name": NAME,
            "type": "GLOBAL",
            "library_path": Path::new(".").join(&library),
            "library_arch": usize::BITS.to_string(),
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "Records a program's memory use for vma-tool",
        },
    });
    fs::create_dir_all(&folder)
        .and_then(|()| place(&folder.join(library), LIBRARY))
        .and_then(|()| place(&folder.join("vma_layer.json"), format!("{manifest:#}\n").as_bytes()))
        .with_context(|| format!("cannot unpack the layer into {}", folder.display()))?;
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

/// The variables that switch the layer on, beside any layers that the user has switched on.
pub fn variables(folder: &Path, trace: &Path) -> [(&'static str, OsString); 3] {
    // `VK_LAYER_PATH` hides the system's layers, and makes the loader ignore the other variable.
    let is_overridden = env::var_os("VK_LAYER_PATH").is_some();
    let search_path = if is_overridden { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    [
        prepend(search_path, folder.into()),
        prepend("VK_INSTANCE_LAYERS", NAME.into()),
        (TRACE_VARIABLE, trace.into()),
    ]
}

fn prepend(variable: &'static str, mut entry: OsString) -> (&'static str, OsString) {
    if let Some(others) = env::var_os(variable).filter(|others| !others.is_empty()) {
        entry.push(SEPARATOR);
        entry.push(others);
    }
    (variable, entry)
}
