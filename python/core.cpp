// lockstep._core; lockstep/_core.pyi has its types. pybind11 is slow to compile, so only this file sees it.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>

#include "base/error.h"
#include "python/browser.h"
#include "report/json.h"

namespace lockstep::python {
namespace {

namespace py = pybind11;
using namespace std::chrono_literals;

/// For use without the GIL: lets Python run its signal handlers, so that Ctrl-C ends a long call.
void check_signals() {
  thread_local std::chrono::steady_clock::time_point last;
  const auto now = std::chrono::steady_clock::now();
  if (now - last < 50ms) return;
  last = now;
  const py::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

std::unique_ptr<Browser> open(const std::string& path, const std::string& policy) {
  const py::gil_scoped_release unlocked;
  return std::make_unique<Browser>(path, policy, check_signals);
}

std::string summary(const Browser& browser) {
  return report::to_json(trace::summarise(browser.reader(), check_signals));
}

void read(Browser& browser, size_t index, bool after, trace::ResourceId id, uint64_t offset,
          const py::bytearray& into) {
  // While it is exported, the array cannot be resized.
  const py::buffer_info buffer = py::buffer(into).request(true);
  const py::gil_scoped_release unlocked;
  browser.read(index, after, id, offset,
               {static_cast<uint8_t*>(buffer.ptr), static_cast<size_t>(buffer.size)});
}

py::bytearray host_data(Browser& browser, size_t index) {
  Bytes bytes;
  {
    const py::gil_scoped_release unlocked;
    bytes = browser.host_data(index);
  }
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's type.
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A path in the message need not be UTF-8.
    const auto message = py::reinterpret_steal<py::object>(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(py::module_::import("lockstep._errors").attr("Error").ptr(), message.ptr());
  }
}

void define(py::module_& core) {
  py::register_local_exception_translator(translate);
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Browser>(core, "Browser")
      .def(py::init(&open))
      .def("summary", &summary, unlocked)
      .def("calls", &Browser::calls, unlocked)
      .def("step_count", &Browser::step_count)
      .def("index_of", &Browser::index_of, unlocked)
      .def("frames", &Browser::frames, unlocked)
      .def("step", &Browser::step, unlocked)
      .def("resources", &Browser::resources, unlocked)
      .def("locate", &Browser::locate, unlocked)
      .def("typed", &Browser::typed, unlocked)
      .def("read", &read)
      .def("host_data", &host_data);
}

}  // namespace
}  // namespace lockstep::python

PYBIND11_MODULE(_core, core) {
  lockstep::python::define(core);
}
