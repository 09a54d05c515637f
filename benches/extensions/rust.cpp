// Buffer churn in a Rust program, whose code is in benches/rust. Our side goes through vma-ash, and
// the baseline through our own C API or through gpu-allocator.
#include <dlfcn.h>

#include "harness/affinity.hpp"
#include "harness/subjects.hpp"
#include "harness/workload.hpp"

namespace bench {
namespace {

struct Step {
    uint32_t victim;
    uint32_t size;
};

struct Job {
    PFN_vkGetInstanceProcAddr getInstanceProcAddr;
    VkInstance instance;
    VkPhysicalDevice physicalDevice;
    VkDevice device;
    uint32_t apiVersion;
    VkBufferUsageFlags usage;
    size_t threads;
    size_t live;
    const Step* script;
    size_t scriptLength;
};

struct CApi {
    VmaAllocator allocator;
    const VmaAllocationCreateInfo* options;
    decltype(&vmaCreateBuffer) createBuffer;
    decltype(&vmaDestroyBuffer) destroyBuffer;
};

enum class Baseline { CApi, GpuAllocator };

/// The libraries lie beside the worker, where its search path leads.
template <class Function>
Function* load(const char* library, const char* name) {
    void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void* const function = handle == nullptr ? nullptr : dlsym(handle, name);
    expect(function != nullptr, (std::string(library) + " does not supply " + name).c_str());
    return reinterpret_cast<Function*>(function);
}

double churnCApi(const char* program, const Job& job, const Gpu& gpu) {
    const char* const ours = BENCH_OUR_LIBRARY;
    const VmaAllocationCreateInfo options = automatic();
    const CApi api{createAllocator(gpu, {}, nullptr,
                                   load<decltype(vmaCreateAllocator)>(ours, "vmaCreateAllocator")),
                   &options, load<decltype(vmaCreateBuffer)>(ours, "vmaCreateBuffer"),
                   load<decltype(vmaDestroyBuffer)>(ours, "vmaDestroyBuffer")};
    const double time = load<double(const Job*, const CApi*)>(program, "churn_c_api")(&job, &api);
    load<decltype(vmaDestroyAllocator)>(ours, "vmaDestroyAllocator")(api.allocator);
    return time;
}

void churn(Run& run, Baseline baseline, size_t threads, size_t nominalSteps) {
    const size_t live = run.count(5000) / threads;
    const Sizes sizes{run.sizes({256, MiB})};
    std::vector<Step> script(live + 2 * run.repeats(nominalSteps));
    for (Step& step : script) {
        step = {run.random.below(live), sizes.draw(run.random)};
    }
    const Gpu& gpu = run.gpu;
    const Job job{gpu.getInstanceProcAddr,
                  gpu.instance,
                  gpu.physicalDevice,
                  gpu.device,
                  Gpu::kApiVersion,
                  kMeshUsage,
                  threads,
                  live,
                  script.data(),
                  script.size()};
    const bool isC = baseline == Baseline::CApi;
    if (threads > 1) {
        useCores(allowedCores());
    }

    for (const auto& [program, build] : {std::pair{"libbench_rust.so", "as Cargo builds it"},
                                         std::pair{"libbench_rust_lto.so", "with LTO"}}) {
        const char* const contender = BENCH_VMA_RS ? "churn_vma_ash" : "churn_gpu_allocator";
        const double time = isC && !BENCH_VMA_RS
                                ? churnCApi(program, job, gpu)
                                : load<double(const Job*)>(program, contender)(&job);
        run.reportTime("`vma-ash` " + std::string(build) + ", " + countText(live * threads) +
                           " buffers" + (threads > 1 ? " on two threads" : "") + ", against " +
                           (isC ? "our C API" : "`gpu-allocator`"),
                       isC ? kLevel : faster(10), time);
    }
}

const Registration registration([] {
    add("rust-against-c", "rust", Drivers::Null,
        [](Run& run) { churn(run, Baseline::CApi, 1, 400'000); });
    add("rust-threads-against-c", "rust", Drivers::Null,
        [](Run& run) { churn(run, Baseline::CApi, 2, 400'000); });
    add("rust-against-gpu-allocator", "rust", Drivers::Null,
        [](Run& run) { churn(run, Baseline::GpuAllocator, 1, 20'000); });
});

} // namespace
} // namespace bench
