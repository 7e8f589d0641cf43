/* Just enough of a C library's declarations to cross-compile stb_image. */
#include <stddef.h>
void *malloc(size_t);
void *realloc(void *, size_t);
void free(void *);
int abs(int);
long strtol(const char *, char **, int);
