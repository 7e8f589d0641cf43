void g(void *, void *);
void f(void) { __SVInt32_t v; int x[4]; g(&v, x); }
