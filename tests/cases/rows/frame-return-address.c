void g(void *);
void f(void) { g(__builtin_return_address(0)); }
