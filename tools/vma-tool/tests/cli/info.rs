//! `info` on the machine's Vulkan drivers. `scripts/test` provides one.

use serde_json::Value;

use crate::*;

fn info(options: &[&str]) -> Output {
    let mut output = tool().arg("info").args(options).output().unwrap();
    // Drivers have their own say here.
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stderr.clear();
    output
}

fn first_gpu(options: &[&str]) -> Value {
    serde_json::from_slice::<Value>(&info(options).stdout).unwrap()[0].take()
}

fn has_flag(memory_type: &Value, flag: &str) -> bool {
    memory_type["flags"].as_array().unwrap().contains(&flag.into())
}

#[test]
fn each_use_gets_memory_that_suits_it() {
    let gpu = first_gpu(&["--json"]);
    let choice = |name: &str| {
        let choice = gpu["uses"].as_array().unwrap().iter().find(|choice| choice["name"] == name);
        let index = choice.unwrap()["memoryType"].as_u64()?;
        Some(&gpu["memoryTypes"][index as usize])
    };
    assert!(has_flag(choice("Texture").unwrap(), "DEVICE_LOCAL"));
    assert!(has_flag(choice("Staging buffer").unwrap(), "HOST_VISIBLE"));
    assert!(has_flag(choice("Readback buffer").unwrap(), "HOST_VISIBLE"));

    let types = gpu["memoryTypes"].as_array().unwrap();
    let has_lazy_type = types.iter().any(|memory_type| has_flag(memory_type, "LAZILY_ALLOCATED"));
    assert_eq!(choice("Transient target").is_some(), has_lazy_type);
}

#[test]
fn budgets_lie_within_their_heaps() {
    let gpu = first_gpu(&["--json"]);
    let heap = &gpu["heaps"][0];
    assert!((1..=heap["size"].as_u64().unwrap()).contains(&heap["budget"].as_u64().unwrap()));
}

#[test]
fn the_tables_agree_with_the_json() {
    let gpu = first_gpu(&["--json"]);
    let lines = lines(info(&[]));
    assert!(lines[0].starts_with(gpu["name"].as_str().unwrap()));
    assert_eq!(table(&lines, "Heap").len(), gpu["heaps"].as_array().unwrap().len());
    let vertex_buffer = format!("Vertex buffer {} AUTO", gpu["uses"][0]["memoryType"]);
    assert_eq!(table(&lines, "Use")[0], vertex_buffer);
}

#[test]
fn host_visible_memory_is_measured_on_request() {
    assert_eq!(first_gpu(&["--json"])["memoryTypes"][0].get("measured"), None);
    let gpu = first_gpu(&["--json", "--measure"]);
    let mut types = gpu["memoryTypes"].as_array().unwrap().iter();
    let measured =
        &types.find(|memory_type| has_flag(memory_type, "HOST_VISIBLE")).unwrap()["measured"];
    for figure in
        ["blockNanoseconds", "allocationNanoseconds", "writeBytesPerSecond", "readBytesPerSecond"]
    {
        assert!(measured[figure].as_u64().unwrap() > 0, "{figure}");
    }
}

#[test]
fn without_a_driver_it_says_what_to_install() {
    let no_driver = file("");
    let output = tool()
        .arg("info")
        .envs(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, no_driver.path())))
        .env_remove("VK_ADD_DRIVER_FILES")
        .output();
    assert_refused(output.unwrap(), "Install the");
}

#[test]
fn it_leaves_the_dumps_of_other_programs_alone() {
    let folder = tempfile::tempdir().unwrap();
    let output = tool().arg("info").env("VMA_RS_DUMP", folder.path().join("game")).output();
    assert!(output.unwrap().status.success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
