//! Expands a template of `templates/` into a header.
//!
//! A template is C, but for lines that open with `@`:
//!
//! | Line | Becomes |
//! |---|---|
//! | `@insert FILE` | Another template. |
//! | `@section TITLE: PATH...` | A heading, then the declarations of those Rust files. |
//! | `@sections PATH` | A section for that Rust file, or each in that folder, unless used earlier. |

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::annotations::Annotator;
use crate::source::{Source, rust_files};
use crate::translate::Declaration;

/// A stretch of the header: literal text, then generated declarations.
#[derive(Default)]
struct Part {
    text: String,
    declarations: Vec<Declaration>,
}

struct Expansion<'a> {
    root: &'a Path,
    templates: &'a Path,
    annotator: &'a Annotator,
    used_sources: HashSet<PathBuf>,
    parts: Vec<Part>,
}

/// Expands the template `name`, whose paths are relative to `root`.
pub fn expand(root: &Path, templates: &Path, annotator: &Annotator, name: &str) -> Result<String> {
    let mut expansion =
        Expansion { root, templates, annotator, used_sources: HashSet::new(), parts: Vec::new() };
    expansion.insert(name)?;
    Ok(join(&expansion.parts))
}

impl Expansion<'_> {
    fn insert(&mut self, name: &str) -> Result<()> {
        for line in read(&self.templates.join(name))?.lines() {
            match line.split_once(' ') {
                Some(("@insert", name)) => self.insert(name)?,
                Some(("@section", rest)) => self.section(rest)?,
                Some(("@sections", folder)) => self.remaining_sections(folder)?,
                _ if line.starts_with('@') => bail!("{name}: unknown directive `{line}`"),
                _ => self.parts.push(Part { text: format!("{line}\n"), ..Part::default() }),
            }
        }
        Ok(())
    }

    fn section(&mut self, directive: &str) -> Result<()> {
        let (title, paths) = directive.split_once(':').context("expected `TITLE: PATH...`")?;
        let mut declarations = Vec::new();
        for path in paths.split_whitespace() {
            declarations.extend(self.load(self.root.join(path))?.1);
        }
        self.parts.push(Part { text: heading(&[title.to_owned()]), declarations });
        Ok(())
    }

    fn remaining_sections(&mut self, folder: &str) -> Result<()> {
        for path in rust_files(&self.root.join(folder))? {
            if !self.used_sources.contains(&path) {
                let (summary, declarations) = self.load(path)?;
                if !declarations.is_empty() {
                    self.parts.push(Part { text: heading(&summary), declarations });
                }
            }
        }
        Ok(())
    }

    /// A Rust file's summary and declarations.
    fn load(&mut self, path: PathBuf) -> Result<(Vec<String>, Vec<Declaration>)> {
        let place = || format!("in {}", path.display());
        let source = Source::parse(&read(&path)?).with_context(place)?;
        let declarations: Result<Vec<_>> = source.exports.iter().map(Declaration::new).collect();
        let mut declarations = declarations.with_context(place)?;
        declarations.iter_mut().for_each(|it| it.text = self.annotator.apply(&it.name, &it.text));
        self.used_sources.insert(path);
        Ok((source.summary, declarations))
    }
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))
}

fn heading(lines: &[String]) -> String {
    let rule = format!("// {}\n", "-".repeat(97));
    format!("{rule}// {}\n{rule}\n", lines.join("\n// "))
}

fn join(parts: &[Part]) -> String {
    let mut pending: Vec<_> = parts.iter().flat_map(|part| &part.declarations).collect();
    let mut header = String::new();
    for part in parts {
        header += &part.text;
        for declaration in &part.declarations {
            declare(declaration, &mut pending, &mut header);
        }
    }
    header
}

/// Writes a declaration unless it is written already. Unlike Rust, C needs what it uses first.
fn declare(declaration: &Declaration, pending: &mut Vec<&Declaration>, header: &mut String) {
    let Some(index) = pending.iter().position(|it| it.name == declaration.name) else {
        return;
    };
    pending.remove(index);
    while let Some(&needed) = pending.iter().find(|it| declaration.uses(&it.name)) {
        declare(needed, pending, header);
    }
    *header += &declaration.text;
    *header += "\n\n";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_declared_once_and_before_its_first_use() {
        let declarations =
            [("f", "// Not C.\nvoid f(B);"), ("C", "C;"), ("B", "A B;"), ("A", "A;")]
                .map(|(name, text)| Declaration { name: name.into(), text: text.into() });
        let header = join(&[Part { text: String::new(), declarations: declarations.into() }]);
        assert_eq!(header, "A;\n\nA B;\n\n// Not C.\nvoid f(B);\n\nC;\n\n");
    }
}
