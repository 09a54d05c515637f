//! Lays cbindgen's output out like the rest of the project's C, and like Vulkan's.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

type Rules = LazyLock<Vec<(Regex, &'static str)>>;

/// Applied to a whole declaration.
static TEXT_RULES: Rules = LazyLock::new(|| {
    compile(&[
        // cbindgen ends a conditional member after its `#endif`.
        (r"\n#endif\n *;", ";\n#endif"),
        // Rustdoc's links and headings, in a form that reads well as plain text.
        (r"\[(`[^`]+`)\](\([^)]*\))?", "$1"),
        (r"(?m)/// # (.+)\n( *///\n)?", "/// $1:\n"),
    ])
});

/// Applied to each line that is not a comment.
static CODE_RULES: Rules = LazyLock::new(|| {
    compile(&[
        // An enum that Rust reads as an integer.
        (r"\bRaw(Vma\w+)", "$1"),
        // Callbacks follow Vulkan's calling convention, which Rust calls "system".
        (r"\(\*(PFN_\w+)\)", "(VKAPI_PTR *$1)"),
        (r"^(VMA_CALL_PRE .*?) ?(vma\w+\()", "$1 VMA_CALL_POST $2"),
        // The star belongs to the type.
        (r" (\*+) ?", "$1 "),
    ])
});

static BITS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"((?:_BIT|_MASK|_MAX_ENUM) (?:= )?)(\d+)\b").unwrap());

pub fn apply(declaration: &str) -> String {
    let lines: Vec<_> = rewrite(&TEXT_RULES, declaration)
        .lines()
        .map(|line| if is_comment(line) { line.to_owned() } else { style_code(line) })
        .collect();
    lines.join("\n")
}

pub fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with("//")
}

fn style_code(line: &str) -> String {
    let line = rewrite(&CODE_RULES, line);
    let line = BITS.replace(&line, |found: &Captures| {
        let value: u64 = found[2].parse().expect("Rust's constants fit 64 bits");
        format!("{}{value:#010X}", &found[1])
    });
    match line.rsplit_once('(') {
        // Each parameter has a line to itself, on which it gets its annotations.
        Some((head, parameters)) if parameters.ends_with(");") && parameters != "void);" => {
            format!("{head}(\n    {}", parameters.replace(", ", ",\n    "))
        }
        _ => line.into_owned(),
    }
}

fn compile(rules: &[(&str, &'static str)]) -> Vec<(Regex, &'static str)> {
    rules.iter().map(|&(pattern, with)| (Regex::new(pattern).unwrap(), with)).collect()
}

fn rewrite(rules: &Rules, text: &str) -> String {
    rules.iter().fold(text.to_owned(), |text, (pattern, with)| {
        pattern.replace_all(&text, *with).into_owned()
    })
}
