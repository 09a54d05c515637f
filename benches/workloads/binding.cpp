// Binding resources to existing allocations, and aliasing them. Vulkan binds a resource only
// once, so on a real driver each row includes the creation and destruction of one. The null
// driver's resources have no state, and there the call is timed alone.
#include "harness/churn.hpp"
#include "harness/driver_alone.hpp"

namespace bench {
namespace {

/// Takes the two functions of one kind of resource.
template <class Calls, class Subject, class Bind, class Alias>
void measureBinds(Run& run, const std::string& kind, typename Subject::Request request, Bind bind,
                  Alias alias) {
    Allocator allocator(run.gpu);
    Subject subject(allocator, {}, automatic(VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT));
    const auto owner = subject.make(request);
    const VmaAllocation memory = owner.allocation;
    const Calls driver{run.gpu};
    const auto info = Calls::info(request);

    using Handle = typename Calls::Handle;
    const auto created = [&] {
        Handle resource;
        check(driver.create(run.gpu.device, &info, nullptr, &resource));
        return resource;
    };
    const Handle reusable = created();
    const auto unbound = [&] { return run.real() ? created() : reusable; };
    const auto row = [&](const std::string& function, auto make) {
        const std::string label = "`" + function + "`";
        if (run.real()) {
            run.timeCall(label, kLevel, 20'000,
                         [&] { driver.destroy(run.gpu.device, make(), nullptr); });
        } else {
            run.timeCall(label, kTwice, kShortCalls, make);
        }
    };
    row("vmaBind" + kind + "Memory", [&] {
        const Handle resource = unbound();
        check(bind(allocator, memory, resource));
        return resource;
    });
    row("vmaCreateAliasing" + kind, [&] {
        Handle resource;
        check(alias(allocator, memory, &info, &resource));
        return resource;
    });
    driver.destroy(run.gpu.device, reusable, nullptr);
    subject.release(owner);
}

const Registration registration([] {
    add("bind-buffers", "calls", Drivers::Both, [](Run& run) {
        measureBinds<BufferCalls, Buffers>(run, "Buffer", 64 * KiB, vmaBindBufferMemory,
                                           vmaCreateAliasingBuffer);
    });
    add("bind-images", "calls", Drivers::Both, [](Run& run) {
        measureBinds<ImageCalls, Images>(run, "Image", {256, 256}, vmaBindImageMemory,
                                         vmaCreateAliasingImage);
    });
});

} // namespace
} // namespace bench
