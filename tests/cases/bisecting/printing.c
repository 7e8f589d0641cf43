// A correct program whose output differs between -O0 and -O2.
int printf(const char *, ...);
void *malloc(unsigned long);
long clock(void);
int global;

int main(int count, char **words) {
  int local = 6;
  double zero = 0;
  printf("%s: %p %p %p %p %p\n", words[0], &global, &local, malloc(1), "literal", main);
  printf("%f %d, in %ld us\n", zero / zero, local * 7, clock());
  return 0;
}
