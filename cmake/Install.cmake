# Install rules, the CMake and pkg-config packages, and the release archives. Nothing installed
# holds an absolute path, so the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(shared_dir "${CMAKE_INSTALL_LIBDIR}")
if(WIN32)
    set(shared_dir "${CMAKE_INSTALL_BINDIR}")
endif()
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/VulkanMemoryAllocator")

install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN "*.h")
set(install_shared 0)
if(VMA_RS_SHARED OR VMA_RS_INSTALL_BOTH)
    set(install_shared 1)
    install(PROGRAMS "${library_dir}/${shared_name}" DESTINATION "${shared_dir}")
    foreach(name IN ITEMS ${import_name} ${link_name})
        install(FILES "${library_dir}/${name}" TYPE LIB)
    endforeach()
endif()
set(install_static 0)
if(NOT VMA_RS_SHARED OR VMA_RS_INSTALL_BOTH)
    set(install_static 1)
    install(FILES "${library_dir}/${static_name}" TYPE LIB)
endif()
install(FILES LICENSE TYPE DOC)
install(DIRECTORY examples/demo TYPE DOC)
install(FILES c_tests/support/device.c c_tests/support/device.h c_tests/support/newer_vulkan.h
    DESTINATION "${CMAKE_INSTALL_DOCDIR}/demo")

configure_package_config_file(cmake/Config.cmake.in VulkanMemoryAllocatorConfig.cmake
    INSTALL_DESTINATION "${package_dir}"
    PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR shared_dir
    NO_SET_AND_CHECK_MACRO)
# Projects ask find_package for a version of VMA, so the package answers with the one it implements.
write_basic_package_version_file(VulkanMemoryAllocatorConfigVersion.cmake
    VERSION ${VMA_RS_ABI}.0 COMPATIBILITY SameMajorVersion)
install(FILES
    "${PROJECT_BINARY_DIR}/VulkanMemoryAllocatorConfig.cmake"
    "${PROJECT_BINARY_DIR}/VulkanMemoryAllocatorConfigVersion.cmake"
    cmake/Targets.cmake
    DESTINATION "${package_dir}")

string(REPLACE "_" "-" pc_name ${base_name})
file(RELATIVE_PATH pc_include_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE pc_system_libraries)
list(JOIN pc_system_libraries " " pc_system_libraries)
set(pc_definitions "")
if(VMA_RS_ABI STREQUAL "3.3")
    set(pc_definitions " -DVMAX_ABI_3_3")
endif()
configure_file(cmake/vma-rs.pc.in ${pc_name}.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/${pc_name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    if(WIN32)
        set(CPACK_GENERATOR ZIP)
    endif()
    string(TOLOWER "${pc_name}-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}"
        CPACK_PACKAGE_FILE_NAME)

    set(CPACK_SOURCE_GENERATOR TGZ)
    set(CPACK_SOURCE_PACKAGE_FILE_NAME vma-rs-${PROJECT_VERSION}-source)
    set(CPACK_SOURCE_INSTALLED_DIRECTORIES "")
    set(CPACK_INSTALL_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/SourceArchive.cmake")
    set(CPACK_VMA_RS_SOURCE_DIR "${PROJECT_SOURCE_DIR}")
    set(CPACK_VMA_RS_CARGO "${VMA_RS_CARGO}")
    include(CPack)
endif()
