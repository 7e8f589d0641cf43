int g;
volatile int seven = 7;
__attribute__((constructor)) static void set(void) { g = seven; }
int f(void) { return g; }
