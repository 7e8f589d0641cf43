struct Init { Init(); };
static Init init;
volatile int seed = 4;
int value = seed + 1;
extern "C" int f() { return value; }
