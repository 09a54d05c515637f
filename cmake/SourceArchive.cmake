# Fills the source archive, when CPack runs this for the target `package_source`. The archive holds
# the files that git tracks and the crates that the library needs, so it builds with no network.

# CPack runs the same scripts for the binary archive.
if(CPACK_INSTALL_CMAKE_PROJECTS)
    return()
endif()
cmake_policy(VERSION 3.22...4.0)
set(archive_dir "${CMAKE_INSTALL_PREFIX}")

# Runs the remaining arguments as a command in `directory`, and sets `result` to what it prints.
function(run result directory)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${directory}" OUTPUT_VARIABLE output
        ERROR_VARIABLE errors RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        list(JOIN ARGN " " command)
        message(FATAL_ERROR "The source archive is made from a git checkout, with a network or a full "
            "Cargo cache. `${command}` failed: ${status}\n${errors}")
    endif()
    set(${result} "${output}" PARENT_SCOPE)
endfunction()

# Cargo reads the manifest of every crate in Cargo.lock, even of those that only the tools and the
# tests use. This reduces such a crate to its manifest and to source files that say so.
function(reduce_to_manifest crate_dir)
    file(GLOB_RECURSE files RELATIVE "${crate_dir}" "${crate_dir}/*")
    list(REMOVE_ITEM files Cargo.toml .cargo-checksum.json)
    foreach(file IN LISTS files)
        if(file MATCHES "\\.rs$")
            file(WRITE "${crate_dir}/${file}" "compile_error!(\"vendor/ holds only the library's own "
                "crates. Delete .cargo/config.toml, and Cargo will download this one.\");\n")
        else()
            file(REMOVE "${crate_dir}/${file}")
        endif()
    endforeach()
endfunction()

run(tracked "${CPACK_VMA_RS_SOURCE_DIR}" git -c core.quotePath=false ls-files --error-unmatch .)
string(REGEX MATCHALL "[^\n]+" tracked "${tracked}")
foreach(file IN LISTS tracked)
    cmake_path(GET file PARENT_PATH directory)
    file(COPY "${CPACK_VMA_RS_SOURCE_DIR}/${file}" DESTINATION "${archive_dir}/${directory}")
endforeach()

run(needed "${archive_dir}" "${CPACK_VMA_RS_CARGO}" tree --locked --package vma-rs --all-features
    --target all --edges normal,build --prefix none)
run(config "${archive_dir}" "${CPACK_VMA_RS_CARGO}" vendor --locked --versioned-dirs vendor)
file(APPEND "${archive_dir}/.cargo/config.toml" "${config}")

# Each line of the tree begins "NAME vVERSION", and each folder is called "NAME-VERSION".
string(REGEX MATCHALL "[^ \n]+ v[^ \r\n]+" needed "${needed}")
list(TRANSFORM needed REPLACE " v" "-")
file(GLOB crates RELATIVE "${archive_dir}/vendor" "${archive_dir}/vendor/*")
foreach(crate IN LISTS crates)
    set(crate_dir "${archive_dir}/vendor/${crate}")
    if(NOT crate IN_LIST needed)
        reduce_to_manifest("${crate_dir}")
    endif()
    # Checksums of single files would also fail in a project whose version control changes line
    # endings or ignores some of the files.
    file(READ "${crate_dir}/.cargo-checksum.json" checksums)
    string(JSON checksums SET "${checksums}" files "{}")
    file(WRITE "${crate_dir}/.cargo-checksum.json" "${checksums}")
endforeach()
