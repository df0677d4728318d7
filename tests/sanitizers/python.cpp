// Python with the sanitizer's runtime in it, which our libraries need of whatever loads them.

extern "C" int Py_BytesMain(int argc, char** argv);

/// Python does not free what it holds at exit.
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier)
extern "C" [[gnu::visibility("default")]] int __lsan_is_turned_off() {
  return 1;
}

int main(int argc, char** argv) {
  return Py_BytesMain(argc, argv);
}
