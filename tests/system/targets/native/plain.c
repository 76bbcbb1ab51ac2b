// A library for ctypes, to be stripped, moved and damaged. HIDDEN is given a name by the build.

static volatile long sink;

// An export just before the hidden function, whose name that must not get.
void neighbour(void) { ++sink; }

__attribute__((always_inline)) static inline void inlined(int rounds) {
  for (int i = 0; i < rounds; ++i) sink += i;
}

#ifdef APART
__attribute__((section(".apart")))
#endif
__attribute__((noinline, noclone)) static void HIDDEN(int rounds) {
  inlined(rounds);
}

void entry(int rounds) {
  HIDDEN(rounds);
  ++sink;
}
