// Preloaded into the server: whichever thread opens a file of the team `spinning` never returns.
#define _GNU_SOURCE
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *path, int flags, int mode) {
  volatile int spins = strstr(path, "/spinning/") != NULL;
  while (spins) {
  }
  return syscall(SYS_openat, -100 /* AT_FDCWD */, path, flags, mode);
}
