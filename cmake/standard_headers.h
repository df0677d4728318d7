// Precompiled, and put ahead of every C++ source. Sources still include what they use.
#ifndef LOCKSTEP_STANDARD_HEADERS_H
#define LOCKSTEP_STANDARD_HEADERS_H

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

#endif
