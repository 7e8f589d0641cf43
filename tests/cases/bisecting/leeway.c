// Correct functions whose results or buffers differ between -O0 and -O2.
struct slice { char *start; long length; };
struct __attribute__((packed)) pointers { char tag; void *to[6]; };
struct padded { char a; long long b; short c; };
struct small { char a; int b; };
char text[8] = "abc";
static int counts[4];
extern int elsewhere;

struct slice slice(long n) { return (struct slice){text + 1, n * 3}; }

void point(struct pointers *out, int i) {
  int local[3];
  *out = (struct pointers){1, {text + i, counts + 4, (void *)slice, local + i, &elsewhere, "literal"}};
}

void padded(struct padded *out, int n) {
  struct padded made;
  made.a = n, made.b = n * 3, made.c = 7;
  *out = made;
}

struct small small(int n) {
  struct small made;
  made.a = n, made.b = n * 3;
  return made;
}

const char *literal(int n) { return n ? "yes" : "no"; }

void nans(float *out, float x) {
  float zero = 0;
  out[0] = zero / zero, out[1] = -(x / zero) * 2;
}

double fused(void) {
  double a = 0.1, b = 10.1, c = -0.7;
  return a * b + c;
}

typedef float three __attribute__((ext_vector_type(3)));
void lanes(three *out, float x) {
  three a = {x, x + 1, x * 2};
  *out = a * a;
}
