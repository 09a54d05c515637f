//! Picks the items of a Rust file that belong in a header: the `pub` ones with a C name.

use std::path::{Path, PathBuf};

use anyhow::Result;
use quote::ToTokens;
use syn::{
    Attribute, Expr, ExprLit, Ident, ImplItem, Item, ItemImpl, Lit, Visibility, parse_quote,
};
use walkdir::WalkDir;

const C_PREFIXES: [&str; 4] = ["vma", "Vma", "VMA", "PFN_vma"];

/// One Rust file, as a header sees it.
pub struct Source {
    /// The first paragraph of the file's own documentation.
    pub summary: Vec<String>,
    /// In the order of the file.
    pub exports: Vec<Export>,
}

/// A type, constant or function that C can name.
pub struct Export {
    pub name: String,
    pub item: Item,
}

impl Export {
    /// Whether it is a handle that is a pointer on every target.
    pub fn is_dispatchable_handle(&self) -> bool {
        matches!(&self.item, Item::Type(alias) if matches!(*alias.ty, syn::Type::Ptr(_)))
    }

    /// The first member of a struct, or value of an enum, that has no doc comment.
    pub fn undocumented_member(&self) -> Option<&Ident> {
        let is_bare = |attributes| documentation(attributes).all(|line| line.trim().is_empty());
        match &self.item {
            Item::Enum(item) => Some(&item.variants.iter().find(|it| is_bare(&it.attrs))?.ident),
            Item::Struct(item) => item.fields.iter().find(|it| is_bare(&it.attrs))?.ident.as_ref(),
            Item::Union(item) => {
                item.fields.named.iter().find(|it| is_bare(&it.attrs))?.ident.as_ref()
            }
            _ => None,
        }
    }
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        let file = syn::parse_file(text)?;
        let summary = documentation(&file.attrs)
            .map(|line| line.trim().to_owned())
            .take_while(|line| !line.is_empty())
            .collect();

        let mut exports = Vec::new();
        for item in file.items {
            if let Item::Impl(block) = &item {
                add_second_names(block, &mut exports);
            } else if let Some(name) = exported_name(&item) {
                exports.push(Export { name, item });
            }
        }
        Ok(Self { summary, exports })
    }
}

/// The Rust file at `path`, or those in that folder, in the order of their names.
pub fn rust_files(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(path).sort_by_file_name().into_iter();
    let mut paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == "rs"));
    Ok(paths)
}

/// The lines of a doc comment, each with the space that follows its slashes.
pub fn documentation(attributes: &[Attribute]) -> impl Iterator<Item = String> {
    attributes.iter().filter_map(|attribute| {
        let pair = attribute.meta.require_name_value().ok()?;
        match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) if pair.path.is_ident("doc") => {
                Some(line.value())
            }
            _ => None,
        }
    })
}

fn exported_name(item: &Item) -> Option<String> {
    let (visibility, name) = match item {
        Item::Const(item) => (&item.vis, &item.ident),
        Item::Enum(item) => (&item.vis, &item.ident),
        Item::Fn(item) => (&item.vis, &item.sig.ident),
        Item::Struct(item) => (&item.vis, &item.ident),
        Item::Type(item) => (&item.vis, &item.ident),
        Item::Union(item) => (&item.vis, &item.ident),
        _ => return None,
    };
    let name = name.to_string();
    let is_public = matches!(visibility, Visibility::Public(_));
    let has_c_name = C_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    // `VK_DEFINE_HANDLE` declares the struct behind a handle.
    let is_opaque = name.ends_with("_T");
    (is_public && has_c_name && !is_opaque).then_some(name)
}

/// Turns each `const A: Self = Self::B` of an enum into the enumerator `A = B`, next to `B`.
fn add_second_names(block: &ItemImpl, exports: &mut [Export]) {
    let owner = block.self_ty.to_token_stream().to_string();
    let Some(Export { item: Item::Enum(owner), .. }) =
        exports.iter_mut().find(|export| export.name == owner)
    else {
        return;
    };
    for member in &block.items {
        if let ImplItem::Const(constant) = member
            && let Expr::Path(value) = &constant.expr
            && let Some(first) = value.path.segments.last().map(|segment| &segment.ident)
            && let Some(index) = owner.variants.iter().position(|variant| variant.ident == *first)
        {
            let (attributes, second) = (&constant.attrs, &constant.ident);
            owner.variants.insert(index + 1, parse_quote!(#(#attributes)* #second = #first));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_items_with_c_names_are_exported() {
        let source = Source::parse(
            "pub struct VmaPool_T;
             pub type VmaPool = *mut VmaPool_T;
             pub type RawVmaKind = u32;
             pub fn decode() {}
             pub(crate) const VMA_PRIVATE: u32 = 1;
             pub extern \"C\" fn vmaWork() {}",
        )
        .unwrap();
        let names: Vec<_> = source.exports.iter().map(|export| &export.name).collect();
        assert_eq!(names, ["VmaPool", "vmaWork"]);
    }

    #[test]
    fn the_summary_ends_with_the_first_paragraph() {
        let source = Source::parse("//! For C\n//! readers.\n//!\n//! For Rust readers.").unwrap();
        assert_eq!(source.summary, ["For C", "readers."]);
    }
}
