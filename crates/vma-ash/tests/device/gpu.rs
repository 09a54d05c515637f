//! A device whose test fails at any message of the validation layer or of an allocator.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use ash::{ext, khr, vk};
use vma_ash::{Allocator, AllocatorOptions, MessageKind};

type Complaints = Mutex<Vec<String>>;

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub features: vk::PhysicalDeviceFeatures,
    pub extensions: Vec<&'static CStr>,
    command_pool: vk::CommandPool,
    messenger: vk::DebugUtilsMessengerEXT,
    complaints: Arc<Complaints>,
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    complaints: *mut c_void,
) -> vk::Bool32 {
    let (data, complaints) = unsafe { (&*data, &*complaints.cast::<Complaints>()) };
    complaints.lock().unwrap().push(format!("{:?}", unsafe { data.message_as_c_str() }));
    vk::FALSE
}

impl Gpu {
    pub fn new() -> Self {
        let entry = unsafe { ash::Entry::load() }.unwrap();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let extensions = [ext::debug_utils::NAME.as_ptr()];
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let validated = unsafe { entry.create_instance(&info.enabled_layer_names(&layers), None) };
        let is_required = env::var("VMA_RS_VALIDATION").is_ok_and(|wish| wish == "require");
        assert!(validated.is_ok() || !is_required, "the validation layer is required but missing");
        let instance =
            validated.or_else(|_| unsafe { entry.create_instance(&info, None) }).unwrap();

        let complaints = Arc::<Complaints>::default();
        let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(complain))
            .user_data(Arc::as_ptr(&complaints).cast_mut().cast());
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        unsafe {
            let debug_utils = ext::debug_utils::Instance::new(&entry, &instance);
            let messenger = debug_utils.create_debug_utils_messenger(&messenger, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let features = instance.get_physical_device_features(physical);
            let offered = instance.enumerate_device_extension_properties(physical).unwrap();
            let mut extensions =
                vec![khr::external_memory_fd::NAME, ext::external_memory_host::NAME];
            extensions
                .retain(|&name| offered.iter().any(|it| it.extension_name_as_c_str() == Ok(name)));
            let names = Vec::from_iter(extensions.iter().map(|name| name.as_ptr()));
            let info = info.enabled_features(&features).enabled_extension_names(&names);
            let device = instance.create_device(physical, &info, None).unwrap();
            let queue = device.get_device_queue(0, 0);
            let command_pool = device.create_command_pool(&Default::default(), None).unwrap();
            Self {
                entry,
                instance,
                physical,
                device,
                queue,
                features,
                extensions,
                command_pool,
                messenger,
                complaints,
            }
        }
    }

    pub fn allocator(&self) -> Allocator {
        self.allocator_with(&self.entry, &self.instance, AllocatorOptions::default())
    }

    pub fn allocator_with(
        &self,
        entry: &ash::Entry,
        instance: &ash::Instance,
        mut options: AllocatorOptions,
    ) -> Allocator {
        let complaints = self.complaints.clone();
        options.api_version = vk::API_VERSION_1_1;
        options.on_message.get_or_insert(Box::new(move |kind, line| {
            if kind != MessageKind::Failure {
                complaints.lock().unwrap().push(line.into());
            }
        }));
        unsafe { Allocator::new(entry, instance, self.physical, &self.device, options) }.unwrap()
    }

    /// Submits what `record` records, and waits until the host can see its results.
    pub fn run<T>(&self, record: impl FnOnce(vk::CommandBuffer) -> T) -> T {
        let Self { device, queue, command_pool, .. } = self;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(*command_pool);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (all, host) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::HOST);
        unsafe {
            let commands = device.allocate_command_buffers(&info.command_buffer_count(1)).unwrap();
            device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            let result = record(commands[0]);
            let none = vk::DependencyFlags::empty();
            device.cmd_pipeline_barrier(commands[0], all, host, none, &[barrier], &[], &[]);
            device.end_command_buffer(commands[0]).unwrap();
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(*queue, &[submit], vk::Fence::null()).unwrap();
            device.queue_wait_idle(*queue).unwrap();
            device.free_command_buffers(*command_pool, &commands);
            result
        }
    }

    pub fn copy(&self, commands: vk::CommandBuffer, from: vk::Buffer, to: vk::Buffer, size: u64) {
        let region = vk::BufferCopy::default().size(size);
        unsafe { self.device.cmd_copy_buffer(commands, from, to, &[region]) }
    }
}

impl Drop for Gpu {
    /// The layer reports here whatever Vulkan object a test has leaked.
    fn drop(&mut self) {
        unsafe {
            self.device.destroy_command_pool(self.command_pool, None);
            self.device.destroy_device(None);
            let debug_utils = ext::debug_utils::Instance::new(&self.entry, &self.instance);
            debug_utils.destroy_debug_utils_messenger(self.messenger, None);
            self.instance.destroy_instance(None);
        }
        if !thread::panicking() {
            assert_eq!(*self.complaints.lock().unwrap(), [""; 0]);
            assert_eq!(Arc::strong_count(&self.complaints), 1, "an allocator is still alive");
        }
    }
}
