//! What the recording layer and `vma-tool record` agree on.

use std::path::{Path, PathBuf};

/// The environment variable that tells the layer where to write.
pub const TRACE_VARIABLE: &str = "VMA_RS_TRACE";

/// The most traces that share a name.
const MOST_TRACES: u32 = 1000;

/// The names that devices take in turn: `game.trace`, `game-2.trace`, `game-3.trace` and so on.
pub fn trace_paths(first: &Path) -> impl Iterator<Item = PathBuf> + use<'_> {
    let numbered = (2..=MOST_TRACES).map(|number| {
        let mut name = first.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}"));
        first.with_file_name(name).with_added_extension(first.extension().unwrap_or_default())
    });
    std::iter::once(first.to_owned()).chain(numbered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_goes_before_the_last_extension() {
        let second = |first| trace_paths(Path::new(first)).nth(1).unwrap();
        assert_eq!(second("runs/game.trace"), Path::new("runs/game-2.trace"));
        assert_eq!(second("game-1.4.trace"), Path::new("game-1.4-2.trace"));
        assert_eq!(second("v1.0/game"), Path::new("v1.0/game-2"));
    }
}
