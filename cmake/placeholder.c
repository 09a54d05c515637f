// What CMake builds in place of the library. Subproject.cmake says why.

int vma_rs_placeholder(void);

int vma_rs_placeholder(void) {
    return 0;
}
