// A library with far more static TLS than the loader keeps in reserve, as GCC's libtsan has.

static __thread __attribute__((tls_model("initial-exec"))) char storage[100000];

char* large_tls(void) {
  return storage;
}
