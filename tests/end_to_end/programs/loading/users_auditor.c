// An auditor of the user's own, which makes "the-driver" a name of libcuda.so.1.

#include <stdint.h>
#include <string.h>

unsigned la_version(unsigned version) {
  return version;
}

const char* la_objsearch(const char* name, uintptr_t* cookie, unsigned source) {
  (void)cookie;
  (void)source;
  return strcmp(name, "the-driver") == 0 ? "libcuda.so.1" : name;
}
