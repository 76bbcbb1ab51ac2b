/* elfutils' table of processors names these. We never disassemble, and they need generated files. */
int i386_disasm(void) { return -1; }
int x86_64_disasm(void) { return -1; }
int bpf_disasm(void) { return -1; }
int riscv_disasm(void) { return -1; }
