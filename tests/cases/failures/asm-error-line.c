// CALL: mirlab.trace("asm-error-line.c", target="i386").failure.message
// EXPECTED: the error at line 5 of this file, quoting the asm statement, as `clang-22 --target=i386-linux-gnu -O2 -c` prints it.
void crowd(int *v) {
  asm volatile("" :: "r"(v[0]), "r"(v[1]), "r"(v[2]), "r"(v[3]), "r"(v[4]), "r"(v[5]), "r"(v[6]), "r"(v[7]));
}
