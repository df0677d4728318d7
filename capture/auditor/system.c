#include "capture/auditor/system.h"

#include <sys/stat.h>

long system_call(long number, const long arguments[6]) {
  register long fourth __asm__("r10") = arguments[3];
  register long fifth __asm__("r8") = arguments[4];
  register long sixth __asm__("r9") = arguments[5];
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
                     "r"(sixth)
                   : "rcx", "r11", "memory");
  return number;
}

size_t length_of(const char* text) {
  size_t length = 0;
  while (text[length] != '\0') ++length;
  return length;
}

bool equal(const char* first, const char* second) {
  const char* rest = after(first, second);
  return rest != NULL && *rest == '\0';
}

const char* after(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

const char* base_name(const char* path) {
  const char* name = path;
  for (; *path != '\0'; ++path) {
    if (*path == '/') name = path + 1;
  }
  return name;
}

bool append(char* buffer, size_t size, const char* text) {
  size_t length = length_of(buffer);
  while (*text != '\0' && length + 1 < size) buffer[length++] = *text++;
  buffer[length] = '\0';
  return *text == '\0';
}

size_t parse_number(const char* text) {
  const char* hexadecimal = after(text, "0x");
  size_t number = 0;
  for (const char* digit = hexadecimal != NULL ? hexadecimal : text;; ++digit) {
    const int letter = *digit | 0x20;
    if (*digit >= '0' && *digit <= '9') {
      number = number * (hexadecimal != NULL ? 16 : 10) + (*digit - '0');
    } else if (hexadecimal != NULL && letter >= 'a' && letter <= 'f') {
      number = number * 16 + (letter - 'a' + 10);
    } else {
      return number;
    }
  }
}

const char* find_variable(char* const* environment, const char* name) {
  for (; *environment != NULL; ++environment) {
    const char* rest = after(*environment, name);
    if (rest != NULL && *rest == '=') return rest + 1;
  }
  return NULL;
}

bool find_executable(char path[PATH_MAX]) {
  const long length = SYSTEM_CALL(SYS_readlink, (long)"/proc/self/exe", (long)path, PATH_MAX - 1);
  path[length > 0 ? length : 0] = '\0';
  return length > 0;
}

FileId file_id(const char* path) {
  struct stat status;
  if (SYSTEM_CALL(SYS_stat, (long)path, (long)&status) != 0) return (FileId){0, 0};
  return (FileId){status.st_dev, status.st_ino};
}

bool same_file(FileId first, FileId second) {
  return first.inode != 0 && first.inode == second.inode && first.device == second.device;
}
