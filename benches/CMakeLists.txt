# The benchmark: a runner, and one worker program linked against each library. The target
# `vma_bench` puts them all in one folder, which runs wherever it is copied. See README.md.

if(NOT VMA_RS_PEER_INCLUDE_DIR OR NOT VMA_RS_ABI STREQUAL "3.4" OR NOT LINUX)
    message(STATUS "The benchmark needs Linux, VMA_RS_PEER_INCLUDE_DIR and VMA_RS_ABI=3.4; skipped")
    add_test(NAME bench.every_workload_runs COMMAND "${CMAKE_COMMAND}" -E echo skipped)
    set_tests_properties(bench.every_workload_runs PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
    return()
endif()

# For a second heap on a software driver.
include(../c_tests/support/device.cmake)

set(folder "${PROJECT_BINARY_DIR}/vma-bench")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${folder}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${folder}")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
# An RPATH, unlike a RUNPATH, outranks LD_LIBRARY_PATH: no installed copy can be measured by mistake.
add_link_options(-static-libstdc++ -static-libgcc LINKER:--disable-new-dtags)
# These follow the build type's flags, so that figures never depend on it.
add_compile_options(-O2 -DNDEBUG)

add_library(vma_peer SHARED peer.cpp)
target_include_directories(vma_peer SYSTEM PRIVATE "${VMA_RS_PEER_INCLUDE_DIR}")
target_link_libraries(vma_peer PRIVATE Vulkan::Headers)
target_compile_options(vma_peer PRIVATE -O3 -fno-semantic-interposition -w)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
file(GLOB runner_sources CONFIGURE_DEPENDS runner/*.cpp)
file(GLOB worker_sources CONFIGURE_DEPENDS harness/*.cpp workloads/*.cpp)
file(GLOB extension_sources CONFIGURE_DEPENDS extensions/*.cpp)

add_library(bench_common STATIC ${common_sources})
target_include_directories(bench_common PUBLIC .)

# Everything is compiled against our header, whichever library it meets at link time.
add_library(bench_worker_setup INTERFACE)
target_include_directories(bench_worker_setup INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(bench_worker_setup INTERFACE VK_NO_PROTOTYPES)
target_link_libraries(bench_worker_setup
    INTERFACE bench_common vma_rs_device Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})

# The workloads are compiled once, so both libraries meet the same machine code. Only extensions/
# is compiled for each side: there, BENCH_VMA_RS chooses between our call and its baseline.
add_library(bench_workloads OBJECT ${worker_sources})
add_library(bench_baselines OBJECT ${extension_sources})
add_library(bench_extensions OBJECT ${extension_sources})
target_compile_definitions(bench_baselines PRIVATE BENCH_VMA_RS=0)
target_compile_definitions(bench_extensions PRIVATE BENCH_VMA_RS=1)
set_source_files_properties(extensions/rust.cpp
    PROPERTIES COMPILE_DEFINITIONS BENCH_OUR_LIBRARY="$<TARGET_FILE_NAME:vma_rs_shared>")
foreach(objects IN ITEMS bench_workloads bench_baselines bench_extensions)
    target_link_libraries(${objects} PUBLIC bench_worker_setup)
endforeach()

add_executable(vma_bench ${runner_sources})
set_target_properties(vma_bench PROPERTIES OUTPUT_NAME vma-bench)
target_link_libraries(vma_bench PRIVATE bench_common)

# A program that runs the workloads against one allocator, for vma-bench to start.
function(add_worker name side library)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE bench_workloads ${side} ${library})
    add_dependencies(vma_bench ${name})
endfunction()
add_worker(worker-vma bench_baselines vma_peer)
add_worker(worker-vma-rs bench_extensions vma_rs_shared)

# The Vulkan loader comes along, since a machine may have a GPU driver and no loader.
add_custom_target(bench_libraries
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different $<TARGET_FILE:vma_rs_shared> "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${Vulkan_LIBRARY}" "${folder}/libvulkan.so.1"
    VERBATIM)
add_dependencies(bench_libraries vma_rs_shared)
add_dependencies(worker-vma-rs bench_libraries)

# The workers replay the traces with vma-tool.
add_custom_target(bench_traces
    COMMAND "${VMA_RS_CARGO}" build --locked --release --package vma-tool
        --target-dir "${VMA_RS_CARGO_TARGET_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}/traces"
    COMMAND "${CMAKE_COMMAND}" -E copy_directory traces "${folder}/traces"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
        "${VMA_RS_CARGO_TARGET_DIR}/release/vma-tool" "${folder}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
add_dependencies(vma_bench bench_traces)

# The workloads in Rust, built with one of Cargo's profiles, as the library `name`.
function(add_rust_workloads name profile)
    add_custom_target(${name}
        COMMAND "${VMA_RS_CARGO}" build --locked --profile ${profile} --package vma-bench-rust
            --target-dir "${VMA_RS_CARGO_TARGET_DIR}"
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different
            "${VMA_RS_CARGO_TARGET_DIR}/${profile}/libvma_bench_rust.so" "${folder}/lib${name}.so"
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        USES_TERMINAL VERBATIM)
    add_dependencies(${name} bench_libraries)
    add_dependencies(vma_bench ${name})
endfunction()
add_rust_workloads(bench_rust plain-release)
add_rust_workloads(bench_rust_lto release)

add_test(NAME bench.every_workload_runs COMMAND vma_bench --quick *)
add_test(NAME bench.every_workload_runs_on_a_real_driver COMMAND vma_bench --quick --real *)
set_tests_properties(bench.every_workload_runs_on_a_real_driver
    PROPERTIES SKIP_REGULAR_EXPRESSION "no device has Vulkan 1.3")

add_executable(bench_verdicts tests/verdicts.cpp runner/tables.cpp)
set_target_properties(bench_verdicts PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
target_link_libraries(bench_verdicts PRIVATE bench_common)
add_test(NAME bench.verdicts_follow_the_targets COMMAND bench_verdicts)

# VMA's figures depend on nothing of ours but the replayer, so they keep its rules from drifting.
add_test(NAME bench.replay_gives_the_known_figures_of_vma
    COMMAND "${folder}/vma-tool" replay --library $<TARGET_FILE:vma_peer>
        "${folder}/traces/minetest-zink.trace.xz")
set_tests_properties(bench.replay_gives_the_known_figures_of_vma PROPERTIES
    PASS_REGULAR_EXPRESSION "Held at the peak[^\n]* 900.03 MiB.*Held on average[^\n]* 444.17 MiB")
