// External memory. The peer exports through a pool that chains the export to dedicated memory.
#include <fcntl.h>
#include <unistd.h>

#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

constexpr size_t kCalls = 20'000;
constexpr auto kOpaqueFd = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

void externalMemory(Run& run) {
    nullDriver.ownsImports = true;
    const Allocator allocator(run.gpu);
    VkBufferCreateInfo mesh = bufferInfo(MiB);
    VkImageCreateInfo texture = textureInfo(512, 512);
    VmaAllocationCreateInfo memory = deviceLocal();
    Buffer buffer;
    Image image;

#if BENCH_VMA_RS
    auto source = extension<VmaxExternalMemoryInfo>(VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO);
    source.handleType = kOpaqueFd;
    const auto createBuffer = [&] {
        check(vmaxCreateExternalBuffer(allocator, &mesh, &memory, &source, &buffer.handle,
                                       &buffer.allocation, nullptr));
    };
    const auto createImage = [&] {
        check(vmaxCreateExternalImage(allocator, &texture, &memory, &source, &image.handle,
                                      &image.allocation, nullptr));
    };
#else
    VkExportMemoryAllocateInfo exported{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr,
                                        kOpaqueFd};
    const VkExternalMemoryBufferCreateInfo externalBuffer{
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr, kOpaqueFd};
    const VkExternalMemoryImageCreateInfo externalImage{
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, nullptr, kOpaqueFd};
    mesh.pNext = &externalBuffer;
    texture.pNext = &externalImage;
    VmaPoolCreateInfo pool = Pool::info(allocator);
    pool.pMemoryAllocateNext = &exported;
    check(vmaCreatePool(allocator, &pool, &memory.pool));
    memory.flags = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    const auto createBuffer = [&] {
        check(vmaCreateBuffer(allocator, &mesh, &memory, &buffer.handle, &buffer.allocation,
                              nullptr));
    };
    const auto createImage = [&] {
        check(vmaCreateImage(allocator, &texture, &memory, &image.handle, &image.allocation,
                             nullptr));
    };
#endif

    const auto cycleBuffer = [&] {
        createBuffer();
        vmaDestroyBuffer(allocator, buffer.handle, buffer.allocation);
    };
    run.timeCall("`vmaxCreateExternalBuffer` for export, against a pool", kNoTarget, kCalls,
                 cycleBuffer);
    run.timeCall("`vmaxCreateExternalImage` for export, against a pool", kNoTarget, kCalls, [&] {
        createImage();
        vmaDestroyImage(allocator, image.handle, image.allocation);
    });

#if BENCH_VMA_RS
    createBuffer();
    run.timeCall("`vmaxExportMemoryFd`", kAlone, kCalls,
                 [&] { check(vmaxExportMemoryFd(allocator, buffer.allocation, 0, &source)); });
    vmaDestroyBuffer(allocator, buffer.handle, buffer.allocation);

    source.fd = open("/dev/null", O_RDONLY);
    run.timeCall("`vmaxCreateExternalBuffer` from a descriptor", kAlone, kCalls, cycleBuffer);
    close(source.fd);

    alignas(4096) static char pages[MiB];
    source = extension<VmaxExternalMemoryInfo>(VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO);
    source.origin = VMAX_MEMORY_ORIGIN_HOST;
    source.pHostPointer = pages;
    source.size = sizeof pages;
    run.timeCall("`vmaxCreateExternalBuffer` from host memory", kAlone, kCalls, cycleBuffer);
#else
    vmaDestroyPool(allocator, memory.pool);
#endif
}

const Registration registration([] {
    add("external-memory", "extensions", Drivers::Null, externalMemory);
});

} // namespace
} // namespace bench
