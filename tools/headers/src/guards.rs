//! The `#if`s that only C needs. The library itself always has every function and member.

/// A declaration whose name contains the text exists only under the condition.
const OPTIONAL_DECLARATIONS: [(&str, &str); 2] =
    [("StatsString", "VMA_STATS_STRING_ENABLED"), ("Win32", "VMA_EXTERNAL_MEMORY_WIN32")];

/// Members whose type an old or trimmed `vulkan.h` lacks, with the condition under which it exists.
///
/// Such a member becomes `void*`, so the layout never changes. The conditions ask what Vulkan's
/// header has, not what `VMA_VULKAN_VERSION` allows, so assignments to the member keep compiling.
const OPTIONAL_TYPES: [(&str, &str); 6] = [
    ("MemoryRequirements2KHR", "defined(VK_KHR_get_memory_requirements2)"),
    ("Memory2KHR", "defined(VK_KHR_bind_memory2)"),
    ("Properties2KHR", "defined(VK_KHR_get_physical_device_properties2)"),
    ("MemoryRequirementsKHR", "defined(VK_KHR_maintenance4)"),
    ("Win32HandleKHR", "VMA_EXTERNAL_MEMORY_WIN32"),
    ("HandleTypeFlagsKHR*", "defined(VK_KHR_external_memory_capabilities)"),
];

/// Guards the declaration of `name` and its members.
pub fn add(name: &str, declaration: &str) -> String {
    let lines: Vec<_> = declaration.lines().map(guard_member).collect();
    let text = lines.join("\n");
    match OPTIONAL_DECLARATIONS.iter().find(|(part, _)| name.contains(part)) {
        Some((_, condition)) => format!("#if {condition}\n{text}\n#endif"),
        None => text,
    }
}

fn guard_member(line: &str) -> String {
    if let Some((type_name, member)) = line.rsplit_once(' ')
        && member.ends_with(';')
        && !member.ends_with(");")
        && let Some((_, condition)) =
            OPTIONAL_TYPES.iter().find(|(ending, _)| type_name.ends_with(ending))
    {
        format!("#if {condition}\n{line}\n#else\n    void* {member}\n#endif")
    } else {
        line.to_owned()
    }
}
