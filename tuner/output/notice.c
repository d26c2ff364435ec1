/* Notices, each printed whole even among threads. */
#include "tuner/output/notice.h"

#include <stdarg.h>
#include <stdio.h>

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    (void)fputs("cktune: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}
