#!/bin/sh
# Usage: core-symbols.sh LIBCORE LIBCOMMON. Fails if the core, or what it takes from common/, calls anything
# that is not known to be free of I/O, clocks, threads and randomness. The simulator depends on that.
set -eu

libc='mem(chr|cmp|cpy|move|set|rchr|mem)|str(n?len|n?cmp|r?chr|c?spn|str|chrnul|toul*|tol*)|qsort(_r)?|bsearch'
libc="$libc|(m|c|re)alloc|free|v?snprintf|inet_(ntop|pton)|hton[ls]|ntoh[ls]|abort|explicit_bzero"
glib='g_(array|byte_array|bytes|ptr_array|queue|list|slist|sequence|tree|hash_table|string)_.*'
glib="$glib|g_(malloc|realloc|free|memdup2|slice|clear_pointer|(atomic_)?rc_box|ref_string|strn?dup).*"
glib="$glib|g_(strconcat|strcmp0|strfreev|strlcpy|strv_length|str_has_.*fix|(str|int64|direct)_(hash|equal))"
glib="$glib|g_(ascii|utf8|unichar)_.*|g_v?snprintf|g_assertion_message.*|g_return_if_fail_warning"
others='protobuf_c_.*|XXH.*'
# What the compiler adds: assertions, fortified calls and sanitizers.
compiler="__(assert_fail|errno_location|stack_chk_fail|($libc)_chk)|__(asan|ubsan)_.*|_GLOBAL_OFFSET_TABLE_"

linked=$(mktemp)
trap 'rm -f "$linked"' EXIT
ld -r -o "$linked" --whole-archive "$1" --no-whole-archive "$2"
symbols=$(nm --undefined-only --format=just-symbols "$linked")

if echo "$symbols" | grep -Evx "$libc|$glib|$others|$compiler"; then
    echo "The core calls the functions above. If one is pure, add it to $0." >&2
    exit 1
fi
