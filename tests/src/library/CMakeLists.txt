foreach(function malloc calloc aligned_alloc realloc strdup free)
  target_link_options(test_src_library_exhaustion_long PRIVATE LINKER:--wrap=${function})
endforeach()
