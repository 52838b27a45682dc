#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define wide(high, low) ((__int128)((unsigned __int128)high##ull << 64 | low##ull))

#ifdef __cplusplus
extern "C"
#endif
const char *__asan_default_options(void) { return "detect_leaks=0"; }

enum gear { REVERSE = -1, NEUTRAL, DRIVE = 200 };

OPAQUE void mark(int number) { keep(number); }
OPAQUE void say(bool truth) { printf("%d\n", truth); }

#ifndef __cplusplus
static void *leak(const void *value, size_t size) { return memcpy(aligned_alloc(64, size + 63 & ~63), value, size); }
static int text_order(const char *a, const char *b) { return strcmp(a, b); }
static size_t text_length(const char *a) { return strlen(a); }
static bool contains(const char *a, const char *b) { return strstr(a, b); }
static bool starts_with(const char *a, const char *b) { return strstr(a, b) == a; }
static bool ends_with(const char *a, const char *b) { return strlen(a) >= strlen(b) && !strcmp(a + strlen(a) - strlen(b), b); }
#endif
