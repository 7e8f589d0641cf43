__attribute__((target_clones("sse4.2", "default"))) int g(int x) { return x + 1; }
int f(int x) { return g(x) * 2; }
