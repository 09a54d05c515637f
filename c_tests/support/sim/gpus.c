// The heaps, memory types and limits of real GPUs.
//
// Each entry names its source. Those from gpuinfo-vulkan-reports-mirror come from the Vulkan
// Hardware Database (vulkan.gpuinfo.org, by Sascha Willems and its contributors), under CC BY 4.0.
#include "../check.h"
#include "../sim.h"

#include <string.h>

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    LAZY = VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT,
    PROTECTED = VK_MEMORY_PROPERTY_PROTECTED_BIT,
    AMD = VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD,
    LOCAL_HEAP = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT,
    MULTI_INSTANCE = VK_MEMORY_HEAP_MULTI_INSTANCE_BIT,
};

#define DISCRETE VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
#define INTEGRATED VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU

// Heaps are {size, flags}; types are {flags, heap}.
// clang-format off
const SimGpu SIM_GPUS[] = {
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/9700.json
    {"nvidia-gtx1650", "GeForce GTX 1650", DISCRETE,
     3, {{4154458112, LOCAL_HEAP}, {8510644224, 0}, {257949696, LOCAL_HEAP}},
     5, {{0, 1}, {LOCAL, 0}, {COHERENT, 1}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 2}},
     .granularity = 1024, .atom_size = 64,
     .max_allocation_count = 4096, .max_allocation_size = 4292870144},
    // maxious/Aule-Attention:vulkaninfo.txt
    {"nvidia-rtx5080-rebar", "NVIDIA GeForce RTX 5080", DISCRETE,
     2, {{17094934528, LOCAL_HEAP}, {72203271168, 0}},
     5, {{0, 1}, {LOCAL, 0}, {COHERENT, 1}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 0}},
     .granularity = 1024, .atom_size = 64,
     .max_allocation_count = 4294967295, .max_allocation_size = 4292870144},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/1706.json
    {"nvidia-gtx760", "GeForce GTX 760", DISCRETE,
     2, {{2087387136, LOCAL_HEAP}, {25127026688, 0}},
     11, {{0, 1}, {0, 1}, {0, 1}, {0, 1}, {0, 1}, {0, 1}, {0, 1}, {LOCAL, 0}, {LOCAL, 0},
        {COHERENT, 1}, {COHERENT | CACHED, 1}},
     .granularity = 65536, .atom_size = 64,
     .max_allocation_count = 4096, .max_allocation_size = 0},
    // GPUOpen-LibrariesAndSDKs/VulkanMemoryAllocator:tools/GpuMemDumpVis/Sample.json
    {"amd-rx6600xt-rebar", "AMD Radeon RX 6600 XT", DISCRETE,
     2, {{16862150656, 0}, {8573157376, LOCAL_HEAP | MULTI_INSTANCE}},
     8, {{LOCAL, 1}, {COHERENT, 0}, {LOCAL | COHERENT, 1}, {COHERENT | CACHED, 0}, {LOCAL | AMD, 1},
        {COHERENT | AMD, 0}, {LOCAL | COHERENT | AMD, 1}, {COHERENT | CACHED | AMD, 0}},
     .granularity = 1, .atom_size = 128,
     .max_allocation_count = 4096, .max_allocation_size = 0},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/10000.json
    {"amd-navi10-radv", "AMD RADV NAVI10 (ACO)", DISCRETE,
     3, {{8321499136, LOCAL_HEAP}, {8573157376, 0}, {268435456, LOCAL_HEAP}},
     8, {{LOCAL, 0}, {COHERENT, 1}, {LOCAL | COHERENT, 2}, {COHERENT | CACHED, 1}, {LOCAL | AMD, 0},
        {COHERENT | AMD, 1}, {LOCAL | COHERENT | AMD, 2}, {COHERENT | CACHED | AMD, 1}},
     .granularity = 64, .atom_size = 64,
     .max_allocation_count = 4294967295, .max_allocation_size = 4294967292},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/19786.json
    {"amd-apu-windows", "AMD Radeon(TM) Graphics", INTEGRATED,
     3, {{268435456, LOCAL_HEAP | MULTI_INSTANCE}, {16570646528, 0},
        {268435456, LOCAL_HEAP | MULTI_INSTANCE}},
     16, {{LOCAL, 0}, {COHERENT, 1}, {LOCAL | COHERENT, 2}, {COHERENT | CACHED, 1},
        {LOCAL | AMD, 0}, {COHERENT | AMD, 1}, {LOCAL | COHERENT | AMD, 2},
        {COHERENT | CACHED | AMD, 1}, {LOCAL, 0}, {COHERENT, 1}, {LOCAL | COHERENT, 2},
        {COHERENT | CACHED, 1}, {LOCAL | AMD, 0}, {COHERENT | AMD, 1}, {LOCAL | COHERENT | AMD, 2},
        {COHERENT | CACHED | AMD, 1}},
     .granularity = 1, .atom_size = 128,
     .max_allocation_count = 4096, .max_allocation_size = 2147483648},
    // maxious/Aule-Attention:vulkaninfo.txt
    {"amd-apu-radv", "AMD Ryzen 7 9800X3D 8-Core Processor (RADV RAPHAEL_MENDOCINO)", INTEGRATED,
     2, {{16760995840, 0}, {33521999872, LOCAL_HEAP}},
     11, {{LOCAL, 1}, {LOCAL, 1}, {COHERENT, 0}, {LOCAL | COHERENT, 1}, {LOCAL | COHERENT, 1},
        {COHERENT | CACHED, 0}, {COHERENT | CACHED, 0}, {LOCAL | AMD, 1}, {COHERENT | AMD, 0},
        {LOCAL | COHERENT | AMD, 1}, {COHERENT | CACHED | AMD, 0}},
     .granularity = 1, .atom_size = 64,
     .max_allocation_count = 4294967295, .max_allocation_size = 4294967292},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/10209.json
    {"intel-hd530", "Intel(R) HD Graphics 530", INTEGRATED,
     1, {{17018888192, LOCAL_HEAP}},
     3, {{LOCAL | COHERENT, 0}, {LOCAL | COHERENT | CACHED, 0}, {LOCAL, 0}},
     .granularity = 1, .atom_size = 1,
     .max_allocation_count = 4155002, .max_allocation_size = 17018888192},
    // maxious/Aule-Attention:vulkaninfo.txt
    {"intel-arc-b60", "Intel(R) Arc(tm) Pro B60 Graphics (BMG G21)", DISCRETE,
     2, {{25669140480, LOCAL_HEAP}, {72203271168, 0}},
     7, {{LOCAL, 0}, {LOCAL, 0}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 0}, {LOCAL, 0},
        {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 0}},
     .granularity = 1, .atom_size = 64,
     .max_allocation_count = 4294967295, .max_allocation_size = 72203271168},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/15037.json
    {"adreno-610", "Adreno (TM) 610", INTEGRATED,
     2, {{3781029888, LOCAL_HEAP}, {268435456, LOCAL_HEAP}},
     6, {{LOCAL, 0}, {LOCAL | CACHED, 0}, {LOCAL | COHERENT | CACHED, 0}, {LOCAL, 0},
        {LOCAL | COHERENT, 0}, {LOCAL | PROTECTED, 1}},
     .granularity = 1, .atom_size = 1,
     .max_allocation_count = 4096, .max_allocation_size = 1073741824},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/12030.json
    {"mali-g76", "Mali-G76 MC4", INTEGRATED,
     1, {{5902512128, LOCAL_HEAP}},
     3, {{LOCAL | COHERENT, 0}, {LOCAL | CACHED, 0}, {LOCAL | LAZY, 0}},
     .granularity = 4096, .atom_size = 64,
     .max_allocation_count = 4294967295, .max_allocation_size = 5902512128},
    // coghex/synarchy:vulkaninfo.txt
    {"apple-m3-max", "Apple M3 Max", INTEGRATED,
     1, {{68719476736, LOCAL_HEAP}},
     3, {{LOCAL, 0}, {LOCAL | COHERENT | CACHED, 0}, {LOCAL | LAZY, 0}},
     .granularity = 16, .atom_size = 16,
     .max_allocation_count = 1073741824, .max_allocation_size = 41747087360},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/12304.json
    {"rpi-v3dv", "V3D 4.2", INTEGRATED,
     1, {{6144451584, LOCAL_HEAP}},
     1, {{LOCAL | COHERENT, 0}},
     .granularity = 256, .atom_size = 256,
     .max_allocation_count = 451534, .max_allocation_size = 1073741824},
    // kainino0x/gpuinfo-vulkan-reports-mirror:reports/16994.json
    {"powervr-ge8320", "PowerVR Rogue GE8320", INTEGRATED,
     1, {{3989381120, LOCAL_HEAP}},
     3, {{LOCAL, 0}, {LOCAL | COHERENT, 0}, {LOCAL | CACHED, 0}},
     .granularity = 1, .atom_size = 1,
     .max_allocation_count = 4294967295, .max_allocation_size = 0},
    // measured, driver 580.178.04
    {"nvidia-h100", "NVIDIA H100 80GB HBM3", DISCRETE,
     2, {{85520809984, LOCAL_HEAP}, {101346299904, 0}},
     5, {{0, 1}, {LOCAL, 0}, {COHERENT, 1}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 0}},
     .granularity = 1024, .atom_size = 64,
     .max_allocation_count = 4294967295, .max_allocation_size = 4292870144},
};
// clang-format on

const size_t SIM_GPU_COUNT = COUNT_OF(SIM_GPUS);

SimGpu sim_gpu(const char* id) {
    for (size_t i = 0; i < SIM_GPU_COUNT; ++i) {
        if (strcmp(SIM_GPUS[i].id, id) == 0) {
            return SIM_GPUS[i];
        }
    }
    FAIL("no GPU is called %s", id);
}

SimGpu sim_gpu_with_one_type(VkDeviceSize heap_size, VkMemoryPropertyFlags flags) {
    return (SimGpu){
        .id = "custom",
        .name = "Simulated GPU",
        .type = DISCRETE,
        .heap_count = 1,
        .heaps = {{heap_size, LOCAL_HEAP}},
        .type_count = 1,
        .types = {{flags, 0}},
        .granularity = 1,
        .atom_size = 1,
        .max_allocation_count = UINT32_MAX,
    };
}
