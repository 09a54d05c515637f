//! Writes the headers in `include/` from the Rust sources of the C boundary.
//!
//! `cargo run -p vma-headers` rewrites them, and `cargo run -p vma-headers -- --check` fails if
//! one is stale. A declaration travels through the modules in this order:
//!
//! | Module | Job |
//! |---|---|
//! | `source` | Picks the items of a Rust file that belong in a header. |
//! | `translate` | Turns one item into C, with cbindgen. |
//! | `guards` | Adds the `#if`s that only C needs. |
//! | `style` | Lays the C out like the rest of the project's. |
//! | `annotations` | Says of each pointer and handle whether it may be null, and more. |
//! | `template` | Places it among the hand-written parts in `templates/`. |

mod annotations;
mod guards;
mod source;
mod style;
mod template;
mod translate;

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

const HEADERS: [&str; 2] = ["vk_mem_alloc.h", "vk_mem_alloc_ext.h"];

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let check = match arguments.as_slice() {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => bail!("usage: cargo run -p vma-headers [-- --check]"),
    };

    // Read at run time: checkouts that share a target directory share this program too.
    let package = env::var("CARGO_MANIFEST_DIR").context("run this through `cargo run`")?;
    let templates = Path::new(&package).join("templates");
    let root = Path::new(&package).join("../..");

    let annotator = annotations::Annotator::for_sources(&root.join("src/ffi"))?;
    for name in HEADERS {
        let header = template::expand(&root, &templates, &annotator, &format!("{name}.in"))?;
        let path = root.join("include").join(name);
        // A header that is left untouched makes nothing that includes it rebuild.
        if fs::read_to_string(&path).is_ok_and(|old| old.lines().eq(header.lines())) {
            continue;
        }
        ensure!(!check, "include/{name} is stale: run `cargo run -p vma-headers`");
        fs::write(&path, header).with_context(|| format!("writing include/{name}"))?;
        println!("wrote include/{name}");
    }
    annotator.check_all_used()
}
