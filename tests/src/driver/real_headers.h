/* Holds the driver's lists to the real header, which is included before this file: a wrong
 * signature or type size fails the build. */
#pragma once

#define REAL_RUNTIME_TYPES
#include "src/driver/calls.h"

#include "tests/support/support.h"

#define assert_signature(symbol, parameters)                                                 \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result_code parameters), \
                   #symbol " has another signature");

/* The driver passes these as void pointers and as ints. */
#define assert_pointer_sized(type) _Static_assert(sizeof(type) == sizeof(void *), #type)
#define assert_int_sized(type) _Static_assert(sizeof(type) == sizeof(int), #type)

assert_pointer_sized(device_address);
assert_pointer_sized(module_handle);
assert_pointer_sized(function_handle);
assert_pointer_sized(stream_handle);
assert_pointer_sized(event_handle);
assert_pointer_sized(graph_handle);
assert_pointer_sized(executable_handle);
assert_int_sized(result_code);
assert_int_sized(attribute_id);
assert_int_sized(capture_mode);

#define assert_same_place(ours, member, real, real_member) \
    assert_int_equal(offsetof(ours, member), offsetof(real, real_member))

/* A header renames a call by a macro when a newer version of it has taken over. */
#define SPELLED(symbol) #symbol
#define assert_current(name, symbol) assert_string_equal(name, SPELLED(symbol));
