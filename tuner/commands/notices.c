/* The lines that commands print on standard error. */
#include "tuner/commands/commands.h"

#include <stdarg.h>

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

enum exit_status complain(enum exit_status status)
{
    notice("%s", cktune_message());
    return status;
}
