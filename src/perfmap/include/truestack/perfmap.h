/* Names generated code for perf, truestack and other profilers, in /tmp/perf-PID.map.
 *
 * Any thread may call these at any time, without Python's GIL, but no signal handler may. After
 * fork(), the child writes a map of its own. Lines stay whole beside other writers that append
 * each line in one call, as CPython and other copies of this library do.
 *
 * Each returns 0, or a negative errno value. */

#ifndef TRUESTACK_PERFMAP_H
#define TRUESTACK_PERFMAP_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is also C */

#ifdef __cplusplus
extern "C" {
#endif

/* Opens the map, or creates it with mode 0600. It is never truncated. Writing does this too, so
 * call it only to learn of a failure early. Gives -ELOOP for a symbolic link, and -EPERM or
 * -EACCES for another user's file, a hard link or anything but a regular file. */
int truestack_perfmap_init(void);

/* Names `size` bytes of code. A control character in the name, such as a newline, becomes '?'.
 * Gives -EINVAL for a null or empty name. A failed write leaves no part of its entry behind. */
int truestack_perfmap_write(const void* code, size_t size, const char* name);

/* The same for a name that doesn't end in a null character. */
int truestack_perfmap_write_n(const void* code, size_t size, const char* name, size_t name_size);

/* Appends the entries of another map: a regular file of this user or root, not a symbolic link. */
int truestack_perfmap_copy(const char* path);

/* Whether each child of fork() starts with the entries that its parent had. Off at first. */
void truestack_perfmap_inherit_on_fork(int inherit);

/* Closes the descriptor. The file stays, and the next write opens it again. */
int truestack_perfmap_close(void);

#ifdef __cplusplus
}
#endif

#endif
