#pragma once

// The little of a C library that the auditor needs.

#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/// Takes the call's number and up to six arguments. A failure is the negated errno.
#define SYSTEM_CALL(number, ...) system_call(number, (const long[6]){__VA_ARGS__})
long system_call(long number, const long arguments[6]);

size_t length_of(const char* text);
bool equal(const char* first, const char* second);
/// What follows `prefix` in `text`; null if `text` does not start with it.
const char* after(const char* text, const char* prefix);
/// What follows the last slash.
const char* base_name(const char* path);
/// Adds to the string in `buffer`, of `size` bytes. False if `text` had to be cut short.
bool append(char* buffer, size_t size, const char* text);
/// Reads decimal digits, or hexadecimal ones after 0x, up to the first other character.
size_t parse_number(const char* text);

/// Null if the variable is not set.
const char* find_variable(char* const* environment, const char* name);
/// False if the system does not tell.
bool find_executable(char path[PATH_MAX]);

/// All zeros for a file that does not exist.
typedef struct {
  unsigned long device;
  unsigned long inode;
} FileId;

FileId file_id(const char* path);
/// Whether both are one file that exists.
bool same_file(FileId first, FileId second);
