//! Buffer churn in a Rust program: through vma-ash, through our C API, and through gpu-allocator.
//!
//! All three run in the same loop. benches/extensions/rust.cpp draws the script, and calls this.

use std::ffi::c_void;
use std::sync::{Barrier, Mutex};
use std::time::Instant;
use std::{ptr, slice, thread};

use ash::vk;
use gpu_allocator::vulkan as traverse;
use vma_ash::{AllocationOptions, Allocator, AllocatorOptions};

/// The C++ side has the same structs.
#[repr(C)]
pub struct Job {
    get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    instance: vk::Instance,
    physical_device: vk::PhysicalDevice,
    device: vk::Device,
    api_version: u32,
    usage: vk::BufferUsageFlags,
    threads: usize,
    live: usize,
    /// The first `live` fill a thread's set. Of the rest, half warm up and half are timed.
    script: *const Step,
    script_length: usize,
}

#[repr(C)]
struct Step {
    victim: u32,
    size: u32,
}

type Handle = *mut c_void;

#[repr(C)]
pub struct CApi {
    allocator: Handle,
    options: *const c_void,
    create_buffer: unsafe extern "C" fn(
        Handle,
        &vk::BufferCreateInfo,
        *const c_void,
        &mut vk::Buffer,
        &mut Handle,
        *mut c_void,
    ) -> vk::Result,
    destroy_buffer: unsafe extern "C" fn(Handle, vk::Buffer, Handle),
}

// SAFETY: any thread may use the allocator, and the options are only read.
unsafe impl Sync for CApi {}

impl Job {
    unsafe fn load(&self) -> (ash::Entry, ash::Instance, ash::Device) {
        let loader = ash::StaticFn { get_instance_proc_addr: self.get_instance_proc_addr };
        // SAFETY: the caller vouches for the handles.
        unsafe {
            let instance = ash::Instance::load(&loader, self.instance);
            let device = ash::Device::load(instance.fp_v1_0(), self.device);
            (ash::Entry::from_static_fn(loader), instance, device)
        }
    }

    /// Returns the nanoseconds of wall time for a step, over all threads.
    unsafe fn churn<T>(
        &self,
        make: impl Fn(&vk::BufferCreateInfo) -> T + Sync,
        release: impl Fn(T) + Sync,
    ) -> f64 {
        // SAFETY: the caller vouches for the script.
        let script = unsafe { slice::from_raw_parts(self.script, self.script_length) };
        let (fill, rest) = script.split_at(self.live);
        let (warm_up, timed) = rest.split_at(rest.len() / 2);
        let (usage, start_line) = (self.usage, Barrier::new(self.threads));
        let work = || {
            let mut info = vk::BufferCreateInfo::default().usage(usage);
            let mut items =
                Vec::from_iter(fill.iter().map(|step| Some(make(&info.size(step.size.into())))));
            let mut play = |steps: &[Step]| {
                for step in steps {
                    let slot = &mut items[step.victim as usize];
                    slot.take().map(&release);
                    info.size = step.size.into();
                    *slot = Some(make(&info));
                }
            };
            play(warm_up);
            start_line.wait();
            let start = Instant::now();
            play(timed);
            let end = Instant::now();
            items.into_iter().flatten().for_each(&release);
            (start, end)
        };
        let (start, end) = thread::scope(|scope| {
            let others = Vec::from_iter((1..self.threads).map(|_| scope.spawn(work)));
            let spans = others.into_iter().map(|other| other.join().unwrap());
            spans.fold(work(), |all, one| (all.0.min(one.0), all.1.max(one.1)))
        });
        (end - start).as_nanos() as f64 / (timed.len() * self.threads) as f64
    }
}

/// # Safety
/// The job's handles and script are valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn churn_vma_ash(job: &Job) -> f64 {
    let options = AllocatorOptions { api_version: job.api_version, ..Default::default() };
    // SAFETY: passed on to the caller.
    unsafe {
        let (entry, instance, device) = job.load();
        let allocator =
            Allocator::new(&entry, &instance, job.physical_device, &device, options).unwrap();
        // A program's options are seldom a constant that the compiler can fold into the fast path.
        let options = std::hint::black_box(&AllocationOptions::DEVICE);
        job.churn(|info| allocator.create_buffer(info, options).unwrap(), drop)
    }
}

/// # Safety
/// That of [`churn_vma_ash`], and `api` is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn churn_c_api(job: &Job, api: &CApi) -> f64 {
    // SAFETY: passed on to the caller.
    unsafe {
        let make = |info: &vk::BufferCreateInfo| {
            let (api, mut buffer, mut memory) = (api, vk::Buffer::null(), ptr::null_mut());
            (api.create_buffer)(
                api.allocator,
                info,
                api.options,
                &mut buffer,
                &mut memory,
                ptr::null_mut(),
            )
            .result()
            .unwrap();
            (buffer, memory)
        };
        job.churn(make, |(buffer, memory)| {
            let api: &CApi = api;
            (api.destroy_buffer)(api.allocator, buffer, memory)
        })
    }
}

/// gpu-allocator has no lock of its own, so it is used as its users do, behind a mutex.
///
/// # Safety
/// That of [`churn_vma_ash`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn churn_gpu_allocator(job: &Job) -> f64 {
    // SAFETY: passed on to the caller.
    unsafe {
        let (_, instance, device) = job.load();
        let allocator = traverse::Allocator::new(&traverse::AllocatorCreateDesc {
            instance,
            device: device.clone(),
            physical_device: job.physical_device,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: Default::default(),
        });
        let allocator = Mutex::new(allocator.unwrap());
        let make = |info: &vk::BufferCreateInfo| {
            let buffer = device.create_buffer(info, None).unwrap();
            let request = traverse::AllocationCreateDesc {
                name: "",
                requirements: device.get_buffer_memory_requirements(buffer),
                location: gpu_allocator::MemoryLocation::GpuOnly,
                linear: true,
                allocation_scheme: traverse::AllocationScheme::GpuAllocatorManaged,
            };
            let memory = allocator.lock().unwrap().allocate(&request).unwrap();
            device.bind_buffer_memory(buffer, memory.memory(), memory.offset()).unwrap();
            (buffer, memory)
        };
        job.churn(make, |(buffer, memory)| {
            device.destroy_buffer(buffer, None);
            allocator.lock().unwrap().free(memory).unwrap();
        })
    }
}
