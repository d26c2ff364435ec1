/* The calling thread's last error message. */
#include "db/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[1024];

void set_message(const char *format, ...)
{
    char text[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *cktune_message(void)
{
    return message;
}
