//! Turns one Rust item into its C declaration.
//!
//! cbindgen sees each item alone. It then keeps our order, where it would sort a whole file by
//! kind, and it writes every other type by name, Vulkan's included.

use std::io::Write;

use anyhow::{Result, anyhow, bail, ensure};
use cbindgen::{Builder, Config, DocumentationStyle, Language, Layout, LineEndingStyle};
use quote::ToTokens;
use syn::{Item, ItemType};
use tempfile::NamedTempFile;

use crate::source::{Export, documentation};
use crate::{guards, style};

/// Handles that are 64-bit integers in Rust, and in C on 32-bit targets.
pub const NON_DISPATCHABLE_HANDLES: [&str; 1] = ["VmaVirtualAllocation"];

/// A finished piece of C, comment included.
pub struct Declaration {
    pub name: String,
    pub text: String,
}

impl Declaration {
    pub fn new(export: &Export) -> Result<Self> {
        let text = match &export.item {
            Item::Type(alias) if export.is_dispatchable_handle() => {
                handle(alias, "VK_DEFINE_HANDLE")
            }
            Item::Type(alias) if NON_DISPATCHABLE_HANDLES.contains(&export.name.as_str()) => {
                handle(alias, "VK_DEFINE_NON_DISPATCHABLE_HANDLE")
            }
            _ => run_cbindgen(export)?,
        };
        let name = export.name.clone();
        ensure!(text.contains(&name), "cbindgen cannot express `{name}` in C");
        let mut comment = text.lines().map_while(|line| line.strip_prefix("///"));
        ensure!(comment.any(|line| !line.trim().is_empty()), "`{name}` has no documentation");
        if let Some(member) = export.undocumented_member() {
            bail!("`{name}::{member}` has no documentation");
        }
        let text = guards::add(&name, &style::apply(&text));
        Ok(Self { name, text })
    }

    /// Whether the code, as opposed to its comments, mentions `name`.
    pub fn uses(&self, name: &str) -> bool {
        self.text
            .lines()
            .filter(|line| !style::is_comment(line))
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .any(|word| word == name)
    }
}

/// Programs forward-declare handles with Vulkan's macros, so we must declare them the same way.
fn handle(alias: &ItemType, vulkan_macro: &str) -> String {
    let mut lines: Vec<_> = documentation(&alias.attrs).map(|line| format!("///{line}")).collect();
    lines.push(format!("{vulkan_macro}({})", alias.ident));
    lines.join("\n")
}

fn run_cbindgen(export: &Export) -> Result<String> {
    let mut config = Config {
        language: Language::C,
        no_includes: true,
        usize_is_size_t: true,
        tab_width: 4,
        line_endings: LineEndingStyle::LF,
        documentation_style: DocumentationStyle::Cxx,
        ..Config::default()
    };
    config.function.args = Layout::Horizontal;
    config.function.prefix = Some("VMA_CALL_PRE".into());
    config.export.include.push(export.name.clone());
    config.defines.insert("feature = abi-3-3".into(), "VMAX_ABI_3_3".into());

    let mut file = NamedTempFile::new()?;
    write!(file, "{}", export.item.to_token_stream())?;
    let bindings = Builder::new()
        .with_config(config)
        .with_src(file.path())
        .generate()
        .map_err(|error| anyhow!("cbindgen rejects `{}`: {error}", export.name))?;

    let mut text = Vec::new();
    bindings.write(&mut text);
    Ok(String::from_utf8(text)?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Source;

    fn translate(rust: &str) -> Result<String> {
        Ok(Declaration::new(&Source::parse(rust)?.exports[0])?.text)
    }

    #[test]
    fn an_enum_keeps_its_second_names_and_shows_bits_in_hex() {
        let rust = "/// Bits.\n#[repr(C)] pub enum VmaBits {
                        /// A.\nVMA_A_BIT = 16, /// C.\nVMA_C = 2 }
                    impl VmaBits { /// B.\npub const VMA_B_BIT: Self = Self::VMA_A_BIT; }";
        let c = "/// Bits.\ntypedef enum VmaBits {\n    /// A.\n    VMA_A_BIT = 0x00000010,\n    \
                 /// B.\n    VMA_B_BIT = VMA_A_BIT,\n    /// C.\n    VMA_C = 2,\n} VmaBits;";
        assert_eq!(translate(rust).unwrap(), c);
    }

    #[test]
    fn a_function_has_both_call_macros_and_its_enum_types() {
        let rust = "/// Works.\n#[unsafe(no_mangle)]
                    pub extern \"C\" fn vmaWork(kind: RawVmaKind, pOut: *mut *const VkBuffer) {}";
        let c = "/// Works.\n\
                 VMA_CALL_PRE void VMA_CALL_POST vmaWork(\n    VmaKind kind,\n    \
                 const VkBuffer** pOut);";
        assert_eq!(translate(rust).unwrap(), c);
    }

    #[test]
    fn an_undocumented_item_is_an_error() {
        for item in [
            "pub type vmaThing = u32;",
            "pub type vmaThing = *mut vmaThing_T;",
            "pub const vmaThing: u32 = 1;",
            "#[repr(C)] pub struct vmaThing { /// A.\npub a: u32 }",
            "#[unsafe(no_mangle)] pub extern \"C\" fn vmaThing() {}",
        ] {
            for comment in ["", "///\n"] {
                let error = translate(&format!("{comment}{item}")).unwrap_err();
                assert_eq!(error.to_string(), "`vmaThing` has no documentation");
            }
        }
    }

    #[test]
    fn an_undocumented_member_or_enum_value_is_an_error() {
        for item in [
            "pub struct VmaThing { /// A.\npub A: u32, pub B: u32 }",
            "pub union VmaThing { /// A.\npub A: u32, ///\npub B: u32 }",
            "pub enum VmaThing { /// A.\nA = 0, B = 1 }",
            "pub enum VmaThing { /// A.\nA = 0 } impl VmaThing { pub const B: Self = Self::A; }",
        ] {
            let error = translate(&format!("/// A thing.\n#[repr(C)] {item}")).unwrap_err();
            assert_eq!(error.to_string(), "`VmaThing::B` has no documentation");
        }
    }

    #[test]
    fn a_function_that_would_not_be_exported_is_an_error() {
        let error = translate("/// Works.\npub fn vmaWork() {}").unwrap_err();
        assert_eq!(error.to_string(), "cbindgen cannot express `vmaWork` in C");
    }
}
