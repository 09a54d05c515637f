"""A Conan 2 recipe for the source tree that holds it. See docs/building.md."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, load, rmdir


class VmaRs(ConanFile):
    name = "vma-rs"
    description = "A Vulkan memory allocator with the C API of AMD's Vulkan Memory Allocator"
    license = "MIT"
    package_type = "library"
    provides = "vulkan-memory-allocator"
    # Conan replaces these two with objects of its own.
    settings: Any = "os", "arch", "compiler", "build_type"
    options: Any = {"shared": [True, False]}
    default_options = {"shared": False}

    def _root(self) -> Path:
        return Path(self.recipe_folder).parents[1]

    def set_version(self) -> None:
        manifest = load(self, self._root() / "Cargo.toml")
        self.version = re.findall(r'^version = "(.*)"', manifest, re.MULTILINE)[0]

    def export_sources(self) -> None:
        excludes = [".git", ".deps", "build", "target", "*/node_modules"]
        copy(self, "*", self._root(), self.export_sources_folder, excludes=excludes)

    def configure(self) -> None:
        self.settings.rm_safe("compiler.cppstd")
        self.settings.rm_safe("compiler.libcxx")

    def package_id(self) -> None:
        # Every configuration gets the optimised library.
        del self.info.settings.build_type

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["VMA_RS_SHARED"] = bool(self.options.get_safe("shared"))
        toolchain.cache_variables["VMA_RS_INSTALL_BOTH"] = False
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        package = Path(self.package_folder)
        copy(self, "LICENSE", self.source_folder, package / "licenses", excludes="vendor")
        # Conan writes the files through which build systems find a package.
        for folder in ["lib/cmake", "lib/pkgconfig", "share"]:
            rmdir(self, package / folder)

    def package_info(self) -> None:
        info = self.cpp_info
        info.set_property("cmake_file_name", "VulkanMemoryAllocator")
        info.set_property("cmake_target_name", "GPUOpen::VulkanMemoryAllocator")
        aliases = ["VulkanMemoryAllocator", "VulkanMemoryAllocator::Headers"]
        info.set_property("cmake_target_aliases", aliases)
        # Projects ask find_package for a version of VMA.
        info.set_property("system_package_version", "3.4.0")

        system = self.settings.get_safe("os")
        if self.options.get_safe("shared"):
            # MinGW's linker adds the ".dll" of an import library itself, and MSVC's does not.
            is_msvc = self.settings.get_safe("compiler.runtime") is not None
            info.libs = ["vma_rs.dll.lib" if is_msvc else "vma_rs"]
        else:
            info.libs = ["vma_rs"]
            system_libraries = {"Linux": ["dl", "pthread"], "Android": ["dl"], "Windows": ["kernel32"]}
            info.system_libs = system_libraries.get(system, [])
