/* The little that a test program needs from MinGW's libraries, which take zig two minutes to build. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int main(void);

int printf(const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    return __stdio_common_vfprintf(0, stdout, format, NULL, rest);
}

void _assert(const char *condition, const char *file, unsigned line) {
    printf("%s:%u: %s fails\n", file, line, condition);
    exit(1);
}

/* `main` calls it to run constructors, and there are none. */
void __main(void) {}

void start(void) { exit(main()); }
