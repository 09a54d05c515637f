// An engine that uses the allocator beside what engines usually have: the maths library, the C++
// runtime, stb and Dear ImGui. Each of them must work as it does without the allocator.

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <stb_image_resize.h>
#include <stdexcept>
#include <vector>
#include <vk_mem_alloc.h>
#ifdef WITH_IMGUI
#include <imgui.h>
#endif

#define REQUIRE(condition) ((condition) ? void() : throw std::logic_error(#condition))

// Hides a value from the compiler, which then has to call the library function that takes it.
template <typename T>
static T unknown(T value) {
    const volatile T hidden = value;
    return hidden;
}

// Rust's runtime has functions of all these names.
static void use_maths() {
    REQUIRE(fmodf(unknown(7.5f), 2) == 1.5f);
    REQUIRE(fma(unknown(2.0), 3, 4) == 10);
    REQUIRE(fabs(cbrt(unknown(27.0)) - 3) < 1e-12);
#ifdef __SIZEOF_INT128__
    const __int128 large = unknown(static_cast<__int128>(3) << 100);
    REQUIRE(large / unknown<__int128>(3) == static_cast<__int128>(1) << 100);
#endif

    // Rust's does not set errno.
    errno = 0;
    REQUIRE(std::isnan(sqrt(unknown(-1.0))) && errno == EDOM);
}

static void use_exceptions() {
    try {
        static_cast<void>(std::vector<int>().at(0));
    } catch (const std::out_of_range&) {
        return;
    }
    throw std::logic_error("nothing was thrown");
}

// Returns the size of the result.
static size_t shrink_texture() {
    const std::vector<unsigned char> grey(16 * 16, 100);
    std::vector<unsigned char> small(8 * 8);
    REQUIRE(stbir_resize_uint8(grey.data(), 16, 16, 0, small.data(), 8, 8, 0, 1));
    REQUIRE(small == std::vector<unsigned char>(8 * 8, 100));
    return small.size();
}

#ifdef WITH_IMGUI
// Returns the size of the frame's vertices.
static size_t draw_interface() {
    ImGui::CreateContext();
    ImGuiIO& io = ImGui::GetIO();
    io.IniFilename = nullptr;
    io.DisplaySize = {640, 480};
    io.Fonts->Build();

    // The conversion is where Dear ImGui calls fmodf.
    ImVec4 colour{0, 0, 0, 1};
    ImGui::ColorConvertHSVtoRGB(1.5f, 1, 1, colour.x, colour.y, colour.z);
    REQUIRE(colour.x == 0 && colour.y == 1 && colour.z == 1);

    ImGui::NewFrame();
    ImGui::GetForegroundDrawList()->AddText({10, 10}, ImColor(colour), "Memory");
    ImGui::Render();
    const int vertices = ImGui::GetDrawData()->TotalVtxCount;
    ImGui::DestroyContext();
    REQUIRE(vertices == 4 * 6); // A rectangle for each letter.
    return vertices * sizeof(ImDrawVert);
}
#endif

// Fills a virtual block of that size, which must then refuse more.
static void allocate(size_t size) {
    VmaVirtualBlockCreateInfo block_info{};
    block_info.size = size;
    VmaVirtualBlock block;
    REQUIRE(vmaCreateVirtualBlock(&block_info, &block) == VK_SUCCESS);

    VmaVirtualAllocationCreateInfo info{};
    info.size = size;
    VmaVirtualAllocation first, second;
    REQUIRE(vmaVirtualAllocate(block, &info, &first, nullptr) == VK_SUCCESS);
    REQUIRE(vmaVirtualAllocate(block, &info, &second, nullptr) == VK_ERROR_OUT_OF_DEVICE_MEMORY);
    vmaVirtualFree(block, first);
    vmaDestroyVirtualBlock(block);
}

extern "C" int run_engine() try {
    use_maths();
    use_exceptions();
    allocate(shrink_texture());
#ifdef WITH_IMGUI
    allocate(draw_interface());
#endif
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "failed: %s\n", error.what());
    return 1;
}
