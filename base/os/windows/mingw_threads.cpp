// MinGW frees a thread's thread_local objects before it destroys them. It does so in the destructor of a
// pthread key, and those run in the order in which the keys were made. So this one is made first.

#include <pthread.h>

#include <memory>

namespace {

struct Pending {
  void (*destroy)(void*);
  void* object;
  Pending* earlier;
};

pthread_key_t key;

void destroy_all(void* latest) {
  for (std::unique_ptr<Pending> each(static_cast<Pending*>(latest)); each; each.reset(each->earlier))
    each->destroy(each->object);
}

[[gnu::constructor(101)]] void make_key() {
  ::pthread_key_create(&key, destroy_all);
}

}  // namespace

// NOLINTNEXTLINE(*-reserved-identifier): the compiler calls it by this name.
extern "C" int __cxa_thread_atexit(void (*destroy)(void*), void* object, void* /*library*/) {
  return ::pthread_setspecific(
      key, new Pending{destroy, object, static_cast<Pending*>(::pthread_getspecific(key))});
}
