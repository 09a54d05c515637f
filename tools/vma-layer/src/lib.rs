//! A Vulkan layer that records what a program does with memory. docs/recording.md is its manual.
//!
//! ```text
//! program's threads:  calls ──> recorder's queue
//! recorder's thread:            recorder's queue ──> trace_file
//! ```
//!
//! `instance` and `device` insert the layer into the loader's chains of calls. Every call is passed
//! on with its arguments unchanged, and returns what the next layer or the driver returned.
//!
//! # Safety
//! The `extern` functions are called by the loader, with arguments that are valid by Vulkan's
//! rules. That is the "Vulkan's rules" which the safety comments cite.

mod calls;
mod describe;
mod device;
mod gpu;
mod instance;
mod loader;
mod process;
mod recorder;
mod trace_file;

use ash::vk;

/// The version of the loader's interface that introduced the function below.
const INTERFACE_VERSION: u32 = 2;

/// The one exported function, through which the loader finds all others.
#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
extern "system" fn negotiate(interface: &mut loader::Interface) -> vk::Result {
    if interface.version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    interface.version = INTERFACE_VERSION;
    interface.get_instance_proc_addr = Some(instance::get_proc_addr);
    interface.get_device_proc_addr = Some(device::get_proc_addr);
    interface.get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}
