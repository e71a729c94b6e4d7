# Applies FRIT_SANITIZE to everything that is built. LLVM's archives and the generated kernels stay as they are.

if(NOT FRIT_SANITIZE)
  return()
elseif(FRIT_SANITIZE STREQUAL address)
  # The check of `function` reads the bytes in front of an entry point, which a generated kernel does not have.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
  set(FRIT_COVERAGE -fsanitize=fuzzer-no-link)
elseif(FRIT_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "FRIT_SANITIZE is address or thread, not '${FRIT_SANITIZE}'")
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
add_compile_options(${sanitizers})
add_link_options(${sanitizers})
