# An overlay port that builds the source tree that holds it, in VMA's place. See docs/building.md.

get_filename_component(source_dir "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

# Debug and Release get the same optimised library, so they share Cargo's folder.
set(VCPKG_POLICY_ONLY_RELEASE_CRT enabled)
vcpkg_cmake_configure(SOURCE_PATH "${source_dir}"
    OPTIONS -DVMA_RS_INSTALL_BOTH=OFF "-DVMA_RS_CARGO_TARGET_DIR=${CURRENT_BUILDTREES_DIR}/cargo")
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(PACKAGE_NAME VulkanMemoryAllocator CONFIG_PATH lib/cmake/VulkanMemoryAllocator)

# pkg-config's file is relative to its own folder, and the headers are installed only once.
if(NOT VCPKG_BUILD_TYPE)
    vcpkg_replace_string("${CURRENT_PACKAGES_DIR}/debug/lib/pkgconfig/vma-rs.pc" /include /../include)
endif()
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share"
    "${CURRENT_PACKAGES_DIR}/share/doc")
vcpkg_install_copyright(FILE_LIST "${source_dir}/LICENSE")
