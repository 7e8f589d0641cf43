#include <stdio.h>
#include <string.h>
int greet(const char *name) { return printf("%s has %zu letters\n", name, strlen(name)); }
